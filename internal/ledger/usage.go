package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Totals count requests by how they were served, and calls by what they cost.
type Totals struct {
	New, Joined, Stored, Invalid int64
	Billed, InDoubt, Free        int64

	Spent  money.Amount
	AtRisk money.Amount // The price of the calls in doubt.
	Saved  money.Amount // What joined and stored requests would have cost on their own.

	SimulatedSpent money.Amount // The part of MaxSpent that a simulator has billed.
	HasSimulated   bool         // Some of the amounts come from a simulator.
}

// Requests counts all submissions, invalid ones included.
func (t Totals) Requests() int64 { return t.Valid() + t.Invalid }

// Valid counts the submissions that were taken.
func (t Totals) Valid() int64 { return t.New + t.Shared() }

// Shared counts those that needed no call of their own.
func (t Totals) Shared() int64 { return t.Joined + t.Stored }

// MaxSpent takes every call in doubt to have been billed, as budgets do.
func (t Totals) MaxSpent() money.Amount { return t.Spent + t.AtRisk }

// MaxRealSpent is MaxSpent without a simulator's bills.
func (t Totals) MaxRealSpent() money.Amount { return t.MaxSpent() - t.SimulatedSpent }

// Plus returns the sum.
func (t Totals) Plus(o Totals) Totals {
	return Totals{
		t.New + o.New, t.Joined + o.Joined, t.Stored + o.Stored, t.Invalid + o.Invalid,
		t.Billed + o.Billed, t.InDoubt + o.InDoubt, t.Free + o.Free,
		t.Spent + o.Spent, t.AtRisk + o.AtRisk, t.Saved + o.Saved,
		t.SimulatedSpent + o.SimulatedSpent, t.HasSimulated || o.HasSimulated,
	}
}

func totalsOf(event Event, n int64, cost money.Amount) Totals {
	switch event {
	case NewRequest:
		return Totals{New: n}
	case JoinedRequest:
		return Totals{Joined: n}
	case Shared:
		return Totals{Saved: cost}
	case StoredRequest:
		return Totals{Stored: n, Saved: cost}
	case Invalid:
		return Totals{Invalid: n}
	case billedCall:
		return Totals{Billed: n, Spent: cost}
	case inDoubtCall:
		return Totals{InDoubt: n, AtRisk: cost}
	case freeCall:
		return Totals{Free: n}
	}
	return Totals{}
}

// Group names what a row of usage covers. Requests that had no vendor yet have an empty Vendor.
type Group struct {
	Day    calendar.Day
	Month  string // Only in place of Day.
	Client string
	Vendor string
	Check  string // By name, so that the default differs from all together.
}

// Usage maps groups to their totals.
type Usage map[Group]Totals

// By merges the groups to which regroup gives the same name.
func (u Usage) By(regroup func(Group) Group) Usage {
	merged := Usage{}
	for group, totals := range u {
		merged[regroup(group)] = merged[regroup(group)].Plus(totals)
	}
	return merged
}

// ByNames keeps apart only what is named, of day, month, client, vendor and check.
func (u Usage) ByNames(names ...string) Usage {
	return u.By(func(full Group) (group Group) {
		if slices.Contains(names, "day") {
			group.Day = full.Day
		} else if slices.Contains(names, "month") {
			group.Month = full.Day.Month()
		}
		if slices.Contains(names, "client") {
			group.Client = full.Client
		}
		if slices.Contains(names, "vendor") {
			group.Vendor = full.Vendor
		}
		if slices.Contains(names, "check") {
			group.Check = full.Check
		}
		return group
	})
}

// Within keeps the days from first to last.
func (u Usage) Within(first, last calendar.Day) Usage {
	kept := maps.Clone(u)
	maps.DeleteFunc(kept, func(group Group, _ Totals) bool { return group.Day < first || group.Day > last })
	return kept
}

// Total adds up every group.
func (u Usage) Total() Totals { return u.By(func(Group) Group { return Group{} })[Group{}] }

// Groups lists the groups by day, client, vendor and check.
func (u Usage) Groups() []Group {
	return slices.SortedFunc(maps.Keys(u), func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Month, b.Month),
			cmp.Compare(a.Client, b.Client), cmp.Compare(a.Vendor, b.Vendor), cmp.Compare(a.Check, b.Check))
	})
}

// Usage reads the daily totals of the days from first to last.
func (l *Ledger) Usage(ctx context.Context, first, last calendar.Day) (Usage, error) {
	usage := Usage{}
	err := l.forEachDailySum(ctx, usageKey, first, last, func(day calendar.Day, field string, count int64) {
		if counter, valid := parseCounter(day, field); valid && count != 0 {
			l.addCounter(usage, counter, count)
		}
	})
	return usage, err
}

// addCounter keeps only the count of requests from a counter that was simulated under a retired vendor set.
func (l *Ledger) addCounter(usage Usage, counter Counter, count int64) {
	group := Group{Day: counter.Day, Client: counter.Client, Vendor: counter.Vendor, Check: counter.Check.String()}
	totals := totalsOf(counter.Event, count, counter.Price.Times(count))
	if l.isRetired(counter.SimulatedFor) {
		group.Vendor = ""
		totals = Totals{Joined: totals.Joined, Stored: totals.Stored}
	} else if counter.SimulatedFor != "" {
		totals.SimulatedSpent = totals.MaxSpent()
		totals.HasSimulated = counter.Event != freeCall
	}
	if totals != (Totals{}) || counter.SimulatedFor == "" {
		usage[group] = usage[group].Plus(totals)
	}
}

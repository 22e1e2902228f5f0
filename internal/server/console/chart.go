package console

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// chart is a row of stacked bars. In its SVG view box, each bar is 1 unit wide and the height is 100.
type chart struct {
	Title, PaidLabel, SavedLabel, Start, End string

	Bars []bar
}

type bar struct {
	Label       string
	Paid, Saved float64
}

// AxisMax returns the maximum of the y axis: a round number, or 0 if there is nothing to draw.
func (c chart) AxisMax() float64 {
	maxTotal := 0.0
	for _, b := range c.Bars {
		maxTotal = max(maxTotal, b.Paid+b.Saved)
	}
	if maxTotal == 0 {
		return 0
	}
	step := math.Pow(10, max(0, math.Floor(math.Log10(maxTotal))))
	return math.Ceil(maxTotal/step) * step
}

// column is the geometry of a bar in the view box.
type column struct {
	Label                      string
	X                          int
	PaidY, Paid, SavedY, Saved float64
}

// Columns returns the position and the size of each bar.
func (c chart) Columns() (columns []column) {
	scale := 100 / c.AxisMax()
	for x, b := range c.Bars {
		paid := b.Paid * scale
		saved := b.Saved * scale
		columns = append(columns, column{Label: b.Label, X: x, PaidY: 100 - paid, Paid: paid, SavedY: 100 - paid - saved, Saved: saved})
	}
	return columns
}

func newMoneyChart(lang i18n.Lang, usage ledger.Usage, first, last calendar.Day) chart {
	c := chart{
		Title: lang.T("Money by day"), PaidLabel: lang.T("Spent"), SavedLabel: lang.T("Saved"), Start: string(first), End: lang.T("today"),
	}
	days := usage.ByNames("day")
	for day := first; day <= last; day = day.Add(1) {
		totals := days[ledger.Group{Day: day}]
		label := lang.T("%s: %s spent, %s saved", day, totals.Spent, totals.Saved)
		c.Bars = append(c.Bars, bar{Label: label, Paid: totals.Spent.Float(), Saved: totals.Saved.Float()})
	}
	return c
}

const (
	sampleInterval = 5 * time.Second
	sampleCount    = 60
)

// trafficSampler samples today's totals, so that the request path needs no counters for each interval.
type trafficSampler struct {
	mu   sync.Mutex
	bars [sampleCount]bar
}

func (s *trafficSampler) run(ctx context.Context, usageLedger *ledger.Ledger, zone calendar.Calendar) {
	var (
		previous    ledger.Totals
		previousDay calendar.Day
	)
	for isRunning := true; isRunning; isRunning = syncutil.Sleep(ctx, sampleInterval) {
		var next bar
		today := zone.Today()
		usage, err := usageLedger.Usage(ctx, today, today)
		current := usage.Total()
		if err != nil {
			today = ""
		} else if today == previousDay {
			next = bar{Paid: float64(max(0, current.New-previous.New)), Saved: float64(max(0, current.Shared()-previous.Shared()))}
		}
		previous = current
		previousDay = today

		s.mu.Lock()
		copy(s.bars[:], s.bars[1:])
		s.bars[sampleCount-1] = next
		s.mu.Unlock()
	}
}

func (s *trafficSampler) newChart(lang i18n.Lang) chart {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := chart{
		Title:      lang.T("Requests every 5 seconds"),
		PaidLabel:  lang.T("New"),
		SavedLabel: lang.T("Duplicates"),
		Start:      lang.T("5 minutes ago"),
		End:        lang.T("now"),
		Bars:       slices.Clone(s.bars[:]),
	}
	for index, b := range c.Bars {
		c.Bars[index].Label = lang.T("%.0f new, %.0f duplicates", b.Paid, b.Saved)
	}
	return c
}

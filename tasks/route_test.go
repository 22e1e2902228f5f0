package tasks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestRouter_Next(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct {
		vendors  string // A capital letter is an idempotent vendor.
		retries  int
		calls    string
		expected string
	}{
		{"ab", 1, "", "try a b after 0s"},
		{"a", 1, "a:unavailable:free", "try a after 250ms"},
		{"a", 1, "a:unavailable:free a:throttled:free a:unavailable:free", "try a after 1s"},
		{"ab", 1, "a:unavailable:free", "try b a after 0s"},
		{"ab", 1, "a:no_record:free", "try b after 0s"},
		{"ab", 1, "a:no_record:billed", "no_record from a"},
		{"ab", 1, "a:no_record:free b:unsupported:free", "no_record from a"},
		{"ab", 1, "a:unsupported:free b:unsupported:free", "unsupported from b"},
		{"ab", 1, "a:capped:free b:unsupported:free", "vendor_limit"},
		{"ab", 1, "a:rejected:free", "vendor_rejected"},
		{"ab", 1, "a:mismatch:free", "mismatch from a"},
		{"ab", 0, "a:no_record:in_doubt", "no_record from a"},
		{"ab", 1, "a:unknown:in_doubt", "try b a after 0s"},
		{"ab", 0, "a:abandoned:in_doubt", "in_doubt"},
		{"ab", 1, "a:unknown:in_doubt b:unknown:in_doubt", "in_doubt"},
		{"a", 0, "a:locked_out:free", "try a after 250ms"},
		{"a", 0, "a:locked_out:in_doubt", "in_doubt"},
		{"ab", 1, "a:no_record:free b:rejected:free", "no_record from a"},
		{"ab", 0, "a:no_record:free b:unknown:in_doubt", "no_record from a"},
		{"ab", 1, "a:no_record:free b:unavailable:free b:throttled:free b:unavailable:free", "try b after 1s"},
		{"ab", 1, "a:no_record:free b:unavailable:free b:unavailable:free b:unavailable:free", "no_record from a"},
		{"ab", 1, "a:unsupported:free b:unavailable:free b:unavailable:free b:unavailable:free", "try b after 1s"},
		{"Ab", 1, "A:unknown:in_doubt", "try A b after 0s"},
		{"Ab", 0, "A:unknown:in_doubt A:unknown:in_doubt", "try A after 500ms"},
		{"Ab", 1, "A:unknown:in_doubt A:unknown:in_doubt", "try b A after 250ms"},
		{"Ab", 1, "A:unknown:in_doubt b:unknown:in_doubt", "try A after 500ms"},
		{"", 1, "", "try after 30s"},
		{"", 1, "removed:no_record:free", "no_record from removed"},
		{"a", 0, "removed:unknown:in_doubt", "in_doubt"},
	} {
		r := router{inDoubtRetries: testCase.retries}
		for _, name := range testCase.vendors {
			r.vendors = append(r.vendors, &Vendor{Name: string(name), Idempotent: name < 'a'})
		}
		var calls []state.Call
		for call := range strings.FieldsSeq(testCase.calls) {
			parts := strings.Split(call, ":")
			calls = append(calls, state.Call{Vendor: parts[0], Kind: outcome.Kind(parts[1]), Billing: outcome.Billing(parts[2])})
		}
		require.Equal(t, testCase.expected, describeRoute(r.next(calls, state.Interactive)), "%+v", testCase)
	}
}

func TestRouter_RetryAfterIsTheBackoffAtOneVendor(t *testing.T) {
	t.Parallel()
	now := state.Timestamp(1_800_000_000_000)
	newThrottled := func(vendor string, retryAfter, age time.Duration) state.Call {
		return state.Call{Vendor: vendor, Kind: outcome.Throttled, Billing: outcome.Free, RetryAfter: retryAfter, FinishedAt: now.Add(-age)}
	}
	noRecord := state.Call{Vendor: "a", Kind: outcome.Kind(outcome.NoRecord), Billing: outcome.Free}
	r := router{vendors: []*Vendor{{Name: "a"}, {Name: "b"}}, now: now}
	for _, testCase := range []struct {
		calls    []state.Call
		priority state.Priority
		expected string
	}{
		{[]state.Call{newThrottled("a", time.Hour, 0)}, state.Interactive, "try b a after 0s"},
		{[]state.Call{newThrottled("a", time.Minute, time.Second), newThrottled("b", time.Hour, 0)}, state.Interactive, "try a b after 59s"},
		{[]state.Call{newThrottled("a", time.Minute, time.Minute), newThrottled("b", time.Hour, 0)}, state.Interactive, "try a b after 250ms"},
		{[]state.Call{newThrottled("a", time.Minute, -time.Hour), newThrottled("b", time.Hour, 0)}, state.Interactive, "try a b after 250ms"},
		{[]state.Call{noRecord, newThrottled("b", time.Hour, 0)}, state.Interactive, "try b after 250ms"},
		{[]state.Call{noRecord, newThrottled("b", time.Hour, 0)}, state.Bulk, "try b after 1h0m0s"},
	} {
		require.Equal(t, testCase.expected, describeRoute(r.next(testCase.calls, testCase.priority)), "%+v", testCase)
	}
}

func describeRoute(next route) string {
	switch {
	case next.result.Failure != "":
		return string(next.result.Failure)
	case next.isFinal():
		return fmt.Sprintf("%s from %s", next.result.Verdict, next.result.Vendor)
	}
	text := "try"
	for _, vendor := range next.vendors {
		text += " " + vendor.Name
	}
	return fmt.Sprint(text, " after ", next.backoff)
}

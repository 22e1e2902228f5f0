package revocation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

var now = time.Date(2027, 2, 1, 12, 0, 0, 0, time.UTC)

func TestToSelector_ReadsTimesOnTheCalendar(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"2027-01-31 09:30":          "2027-01-31T01:30:00Z",
		" 2027-01-31T09:30:15 ":     "2027-01-31T01:30:15Z",
		"2027-01-31T09:30:15.25Z":   "2027-01-31T09:30:15.25Z",
		"2027-01-31 09:30-05:00":    "2027-01-31T14:30:00Z",
		"2027-01-31":                "2027-01-31T15:59:59.999Z",
		"2027-03-01T00:00:00+08:00": "2027-02-01T12:00:00Z",
		"":                          "2027-02-01T12:00:00Z",
	} {
		selector, err := Request{Vendor: "main", To: text}.toSelector(calendar.Default(), now)
		require.NoError(t, err, text)
		assert.Equal(t, expected, selector.To.Time().Format(time.RFC3339Nano), text)
	}
}

func TestToSelector_NamesTheCauseOfAnError(t *testing.T) {
	t.Parallel()
	for cause, request := range map[string]Request{
		"select results by":       {To: "2027-01-31"},
		"the verdict must be":     {Verdict: "一致"},
		"the start of the period": {From: "31/01/2027"},
		"the end of the period":   {Vendor: "main", To: "yesterday"},
		"starts after its end":    {From: "2027-02-02"},
	} {
		_, err := request.toSelector(calendar.Default(), now)
		require.ErrorAs(t, err, new(RequestError))
		assert.ErrorContains(t, err, cause)
	}
}

func TestParseIDs_SkipsOnlyAHeaderAndBlankLines(t *testing.T) {
	t.Parallel()
	const first, second = "0a000000-0000-4000-8000-000000000001", "0a000000-0000-4000-8000-000000000002"
	ids, err := ParseIDs("client,verification_id\r\norders,\"" + first + "\"\r\n,\r\n\r\n 0A000000-0000-4000-8000-000000000002\t")
	require.NoError(t, err)
	assert.Equal(t, []state.ID{first, second}, ids)

	_, err = ParseIDs(first + "\n" + second[1:])
	require.ErrorContains(t, err, "line 2")
	_, err = ParseIDs(first[1:] + "\n" + second)
	require.ErrorContains(t, err, "line 1")
	_, err = ParseIDs("verification_id\n")
	assert.ErrorContains(t, err, "no verification id")
}

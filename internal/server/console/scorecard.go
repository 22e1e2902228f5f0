package console

import (
	"time"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
)

// cachedScorecard is the scorecard of the days before yesterday, which only a correction can change.
type cachedScorecard struct {
	first, last calendar.Day
	scorecard   ledger.Scorecard
	expiresAt   time.Time
}

// readScorecard reads only yesterday and today again for a page that refreshes itself.
func (c *console) readScorecard(req *request, first, last calendar.Day) ([]ledger.ScoreRow, error) {
	today := c.Calendar.Today()
	lastCached := min(last, today.Add(-2))
	cached := c.cachedScorecard.Load()
	if !req.isRefresh() || cached == nil || cached.first != first || cached.last != lastCached || time.Now().After(cached.expiresAt) {
		scorecard, err := c.Ledger.Scorecard(req.ctx(), first, lastCached)
		if err != nil {
			return nil, err
		}
		cached = &cachedScorecard{first: first, last: lastCached, scorecard: scorecard, expiresAt: time.Now().Add(usageCacheTTL)}
		c.cachedScorecard.Store(cached)
	}
	scorecard, err := c.Ledger.Scorecard(req.ctx(), max(first, lastCached.Add(1)), min(last, today))
	if err != nil {
		return nil, err
	}
	scorecard.Add(cached.scorecard)
	return scorecard.Rows(), nil
}

// FormatCarrier translates a ledger.ScoreGroup's carrier.
func (p moneyPage) FormatCarrier(name string) string {
	switch carrier.Parse(name) {
	case carrier.Mobile:
		return p.Lang.T("China Mobile")
	case carrier.Unicom:
		return p.Lang.T("China Unicom")
	case carrier.Telecom:
		return p.Lang.T("China Telecom")
	case carrier.Broadnet:
		return p.Lang.T("China Broadnet")
	}
	return p.Lang.T("Unknown carrier")
}

package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// maxDeletedRows bounds, for each table, how long one deletion holds the write lock.
const maxDeletedRows = 2000

// DeleteExpired deletes some of the rows that are older than retention, and reports whether there may be more.
func (t *Tx) DeleteExpired(ctx context.Context, now time.Time, retention time.Duration, days calendar.Calendar) (hasMore bool, _ error) {
	cutoff := now.Add(-retention)
	firstID := event.FirstID(cutoff)
	firstDay := days.DayOf(cutoff)
	for _, expired := range []struct {
		table string
		condition
	}{
		{"actions", condition{"id < ?", row{firstID[:]}}},
		{"corrections", condition{"id < ?", row{firstID[:]}}},
		{"calls", condition{"day < ?", row{string(firstDay)}}},
		{"call_links", condition{"day < ?", row{string(firstDay)}}},
		{"recovery_snapshots", condition{"delete_after < ?", row{now.UnixMilli()}}},
		{"recovery_totals", condition{"day < ?", row{string(min(firstDay, days.DayOf(now).FirstOfMonth()))}}}, // Budgets need the month.
	} {
		result, err := t.tx.ExecContext(ctx, fmt.Sprintf(t.dialect.deleteSome, expired.table, expired.text, maxDeletedRows), expired.args...)
		if err != nil {
			return false, fmt.Errorf("delete expired rows from %s: %w", expired.table, err)
		}
		deletedCount, _ := result.RowsAffected()
		hasMore = hasMore || deletedCount == maxDeletedRows
	}
	deletedCount, err := t.deleteVerifications(ctx, cutoff)
	return hasMore || deletedCount == maxDeletedRows, err
}

// deleteVerifications counts the retention from when a verification was last reusable, so that it outlives its requests.
func (t *Tx) deleteVerifications(ctx context.Context, cutoff time.Time) (deletedCount int, _ error) {
	const query = `SELECT id FROM verifications WHERE expires_at < ? UNION ALL
		SELECT id FROM verifications WHERE expires_at IS NULL AND created_at < ? LIMIT ?`
	ids, err := queryIDs(ctx, t.tx, query, cutoff.UnixMilli(), cutoff.UnixMilli(), maxDeletedRows)
	if err != nil {
		return 0, fmt.Errorf("find expired verifications: %w", err)
	}
	return len(ids), forEachIDChunk(ids, func(placeholders string, args []any) error {
		return errors.Join(
			t.execute(ctx, "DELETE FROM recovery_snapshots WHERE verification_id IN "+placeholders, args...),
			t.execute(ctx, "DELETE FROM verifications WHERE id IN "+placeholders, args...))
	})
}

package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var selectedCallColumns = "calls." + strings.Join(callColumns, ", calls.")

const wasSent = "calls.outcome <> '" + string(outcome.NotSent) + "'"

// scanCall reads a row that has the columns of leading, and then callColumns.
func scanCall(rows *sql.Rows, leading ...any) (ledger.Call, error) {
	var (
		call                                                  ledger.Call
		callID, day, check, reference, purpose, kind, billing string
		startedAt, finishedAt, price                          int64
	)
	err := rows.Scan(append(leading,
		&call.Verification, &callID, &day, &startedAt, &check, &call.Client, &reference, &purpose, &call.Vendor,
		&finishedAt, &call.RequestID, &call.Code, &kind, &call.Carrier, &billing, &price, &call.WasInDoubt, &call.SimulatedFor)...)
	_, call.Entry, _ = strings.Cut(callID, "-")
	call.Day = calendar.Day(day)
	_ = call.Check.UnmarshalText([]byte(check))
	call.Kind = outcome.Kind(kind)
	call.Billing = outcome.Billing(billing)
	call.Price = money.Amount(price)
	call.Note = note.New(reference, purpose)
	call.StartedAt = toTime(startedAt)
	call.FinishedAt = toTime(finishedAt)
	return call, err
}

var errStopped = errors.New("the caller has stopped iterating")

// Calls yields every call that was sent on the days from first to last, oldest first, with its corrections applied.
func (d *DB) Calls(ctx context.Context, first, last calendar.Day) iter.Seq2[ledger.Call, error] {
	return func(yield func(ledger.Call, error) bool) {
		linked, err := d.readLinks(ctx, first, last)
		if err == nil {
			query := "SELECT " + selectedCallColumns + " FROM calls WHERE day BETWEEN ? AND ? AND " + wasSent + " ORDER BY day, started_at"
			err = forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
				call, err := scanCall(rows)
				if err != nil {
					return err
				}
				call.OtherVerifications = linked[call.ID()]
				if !yield(call, nil) {
					return errStopped
				}
				return nil
			}, query, string(first), string(last))
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(ledger.Call{}, fmt.Errorf("read the calls from the history database: %w", err))
		}
	}
}

// readLinks returns the further verifications of each call, by call id.
func (d *DB) readLinks(ctx context.Context, first, last calendar.Day) (map[string][]string, error) {
	linked := map[string][]string{}
	err := forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
		var callID, verificationID string
		err := rows.Scan(&callID, &verificationID)
		linked[callID] = append(linked[callID], verificationID)
		return err
	}, "SELECT call_id, verification_id FROM call_links WHERE day BETWEEN ? AND ?", string(first), string(last))
	return linked, err
}

// ReadCallsOf returns the calls of each verification, by its id.
func (d *DB) ReadCallsOf(ctx context.Context, ids []string) (map[string][]ledger.Call, error) {
	callsByID := map[string][]ledger.Call{}
	collect := func(rows *sql.Rows) error {
		var id string
		call, err := scanCall(rows, &id)
		callsByID[id] = append(callsByID[id], call)
		return err
	}
	err := forEachIDChunk(ids, func(placeholders string, args []any) error {
		own := "SELECT verification_id, " + selectedCallColumns + " FROM calls WHERE " + wasSent + " AND verification_id IN " + placeholders
		linked := "SELECT links.verification_id, " + selectedCallColumns + ` FROM call_links links
			JOIN calls ON calls.verification_id = links.call_verification_id AND calls.call_id = links.call_id
			WHERE ` + wasSent + " AND links.verification_id IN " + placeholders
		return errors.Join(forEachRow(ctx, d.pool, collect, own, args...), forEachRow(ctx, d.pool, collect, linked, args...))
	})
	return callsByID, err
}

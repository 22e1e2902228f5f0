package history

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
)

var totalsUpsert = upsert{table: "recovery_totals", columns: strings.Fields("day shard body"), updated: []string{"body"}}

// SaveTotals replaces the copies of some daily totals.
func (t *Tx) SaveTotals(ctx context.Context, copies []ledger.TotalsCopy) error {
	rows := make([]row, len(copies))
	for index, totals := range copies {
		body, err := cbor.Marshal(totals)
		if err != nil {
			return err
		}
		rows[index] = row{string(totals.Day), int64(totals.Shard), body}
	}
	return t.insert(ctx, totalsUpsert, rows)
}

// ReadTotals returns every copy of daily totals.
func (d *DB) ReadTotals(ctx context.Context) (copies []ledger.TotalsCopy, _ error) {
	decoder, _ := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxMapPairs: 1 << 30}.DecMode()
	err := forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return err
		}
		copies = append(copies, ledger.TotalsCopy{})
		return decoder.Unmarshal(body, &copies[len(copies)-1])
	}, "SELECT body FROM recovery_totals")
	return copies, err
}

// ReadMarkers returns the events of every erasure marker.
func (d *DB) ReadMarkers(ctx context.Context) (events []event.Event, _ error) {
	err := forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
		next := event.Event{Markers: &event.Markers{}}
		err := rows.Scan(&next.At, &next.Markers.Sealed)
		events = append(events, next)
		return err
	}, "SELECT erased_at, body FROM recovery_markers")
	return events, err
}

// ReadKeyLinks returns the links of the key chain, oldest first.
func (d *DB) ReadKeyLinks(ctx context.Context) (links []keyring.Link, _ error) {
	err := forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
		var link keyring.Link
		err := rows.Scan(&link.ID, &link.Sealed)
		links = append(links, link)
		return err
	}, "SELECT id, body FROM recovery_keys ORDER BY saved_at")
	return links, err
}

// ReadErasedIDs returns the erased verifications that stopped being reusable after a time.
func (d *DB) ReadErasedIDs(ctx context.Context, expiredAfter time.Time) ([]string, error) {
	const query = "SELECT id FROM verifications WHERE (expires_at > ? OR expires_at IS NULL) AND erased_at IS NOT NULL"
	return queryIDs(ctx, d.pool, query, expiredAfter.UnixMilli())
}

// ReadOpenIDs returns the verifications that have not finished.
func (d *DB) ReadOpenIDs(ctx context.Context) ([]string, error) {
	return queryIDs(ctx, d.pool, "SELECT id FROM verifications WHERE expires_at IS NULL")
}

// MarkLost records that open verifications will never finish.
func (t *Tx) MarkLost(ctx context.Context, ids []string, now time.Time) error {
	return forEachIDChunk(ids, func(placeholders string, args []any) error {
		args = append([]any{string(StatusLost), now.UnixMilli()}, args...)
		return t.execute(ctx, "UPDATE verifications SET status = ?, expires_at = ? WHERE id IN "+placeholders, args...)
	})
}

// ForEachSnapshot visits each verification that a recovery at now must restore. Only its ID, Tags and Snapshot are set.
func (d *DB) ForEachSnapshot(ctx context.Context, now time.Time, visit func(event.Verification) error) error {
	const query = `SELECT id, phone_tag, id_number_tag, name_tag, fingerprint, is_stored, body
		FROM recovery_snapshots JOIN verifications ON id = verification_id WHERE delete_after > ? AND erased_at IS NULL`
	return forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
		v := event.Verification{Tags: &keyring.FieldTags{}, Snapshot: &event.Snapshot{}}
		err := rows.Scan(&v.ID, tagColumn{&v.Tags.Phone}, tagColumn{&v.Tags.IDNumber}, tagColumn{&v.Tags.Name},
			&v.Snapshot.Fingerprint, &v.Snapshot.IsStored, &v.Snapshot.Body)
		if err != nil {
			return err
		}
		return visit(v)
	}, query, now.UnixMilli())
}

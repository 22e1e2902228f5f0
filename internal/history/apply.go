package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
)

// VerificationStatus is the status column of a verification.
type VerificationStatus string

// The statuses.
const (
	StatusOpen      VerificationStatus = "open"
	StatusCompleted VerificationStatus = "completed"
	StatusFailed    VerificationStatus = "failed"
	StatusLost      VerificationStatus = "lost" // It was open when Redis lost it.
)

var (
	tagColumns    = strings.Fields("phone_tag id_number_tag name_tag")
	resultColumns = strings.Fields(`status finished_at expires_at invalidated_at verdict detail failure vendor carrier price is_simulated
		import_id call_id`)
	actionColumns = strings.Fields(`id occurred_at action client user_name address forwarded_for request_id source check_name reference
		purpose verification_id details`)
	callColumns = strings.Fields(`verification_id call_id day started_at check_name client reference purpose vendor
		finished_at vendor_request_id vendor_code outcome carrier billing price was_in_doubt simulated_for`)

	actionInsert    = upsert{table: "actions", columns: slices.Concat(actionColumns, tagColumns)}
	rejectionUpsert = upsert{table: "actions", columns: actionInsert.columns, updated: []string{"source"}}

	verificationUpsert = upsert{
		table:     "verifications",
		columns:   slices.Concat([]string{"id", "check_name", "created_at"}, resultColumns, tagColumns),
		updated:   resultColumns,
		coalesced: tagColumns,
	}
	snapshotUpsert = upsert{
		table:   "recovery_snapshots",
		columns: strings.Fields("verification_id delete_after fingerprint is_stored body"),
		updated: strings.Fields("delete_after fingerprint is_stored body"),
	}

	callInsert       = upsert{table: "calls", columns: callColumns}
	callUpsert       = upsert{table: "calls", columns: callColumns, updated: callColumns[slices.Index(callColumns, "finished_at"):]}
	linkInsert       = upsert{table: "call_links", columns: strings.Fields("verification_id day call_id call_verification_id")}
	markerInsert     = upsert{table: "recovery_markers", columns: strings.Fields("id erased_at body")}
	keyLinkUpsert    = upsert{table: "recovery_keys", columns: strings.Fields("id saved_at body"), updated: strings.Fields("saved_at body")}
	correctionInsert = upsert{
		table:   "corrections",
		columns: strings.Fields("id corrected_at cause verification_id call_id billing_before billing_after price_before price_after"),
	}
)

// batch is a run of events as rows. A verification that changes twice in it is written once.
type batch struct {
	verifications []event.Verification
	indexByID     map[string]int

	actions, rejections, calls, correctedCalls, corrections, links, markers, keyLinks []row
}

// Apply writes events. Those of one shard must be in the order of its stream.
func (t *Tx) Apply(ctx context.Context, events []event.Event) error {
	var pending batch
	for _, next := range events {
		if next.Erasure == nil {
			pending.add(next)
			continue
		}
		if err := t.write(ctx, pending); err != nil {
			return err
		}
		pending = batch{}
		if err := t.erase(ctx, *next.Erasure, next.At); err != nil {
			return err
		}
	}
	return t.write(ctx, pending)
}

func (b *batch) add(next event.Event) {
	switch {
	case next.Action != nil && next.Action.IsRejection:
		b.rejections = append(b.rejections, newActionRow(next.Action, next.At))
	case next.Action != nil:
		b.actions = append(b.actions, newActionRow(next.Action, next.At))
	case next.Verification != nil:
		b.addVerification(*next.Verification)
	case next.Call != nil:
		b.calls = append(b.calls, newCallRow(*next.Call))
	case next.Correction != nil:
		b.correctedCalls = append(b.correctedCalls, newCallRow(next.Correction.After))
		b.corrections = append(b.corrections, newCorrectionRow(next.Correction, next.At))
	case next.Link != nil:
		link := next.Link
		b.links = append(b.links, row{link.Verification, string(link.Day), link.CallID, link.CallVerification})
	case next.Markers != nil:
		b.markers = append(b.markers, row{next.Markers.ID[:], next.At, next.Markers.Sealed})
	case next.KeyLink != nil:
		b.keyLinks = append(b.keyLinks, row{next.KeyLink.ID, next.At, next.KeyLink.Sealed})
	}
}

func (b *batch) addVerification(latest event.Verification) {
	if index, isPending := b.indexByID[latest.ID]; isPending {
		latest.Tags = cmp.Or(latest.Tags, b.verifications[index].Tags)
		b.verifications[index] = latest
		return
	}
	if b.indexByID == nil {
		b.indexByID = map[string]int{}
	}
	b.indexByID[latest.ID] = len(b.verifications)
	b.verifications = append(b.verifications, latest)
}

func (t *Tx) write(ctx context.Context, pending batch) error {
	var verifications, snapshots []row
	for _, verification := range pending.verifications {
		verifications = append(verifications, newVerificationRow(verification))
		if snapshot := verification.Snapshot; snapshot != nil {
			snapshots = append(snapshots, row{verification.ID, snapshot.DeleteAfter, string(snapshot.Fingerprint), snapshot.IsStored, snapshot.Body})
		}
	}
	for _, step := range []struct {
		target upsert
		rows   []row
	}{
		{actionInsert, pending.actions},
		{rejectionUpsert, pending.rejections},
		{verificationUpsert, verifications},
		{snapshotUpsert, snapshots},
		{callInsert, pending.calls},
		{callUpsert, pending.correctedCalls},
		{correctionInsert, pending.corrections},
		{linkInsert, pending.links},
		{markerInsert, pending.markers},
		{keyLinkUpsert, pending.keyLinks},
	} {
		if err := t.insert(ctx, step.target, step.rows); err != nil {
			return err
		}
	}
	return nil
}

func newActionRow(action *event.Action, at int64) row {
	values := append(make(row, 0, len(actionInsert.columns)), action.ID[:], at, toText(action.Name))
	reference, purpose := action.Note.Split()
	for _, text := range [...]string{
		action.Client, action.User, action.Address, action.ForwardedFor, action.RequestID, action.Source, action.Check, reference, purpose,
		action.Verification,
	} {
		values = append(values, toNullableText(text))
	}
	values = append(values, toNullable(action.Details))
	return append(values, toTagColumns(action.Tags)...)
}

func newVerificationRow(v event.Verification) row {
	status := StatusCompleted
	if v.FinishedAt == 0 {
		status = StatusOpen
	} else if v.Failure != "" {
		status = StatusFailed
	}
	values := row{
		v.ID, v.Check, v.CreatedAt, string(status), toNullable(v.FinishedAt), toNullable(v.ExpiresAt), toNullable(v.InvalidatedAt),
		toNullableText(v.Verdict), toNullableText(v.Detail), toNullableText(v.Failure), toNullableText(v.Vendor), toNullableText(v.Carrier),
		int64(v.Price), v.IsSimulated, toNullableText(v.ImportID), toNullable(v.CallID),
	}
	return append(values, toTagColumns(v.Tags)...)
}

func newCallRow(call ledger.Call) row {
	reference, purpose := call.Note.Split()
	return row{
		call.Verification, call.ID(), string(call.Day), call.StartedAt.UnixMilli(), call.Check.String(), toText(call.Client),
		toText(reference), toText(purpose), toText(call.Vendor), call.FinishedAt.UnixMilli(), toText(call.RequestID), toText(call.Code),
		string(call.Kind), toText(call.Carrier), string(call.Billing), int64(call.Price), call.WasInDoubt, toText(call.SimulatedFor),
	}
}

func newCorrectionRow(correction *event.Correction, at int64) row {
	before, after := correction.Before, correction.After
	return row{
		correction.ID[:], at, string(correction.Cause), after.Verification, after.ID(),
		string(before.Billing), string(after.Billing), int64(before.Price), int64(after.Price),
	}
}

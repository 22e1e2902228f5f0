package cli

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

var proofColumns = []string{
	"status", "verdict", "failure", "vendor", "vendor_request_id", "called_at", "call_id", "finished_at", "invalidated_at", "simulated",
	"name_tag",
}

// traceHistory prints a row for each request and action that the database has.
func (c *traceCommand) traceHistory(ctx context.Context, service *app.Service, query archive.Query) error {
	if err := service.Archive.Complete(ctx); err != nil {
		return err
	}
	found, err := service.Archive.Search(ctx, query)
	if err != nil {
		return err
	}
	actions, err := service.Archive.ReadActions(ctx, found)
	if err != nil {
		return err
	}
	if query.IDs != nil && found.Verifications == nil {
		return c.traceLedger(ctx, service, state.ID(query.IDs[0])) // The database may have taken over only its calls.
	}

	verifications := map[string]history.Verification{}
	for _, verification := range found.Verifications {
		verifications[verification.ID] = verification
	}
	zone := service.Config().Calendar
	rows := [][]string{slices.Concat(auditColumns, proofColumns)}
	if c.Name != "" {
		rows[0] = append(rows[0], "same_name")
	}
	for _, action := range addPlaceholderActions(actions, found.Verifications) {
		verification := verifications[action.VerificationID]
		nameTag := cmp.Or(verification.Tags.Name, action.Tags.Name)
		if !isAdmission(action) {
			verification = history.Verification{} // The action's caller received no result.
		}
		row := slices.Concat(formatAction(action, zone), formatProof(verification, zone), []string{formatTag(nameTag)})
		if c.Name != "" {
			row = append(row, formatSameName(nameTag, found.NameTags))
		}
		rows = append(rows, row)
	}
	defer fmt.Fprintf(os.Stderr, "Found %d request(s) and action(s), and %d verification(s), in %s.\n",
		len(actions), len(found.Verifications), service.Archive.DB)
	return printRows(rows, c.CSV)
}

const unrequestedSource = "no recorded request"

// isAdmission reports whether the action's caller has received its verification.
func isAdmission(action history.Action) bool {
	sources := []string{string(state.New), string(state.Joined), string(state.Stored), unrequestedSource}
	return slices.Contains(sources, action.Source) && action.VerificationID != ""
}

// addPlaceholderActions adds an action for each verification that has no admission, such as an import or one from before the database.
func addPlaceholderActions(actions []history.Action, verifications []history.Verification) []history.Action {
	isRequested := map[string]bool{}
	for _, action := range actions {
		isRequested[action.VerificationID] = isRequested[action.VerificationID] || isAdmission(action)
	}
	for _, verification := range verifications {
		if !isRequested[verification.ID] {
			actions = append(actions, history.Action{
				Time: verification.CreatedAt, Check: verification.Check, Source: unrequestedSource, VerificationID: verification.ID,
			})
		}
	}
	slices.SortStableFunc(actions, func(a, b history.Action) int { return a.Time.Compare(b.Time) })
	return actions
}

func formatAction(action history.Action, zone calendar.Calendar) []string {
	return []string{
		formatTimestamp(action.Time, zone), action.Name, cmp.Or(action.Client, action.User), action.User, action.Address, action.ForwardedFor,
		action.Check, action.Source, action.Reference, action.Purpose, action.VerificationID,
	}
}

// formatProof returns the values of proofColumns, except for name_tag.
func formatProof(verification history.Verification, zone calendar.Calendar) []string {
	var vendor, requestID, calledAt, callID, simulated string
	if call := verification.FindCall(); call != nil {
		vendor = call.Vendor
		requestID = call.RequestID
		calledAt = formatTimestamp(call.StartedAt, zone)
		callID = call.ID()
	}
	if verification.Status != "" {
		simulated = strconv.FormatBool(verification.IsSimulated)
	}
	return []string{
		string(verification.Status), string(verification.Verdict), verification.Failure, cmp.Or(verification.Vendor, vendor),
		requestID, calledAt, callID, formatTimestamp(verification.FinishedAt, zone), formatTimestamp(verification.InvalidatedAt, zone), simulated,
	}
}

func formatTimestamp(instant time.Time, zone calendar.Calendar) string {
	if instant.IsZero() {
		return ""
	}
	return zone.In(instant).Format(time.RFC3339)
}

// formatTag adds a letter as a prefix, so that a spreadsheet does not parse the tag as a number.
func formatTag(tag keyring.Tag) string {
	if tag == (keyring.Tag{}) {
		return ""
	}
	return "n-" + hex.EncodeToString(tag[:])
}

func formatSameName(tag keyring.Tag, expected []keyring.Tag) string {
	if tag == (keyring.Tag{}) {
		return ""
	}
	return strconv.FormatBool(slices.Contains(expected, tag))
}

// traceLedger prints the calls that have served a verification.
func (c *traceCommand) traceLedger(ctx context.Context, service *app.Service, id state.ID) error {
	zone := service.Config().Calendar
	rows := [][]string{{"verification_id", "client", "reference", "purpose", "outcome", "vendor", "vendor_request_id", "called_at", "call_id"}}
	calls, err := service.ListVerificationCalls(ctx, string(id))
	if err != nil {
		return err
	}
	for _, call := range calls {
		rows = append(rows, formatCall(string(id), call, zone))
	}
	if len(rows) == 1 {
		return fmt.Errorf("no call is recorded for the verification %s: it made none, is unknown, or is past the retention", id)
	}
	return printRows(rows, c.CSV)
}

func formatCall(verificationID string, call ledger.Call, zone calendar.Calendar) []string {
	reference, purpose := call.Note.Split()
	return []string{
		verificationID, call.Client, reference, purpose, string(call.Kind), call.Vendor, call.RequestID, formatTimestamp(call.StartedAt, zone),
		call.ID(),
	}
}

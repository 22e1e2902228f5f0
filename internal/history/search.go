package history

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Verification is a row of verifications, with its calls.
type Verification struct {
	ID     string
	Check  string
	Status VerificationStatus
	Tags   keyring.FieldTags // Zero once it is erased.

	CreatedAt, FinishedAt, InvalidatedAt, ErasedAt time.Time

	Verdict                                            outcome.Verdict
	Detail, Failure, Vendor, Carrier, ImportID, CallID string
	IsSimulated                                        bool

	Calls []ledger.Call // Oldest first.
}

// FindCall returns the call that gave the verdict, or else the last call, or else nil.
func (v Verification) FindCall() *ledger.Call {
	for index := range v.Calls {
		if v.Calls[index].ID() == v.CallID || index == len(v.Calls)-1 {
			return &v.Calls[index]
		}
	}
	return nil
}

// Action is a row of actions.
type Action struct {
	Time time.Time
	Tags keyring.FieldTags // Zero if it has a verification.

	Name, Client, User, Address, ForwardedFor, RequestID, Source, Check, Reference, Purpose, VerificationID string
}

// FindVerificationIDs returns the verifications that have the phone or ID number of any element of numbers.
func (d *DB) FindVerificationIDs(ctx context.Context, numbers []keyring.FieldTags) ([]string, error) {
	match := matchAnyNumber(numbers)
	return queryIDs(ctx, d.pool, "SELECT id FROM verifications WHERE "+match.text, match.args...)
}

func matchAnyNumber(numbers []keyring.FieldTags) (match condition) {
	var texts []string
	for _, tags := range numbers {
		texts = append(texts, hasNumber)
		match.args = append(match.args, matchNumbers(tags).args...)
	}
	match.text = "(" + strings.Join(texts, " OR ") + ")"
	return match
}

// ReadVerifications returns those of ids that exist, oldest first.
func (d *DB) ReadVerifications(ctx context.Context, ids []string) ([]Verification, error) {
	const query = `SELECT id, check_name, status, phone_tag, id_number_tag, name_tag, created_at, finished_at, invalidated_at, erased_at,
		verdict, detail, failure, vendor, carrier, import_id, call_id, is_simulated FROM verifications WHERE id IN `
	callsByID, err := d.ReadCallsOf(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read calls: %w", err)
	}
	var verifications []Verification
	scan := func(rows *sql.Rows) error {
		var v Verification
		err := rows.Scan(&v.ID, &v.Check, &v.Status, tagColumn{&v.Tags.Phone}, tagColumn{&v.Tags.IDNumber}, tagColumn{&v.Tags.Name},
			timeColumn{&v.CreatedAt}, timeColumn{&v.FinishedAt}, timeColumn{&v.InvalidatedAt}, timeColumn{&v.ErasedAt},
			orZero(&v.Verdict), orZero(&v.Detail), orZero(&v.Failure), orZero(&v.Vendor), orZero(&v.Carrier), orZero(&v.ImportID),
			orZero(&v.CallID), &v.IsSimulated)
		v.Calls = callsByID[v.ID]
		slices.SortFunc(v.Calls, func(a, b ledger.Call) int { return a.StartedAt.Compare(b.StartedAt) })
		verifications = append(verifications, v)
		return err
	}
	err = forEachIDChunk(ids, func(placeholders string, args []any) error {
		return forEachRow(ctx, d.pool, scan, query+placeholders, args...)
	})
	slices.SortFunc(verifications, func(a, b Verification) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return verifications, err
}

// ReadActions returns, oldest first, the actions on some verifications, and the other actions that name one of numbers.
func (d *DB) ReadActions(ctx context.Context, verificationIDs []string, numbers []keyring.FieldTags) ([]Action, error) {
	var actions []Action
	err := forEachIDChunk(verificationIDs, func(placeholders string, args []any) error {
		found, err := d.queryActions(ctx, condition{"verification_id IN " + placeholders, args})
		actions = append(actions, found...)
		return err
	})
	if err == nil && numbers != nil {
		var found []Action
		found, err = d.queryActions(ctx, matchAnyNumber(numbers))
		isListed := func(action Action) bool { return slices.Contains(verificationIDs, action.VerificationID) }
		actions = append(actions, slices.DeleteFunc(found, isListed)...)
	}
	slices.SortStableFunc(actions, func(a, b Action) int { return a.Time.Compare(b.Time) })
	return actions, err
}

// ReadLatestRequests returns the last requests for a verification, newest first. A client that is not empty selects its own.
func (d *DB) ReadLatestRequests(ctx context.Context, verificationID, client string, maxCount int) ([]Action, error) {
	const filter = "verification_id = ? AND action = 'submit' AND client = COALESCE(?, client) ORDER BY occurred_at DESC LIMIT ?"
	return d.queryActions(ctx, condition{filter, row{verificationID, toNullableText(client), maxCount}})
}

func (d *DB) queryActions(ctx context.Context, match condition) (actions []Action, _ error) {
	const query = `SELECT occurred_at, phone_tag, id_number_tag, name_tag, action, client, user_name, address, forwarded_for, request_id,
		source, check_name, reference, purpose, verification_id FROM actions WHERE `
	err := forEachRow(ctx, d.pool, func(rows *sql.Rows) error {
		var a Action
		err := rows.Scan(timeColumn{&a.Time}, tagColumn{&a.Tags.Phone}, tagColumn{&a.Tags.IDNumber}, tagColumn{&a.Tags.Name}, &a.Name,
			orZero(&a.Client), orZero(&a.User), orZero(&a.Address), orZero(&a.ForwardedFor), orZero(&a.RequestID),
			orZero(&a.Source), orZero(&a.Check), orZero(&a.Reference), orZero(&a.Purpose), orZero(&a.VerificationID))
		actions = append(actions, a)
		return err
	}, query+match.text, match.args...)
	return actions, err
}

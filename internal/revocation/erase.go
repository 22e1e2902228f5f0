package revocation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

// Subject is a whole identity, every identity with one number, or else the identity of one verification.
type Subject struct {
	Identity identity.Identity
	ID       state.ID
}

// Erase erases the subject's verifications and today's guesses at its numbers, and returns the verifications' ids.
func (s *Service) Erase(ctx context.Context, operator Operator, subject Subject) ([]state.ID, error) {
	if err := s.Audit.Probe(); err != nil {
		return nil, err
	}
	startedAt := s.Now()
	erased, err := s.eraseVerifications(ctx, subject)
	if err == nil && s.Archive != nil {
		err = s.eraseHistory(ctx, subject, startedAt, &erased)
	}
	s.Audit.Append(operator.Caller, audit.Event{
		Action:        audit.Forget,
		Source:        operator.Source,
		Identity:      subject.Identity,
		Verifications: audit.FormatIDs(erased.IDs),
	})
	return erased.IDs, cmp.Or(err, s.resetGuesses(ctx, erased.Tags...), s.Audit.Sync())
}

func (s *Service) eraseVerifications(ctx context.Context, subject Subject) (dedupe.Erased, error) {
	switch fields := subject.Identity; {
	case fields.Name != "":
		return s.Store.Erase(ctx, fields)
	case fields.Phone != "":
		return s.Store.EraseByNumber(ctx, identity.FieldPhone, fields.Phone)
	case fields.IDNumber != "":
		return s.Store.EraseByNumber(ctx, identity.FieldIDNumber, fields.IDNumber)
	}
	return s.Store.EraseByID(ctx, subject.ID)
}

// eraseHistory erases the subject from the history database, which may have verifications that Redis no longer has.
func (s *Service) eraseHistory(ctx context.Context, subject Subject, startedAt time.Time, erased *dedupe.Erased) error {
	lookupErr := s.Archive.Drain(ctx) // If the database is down, what is known is still erased once it returns.
	keys, err := s.Archive.OpenKeys(ctx)
	lookupErr = cmp.Or(lookupErr, err)
	if subject.ID != "" && lookupErr == nil {
		lookupErr = s.eraseByRecordedTags(ctx, subject.ID, erased)
	}
	erasure := event.Erasure{StartedAt: startedAt.UnixMilli(), IDs: audit.FormatIDs(erased.IDs)}
	var tags []keyring.FieldTags
	for _, tagger := range keys.Taggers {
		tags = append(tags, tagger.TagFields(subject.Identity))
	}
	switch {
	case subject.ID != "":
		erasure.Identities = erased.Tags
	case subject.Identity.Name != "":
		erasure.Identities = tags
	default:
		erasure.Numbers = tags
	}
	if err := cmp.Or(s.Archive.RecordErasure(ctx, erasure), lookupErr); err != nil {
		return err
	}
	return s.Archive.AwaitErasures(ctx)
}

// eraseByRecordedTags erases the identity of a verification that has expired in Redis.
func (s *Service) eraseByRecordedTags(ctx context.Context, id state.ID, erased *dedupe.Erased) error {
	tags, err := s.Archive.FindTags(ctx, string(id))
	if err != nil || len(tags.Numbers()) == 0 || slices.Contains(erased.Tags, tags) {
		return err
	}
	more, err := s.Store.EraseByTags(ctx, tags)
	erased.IDs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(erased.IDs, more.IDs, []state.ID{id}))))
	erased.Tags = append(erased.Tags, tags)
	return err
}

func (s *Service) resetGuesses(ctx context.Context, identities ...keyring.FieldTags) (err error) {
	var numberTags []keyring.Tag
	for _, tags := range identities {
		numberTags = append(numberTags, tags.Numbers()...)
	}
	for _, client := range s.Clients() {
		err = cmp.Or(err, client.ResetGuesses(ctx, numberTags))
	}
	return err
}

// Unblock lets every client verify identities with a phone or ID number again today. It erases no result.
func (s *Service) Unblock(ctx context.Context, operator Operator, field identity.Field, number string) error {
	subject := identity.Identity{}.With(field, number)
	if err := s.Audit.Write(operator.Caller, audit.Event{Action: "unblock", Source: operator.Source, Identity: subject}); err != nil {
		return err
	}
	if err := s.resetGuesses(ctx, s.Store.Keyring().Current().TagFields(subject)); err != nil {
		return err
	}
	return s.Store.StopSharingFailures(ctx, field, number, state.TooManyAttempts)
}

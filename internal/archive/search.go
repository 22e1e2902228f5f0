package archive

import (
	"context"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

// Query selects verifications by their ids, or by a phone or ID number. If both numbers are set, each applies separately.
type Query struct {
	IDs     []string
	Numbers identity.Identity // Its name is not searched for. See Found.NameTags.
}

// Found is what the database has for a Query.
type Found struct {
	Verifications []history.Verification // Oldest first.
	NameTags      []keyring.Tag          // Of the query's name, under every secret.

	numbers []keyring.FieldTags
}

// Search does not drain, so the last second's events may be missing unless the caller has.
func (a *Archive) Search(ctx context.Context, query Query) (found Found, _ error) {
	keys, err := a.OpenKeys(ctx)
	if err != nil {
		return found, err
	}
	ids := query.IDs
	for _, tagger := range keys.Taggers {
		tags := tagger.TagFields(query.Numbers)
		found.NameTags = append(found.NameTags, tags.Name)
		if len(tags.Numbers()) > 0 {
			found.numbers = append(found.numbers, tags)
		}
	}
	if found.numbers != nil {
		ids, err = a.DB.FindVerificationIDs(ctx, found.numbers)
	}
	if err == nil {
		found.Verifications, err = a.DB.ReadVerifications(ctx, ids)
	}
	return found, a.wrapError(err)
}

// ReadActions returns, oldest first, every request and action that concerns what Search has found.
func (a *Archive) ReadActions(ctx context.Context, found Found) ([]history.Action, error) {
	ids := make([]string, len(found.Verifications))
	for index, verification := range found.Verifications {
		ids[index] = verification.ID
	}
	actions, err := a.DB.ReadActions(ctx, ids, found.numbers)
	return actions, a.wrapError(err)
}

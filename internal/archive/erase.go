package archive

import (
	"cmp"
	"context"

	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

// RecordErasure makes an erasure durable in Redis, so that the database applies it even if that is down now.
func (a *Archive) RecordErasure(ctx context.Context, erasure event.Erasure) error {
	return cmp.Or(a.Recorder.Flush(ctx), a.Store.RecordErasure(ctx, erasure))
}

// AwaitErasures returns once the database has applied every recorded erasure.
func (a *Archive) AwaitErasures(ctx context.Context) error {
	if err := a.Drain(ctx); err != nil {
		return err
	}
	return a.wrapError(a.DB.PurgeLog(ctx))
}

// FindTags returns the tags of a verification. They are zero if the database has none.
func (a *Archive) FindTags(ctx context.Context, id string) (tags keyring.FieldTags, _ error) {
	verifications, err := a.DB.ReadVerifications(ctx, []string{id})
	for _, verification := range verifications {
		tags = verification.Tags
	}
	return tags, a.wrapError(err)
}

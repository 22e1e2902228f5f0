package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

const (
	clearTags = "phone_tag = NULL, id_number_tag = NULL, name_tag = NULL"

	// A comparison with a NULL argument is never true.
	hasNumber     = "(phone_tag = ? OR id_number_tag = ?)"
	hasNoOtherTag = `(phone_tag IS NULL OR phone_tag = ?) AND (id_number_tag IS NULL OR id_number_tag = ?)
		AND (name_tag IS NULL OR name_tag = COALESCE(?, name_tag))`
)

// condition is a part of a WHERE clause, with its arguments.
type condition struct {
	text string
	args []any
}

func matchNumbers(tags keyring.FieldTags) condition {
	return condition{text: hasNumber, args: toTagColumns(&tags)[:2]}
}

func matchIdentity(tags keyring.FieldTags) condition {
	return condition{text: hasNumber + " AND " + hasNoOtherTag, args: slices.Concat(matchNumbers(tags).args, toTagColumns(&tags))}
}

// erase removes tags and snapshots. The rows stay, with what they say about clients, verdicts and money.
func (t *Tx) erase(ctx context.Context, erasure event.Erasure, at int64) error {
	var conditions []condition
	for _, tags := range erasure.Identities {
		conditions = append(conditions, matchIdentity(tags))
	}
	for _, tags := range erasure.Numbers {
		conditions = append(conditions, matchNumbers(tags))
	}

	ids := slices.Clone(erasure.IDs)
	for _, match := range conditions {
		args := slices.Concat([]any{erasure.StartedAt}, match.args)
		found, err := queryIDs(ctx, t.tx, "SELECT id FROM verifications WHERE created_at < ? AND "+match.text, args...)
		if err != nil {
			return fmt.Errorf("find the verifications to erase: %w", err)
		}
		ids = append(ids, found...)
		if err := t.execute(ctx, "UPDATE actions SET "+clearTags+" WHERE "+match.text, match.args...); err != nil {
			return fmt.Errorf("erase the tags of actions: %w", err)
		}
	}
	return forEachIDChunk(ids, func(placeholders string, args []any) error {
		update := "UPDATE verifications SET erased_at = COALESCE(erased_at, ?), " + clearTags + " WHERE id IN " + placeholders
		if err := t.execute(ctx, update, slices.Concat([]any{at}, args)...); err != nil {
			return fmt.Errorf("erase the tags of verifications: %w", err)
		}
		return t.execute(ctx, "DELETE FROM recovery_snapshots WHERE verification_id IN "+placeholders, args...)
	})
}

func (t *Tx) execute(ctx context.Context, statement string, args ...any) error {
	_, err := t.tx.ExecContext(ctx, statement, args...)
	return err
}

package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParseDraft_RejectsExpiredAndMalformedDrafts(t *testing.T) {
	t.Parallel()
	sealedAt := time.Now()
	draft := formatDraft(`{"name": "a b"}`, sealedAt)

	values, isFresh := parseDraft(draft, sealedAt.Add(draftTTL-time.Minute))
	require.True(t, isFresh)
	require.JSONEq(t, `{"name": "a b"}`, values)
	_, isFresh = parseDraft(draft, sealedAt.Add(draftTTL))
	require.False(t, isFresh)
	_, isFresh = parseDraft("", sealedAt)
	require.False(t, isFresh)
}

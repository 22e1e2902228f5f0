package keyring_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

var subject = identity.Identity{Phone: "13800000001", IDNumber: "119999196001010019", Name: "测甲乙"}

func newKeyring(current, previous byte) *keyring.Keyring {
	return keyring.New(keyring.Secret{current}, keyring.Secret{previous})
}

func TestFingerprint_DiffersBetweenIdentitiesAndSecrets(t *testing.T) {
	t.Parallel()
	seen := map[keyring.Fingerprint]bool{}
	for _, keys := range newKeyring(1, 2).All() {
		for _, subject := range []identity.Identity{
			{Phone: "1", IDNumber: "23", Name: "A"}, {Phone: "12", IDNumber: "3", Name: "A"}, {Phone: "1", IDNumber: "2", Name: "3A"},
			{Name: "{A}:lock"}, {Name: "{A}"}, {Name: "lock:{A}"},
		} {
			fingerprint := keys.Fingerprint(subject)
			require.Regexp(t, `^[\w-]{24}$`, fingerprint)
			require.False(t, seen[fingerprint])
			seen[fingerprint] = true
		}
	}
}

// If this test fails, every stored result is lost and every identity is billed again.
func TestKeys_StoredValuesNeverChange(t *testing.T) {
	t.Parallel()
	ring := newKeyring(1, 0)
	keys := ring.Current()
	require.Equal(t, "vo:{pv}:", ring.Shard(subject).Prefix())
	require.EqualValues(t, "lX-CCUwkl9ddAUXRlfN2LFZK", keys.Fingerprint(subject))
	for expected, tag := range map[string]keyring.Tag{
		"957f82094c24": keys.Fingerprint(subject).Tag(),
		"507d6af1d18b": keys.Tag(subject.Phone),
		"2f04564a730a": keys.Tag(subject.IDNumber),
		"000000000000": keys.Tag(""),
	} {
		require.Equal(t, expected, hex.EncodeToString(tag[:]))
	}
	require.NotEqual(t, keys.Tag(subject.Phone), newKeyring(2, 0).Current().Tag(subject.Phone))
}

func TestUnseal_RequiresTheSecretAndTheAssociatedData(t *testing.T) {
	t.Parallel()
	sealed := newKeyring(1, 0).Current().Seal(subject.Pack(), "job")
	rotated := newKeyring(2, 1)
	plaintext, sealer, err := rotated.Unseal(sealed, "job")
	require.NoError(t, err)
	require.Equal(t, subject.Pack(), plaintext)
	require.Same(t, rotated.All()[1], sealer)

	_, _, err = rotated.Unseal(sealed, "another job")
	require.ErrorIs(t, err, keyring.ErrUnknownSecret)
	_, _, err = newKeyring(2, 0).Unseal(sealed, "job")
	require.ErrorIs(t, err, keyring.ErrUnknownSecret)
}

func TestWithRootKey_KeepsShardsAndDigestsAcrossRotations(t *testing.T) {
	t.Parallel()
	first := newKeyring(1, 0)
	rotated := newKeyring(2, 1)
	rotated, err := rotated.WithRootKey(rotated.All()[1], first.SealRootKey())
	require.NoError(t, err)
	require.Equal(t, first.Shard(subject), rotated.Shard(subject))
	require.Equal(t, first.Digest("text"), rotated.Digest("text"))

	_, err = rotated.WithRootKey(rotated.Current(), first.SealRootKey())
	require.ErrorContains(t, err, "damaged")
}

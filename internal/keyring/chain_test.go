package keyring_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/keyring"
)

func TestChain_ReachesEveryEarlierSecretAndNoLaterOne(t *testing.T) {
	t.Parallel()
	first := keyring.New(keyring.Secret{1}, keyring.Secret{})
	links := []keyring.Link{first.NewLink()}
	for _, secret := range []byte{2, 3} {
		rotating := keyring.New(keyring.Secret{secret}, keyring.Secret{secret - 1})
		links = append(links, rotating.WithChain(rotating.OpenChain(links)).NewLink())
	}

	last := keyring.New(keyring.Secret{3}, keyring.Secret{})
	chain := last.OpenChain(links)
	require.Len(t, chain.Taggers, 3)
	require.Equal(t, first.Current().Tag("a number"), chain.Taggers[2].Tag("a number"))
	require.Equal(t, first.StableKey("label"), last.WithChain(chain).StableKey("label"))
	require.Len(t, first.OpenChain(links).Taggers, 1)
	require.Nil(t, keyring.New(keyring.Secret{9}, keyring.Secret{}).OpenChain(links).RootKey)
}

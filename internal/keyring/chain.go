package keyring

import (
	"bytes"
	"slices"
)

// The history database outlives secrets, and must still find old rows by their tags. So it keeps a chain of links.
// Each link has the root key and the previous secret's tag key, encrypted under a key that the current secret's tag key derives.
// No link has a key that decrypts an identity.

const (
	linkLabel = "key chain link" // It is key material.
	keyLength = 32
)

// Link is one link of the chain.
type Link struct {
	ID     string `cbor:"1,keyasint"` // The same for every keyring with the same secrets.
	Sealed []byte `cbor:"2,keyasint"`
}

// NewLink returns the keyring's link.
func (k *Keyring) NewLink() Link {
	link := Link{ID: k.Current().checkValue}
	plaintext := slices.Clone(k.rootKey)
	for _, previous := range k.keys[1:] {
		link.ID += "-" + previous.checkValue
		plaintext = append(plaintext, previous.tagKey...)
	}
	link.Sealed = newCipher(k.Current().tags.sum(linkLabel)).Seal(nil, nil, plaintext, nil) //nolint:gosec // The cipher generates its nonce.
	return link
}

// Chain is what a keyring can read from some links.
type Chain struct {
	RootKey []byte   // Nil if no link could be opened.
	Taggers []Tagger // Of the keyring's own secrets, and of all that came before them.
}

// OpenChain follows the links from the keyring's secrets. Of several root keys, it takes that of the last link.
func (k *Keyring) OpenChain(links []Link) (chain Chain) {
	for _, keys := range k.keys {
		chain.addTagger(keys.tagKey)
	}
	lastOpened := -1
	for taggerIndex := 0; taggerIndex < len(chain.Taggers); taggerIndex++ { //nolint:intrange // The loop adds taggers.
		cipher := newCipher(chain.Taggers[taggerIndex].tags.sum(linkLabel))
		for index, link := range links {
			plaintext, err := cipher.Open(nil, nil, link.Sealed, nil)
			if err != nil {
				continue
			}
			if index > lastOpened {
				lastOpened = index
				chain.RootKey = plaintext[:keyLength]
			}
			for tagKey := range slices.Chunk(plaintext[keyLength:], keyLength) {
				chain.addTagger(tagKey)
			}
		}
	}
	return chain
}

func (c *Chain) addTagger(tagKey []byte) {
	if !slices.ContainsFunc(c.Taggers, func(tagger Tagger) bool { return bytes.Equal(tagger.tagKey, tagKey) }) {
		c.Taggers = append(c.Taggers, newTagger(tagKey))
	}
}

// WithChain returns a copy of the keyring with the chain's root key, which must not be nil.
func (k *Keyring) WithChain(chain Chain) *Keyring { return newKeyring(k.keys, chain.RootKey) }

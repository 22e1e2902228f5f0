// Package keyring derives from the configured secrets the keys that fingerprint, tag and encrypt identities.
package keyring

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// ErrUnknownSecret means that a value was sealed under a secret that the keyring lacks.
var ErrUnknownSecret = errors.New("the value was sealed under a secret that this config does not have")

// Keyring has the keys of the current secret and, during a rotation, those of the previous one. It is immutable.
type Keyring struct {
	keys []*Keys // The current secret's come first.

	// The root key is the fingerprint key of the store's first secret. It survives rotations, so an identity's
	// shard never changes, and one transaction can cover its keys under both secrets.
	rootKey  []byte
	rootHash *keyedHash
}

// New returns the keyring of a store whose first secret is current. A zero previous means that there is none.
func New(current, previous Secret) *Keyring {
	keys := []*Keys{deriveKeys(current)}
	if previous != (Secret{}) {
		keys = append(keys, deriveKeys(previous))
	}
	return newKeyring(keys, keys[0].fingerprintKey)
}

func newKeyring(keys []*Keys, rootKey []byte) *Keyring {
	return &Keyring{keys: keys, rootKey: rootKey, rootHash: newKeyedHash(rootKey)}
}

const rootKeyAssociatedData = "shard_key"

// SealRootKey returns the root key, encrypted under the current secret.
func (k *Keyring) SealRootKey() string {
	return k.Current().Seal(string(k.rootKey), rootKeyAssociatedData)
}

// WithRootKey returns a copy of the keyring with the root key that sealer's secret has sealed.
// A store that has no sealed root key has never been rotated, so sealer's secret is its first.
func (k *Keyring) WithRootKey(sealer *Keys, sealed string) (*Keyring, error) {
	if sealed == "" {
		return newKeyring(k.keys, sealer.fingerprintKey), nil
	}
	rootKey, err := sealer.Unseal(sealed, rootKeyAssociatedData)
	if err != nil {
		return nil, fmt.Errorf("the stored root key is damaged: %w", err)
	}
	return newKeyring(k.keys, []byte(rootKey)), nil
}

// Current returns the keys of the current secret.
func (k *Keyring) Current() *Keys { return k.keys[0] }

// All returns the keys of each secret, the current one first.
func (k *Keyring) All() []*Keys { return k.keys }

// Find returns the keys with checkValue, or nil.
func (k *Keyring) Find(checkValue string) *Keys {
	for _, keys := range k.keys {
		if keys.checkValue == checkValue {
			return keys
		}
	}
	return nil
}

// CheckValues returns the check value of each secret, the current one first.
func (k *Keyring) CheckValues() (values []string) {
	for _, keys := range k.keys {
		values = append(values, keys.checkValue)
	}
	return values
}

// Shard returns the shard of subject, which is the same under every secret.
func (k *Keyring) Shard(subject identity.Identity) shard.Shard {
	return shard.Shard(k.rootHash.sum(subject.Pack())[0] % shard.Count)
}

// Unseal decrypts what either secret has sealed, and returns that secret's keys.
func (k *Keyring) Unseal(ciphertext, associatedData string) (plaintext string, sealer *Keys, _ error) {
	for _, keys := range k.keys {
		if plaintext, err := keys.Unseal(ciphertext, associatedData); err == nil {
			return plaintext, keys, nil
		}
	}
	return "", nil, ErrUnknownSecret
}

// StableKey returns 32 bytes for a label. They survive rotations, so they must not be the only protection of anything.
func (k *Keyring) StableKey(label string) []byte { return k.rootHash.sum(label) }

// Digest returns a short keyed hash of text that survives rotations.
func (k *Keyring) Digest(text string) string {
	return hex.EncodeToString(k.StableKey("digest " + text)[:4])
}

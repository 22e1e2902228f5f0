package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"slices"
	"sync"

	"github.com/verifyonce/verifyonce/identity"
)

// Secret is the root of every key that hides identities.
type Secret [32]byte

// UnmarshalText reads standard base64.
func (s *Secret) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.DecodeString(string(text))
	if err != nil || len(raw) != len(s) {
		return errors.New("must be 32 random bytes in base64; make one with: openssl rand -base64 32")
	}
	copy(s[:], raw)
	return nil
}

// Fingerprint stands for an identity in key names. It is keyed, because plain hashes of phone and ID numbers can be enumerated.
type Fingerprint string

const fingerprintBytes = 18

// Tag returns the fingerprint's first bytes.
func (f Fingerprint) Tag() Tag {
	raw, _ := base64.RawURLEncoding.DecodeString(string(f))
	return Tag(raw)
}

// Tag is a truncated keyed hash. Among a billion identities, one lookup in 280,000 would match an unrelated tag.
type Tag [6]byte

// Keys are the keys that are derived from one secret.
type Keys struct {
	Tagger

	fingerprintKey []byte
	fingerprints   *keyedHash
	cipher         cipher.AEAD
	checkValue     string
}

// deriveKeys uses labels that are key material. If one changes, every stored result is lost.
func deriveKeys(secret Secret) *Keys {
	// This cannot fail with a 32-byte key.
	derive := func(label string) []byte {
		key, _ := hkdf.Key(sha256.New, secret[:], nil, "verifyonce "+label, 32)
		return key
	}
	fingerprintKey := derive("fingerprint, identity rules 1")
	return &Keys{
		fingerprintKey: fingerprintKey,
		fingerprints:   newKeyedHash(fingerprintKey),
		Tagger:         newTagger(derive("number tags")),
		cipher:         newCipher(derive("encryption")),
		checkValue:     hex.EncodeToString(derive("check value")[:8]),
	}
}

// newCipher takes 32 bytes, with which it cannot fail.
func newCipher(key []byte) cipher.AEAD {
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// CheckValue identifies the secret without revealing it.
func (k *Keys) CheckValue() string { return k.checkValue }

// Fingerprint returns the fingerprint of subject under this secret.
func (k *Keys) Fingerprint(subject identity.Identity) Fingerprint {
	return Fingerprint(base64.RawURLEncoding.EncodeToString(k.fingerprints.sum(subject.Pack())[:fingerprintBytes]))
}

// Tagger computes the tags of one secret.
type Tagger struct {
	tagKey []byte
	tags   *keyedHash
}

func newTagger(tagKey []byte) Tagger { return Tagger{tagKey: tagKey, tags: newKeyedHash(tagKey)} }

// Tag returns the tag of text, such as a phone number. Empty text has the zero Tag.
func (k Tagger) Tag(text string) Tag {
	if text == "" {
		return Tag{}
	}
	return Tag(k.tags.sum(text))
}

// FieldTags are the tags of an identity's fields. A field that is absent or unknown has the zero Tag.
type FieldTags struct {
	Phone    Tag `cbor:"1,keyasint,omitzero"`
	IDNumber Tag `cbor:"2,keyasint,omitzero"`
	Name     Tag `cbor:"3,keyasint,omitzero"`
}

// Numbers returns the tags of the phone and ID number, unless they are zero.
func (t FieldTags) Numbers() []Tag {
	return slices.DeleteFunc([]Tag{t.Phone, t.IDNumber}, func(tag Tag) bool { return tag == Tag{} })
}

// TagFields returns the tags of subject's fields.
func (k Tagger) TagFields(subject identity.Identity) FieldTags {
	return FieldTags{Phone: k.Tag(subject.Phone), IDNumber: k.Tag(subject.IDNumber), Name: k.Tag(subject.Name)}
}

// AuditTagPrefixLength is the length of the part of an audit tag that identifies its secret.
const AuditTagPrefixLength = 4

// AuditTag stands for a phone or ID number in the audit log. It is empty if number is.
func (k *Keys) AuditTag(number string) string {
	if number == "" {
		return ""
	}
	tag := k.Tag(number)
	return k.checkValue[:AuditTagPrefixLength] + base64.RawURLEncoding.EncodeToString(tag[:])
}

// Seal encrypts plaintext. The ciphertext opens only with the same associated data, such as a job's id.
func (k *Keys) Seal(plaintext, associatedData string) string {
	return string(k.cipher.Seal(nil, nil, []byte(plaintext), []byte(associatedData))) //nolint:gosec // The cipher generates its nonce.
}

// Unseal is the inverse of Seal.
func (k *Keys) Unseal(ciphertext, associatedData string) (string, error) {
	plaintext, err := k.cipher.Open(nil, nil, []byte(ciphertext), []byte(associatedData))
	return string(plaintext), err
}

// keyedHash pools its HMACs, because creating one costs more than using it.
type keyedHash struct{ pool sync.Pool }

func newKeyedHash(key []byte) *keyedHash {
	return &keyedHash{pool: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

func (k *keyedHash) sum(text string) []byte {
	mac := k.pool.Get().(hash.Hash)
	defer k.pool.Put(mac)
	mac.Reset()
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

package identity

import (
	"errors"
	"strings"
)

const maxTokenLength = 64

// The errors of CheckToken.
var (
	ErrNotAToken = errors.New("must be up to 64 ASCII letters, digits and punctuation marks, with no space")
	ErrPersonal  = errors.New("must not contain the identity's phone or ID number, since it is logged")
)

// CheckToken returns an error unless token, a reference or a purpose, may be logged with identities.
// A token must be ASCII, so it cannot contain a Chinese name.
func CheckToken(token string, identities ...Identity) error {
	if len(token) > maxTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ErrNotAToken
	}
	digits := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, token)
	for _, subject := range identities {
		if digits != "" && subject.hasNumberIn(digits) {
			return ErrPersonal
		}
	}
	return nil
}

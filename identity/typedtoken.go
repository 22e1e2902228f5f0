package identity

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// ErrLooksPersonal is the error of CheckTypedToken.
var ErrLooksPersonal = errors.New("must not be or contain anyone's mobile or ID number, since it is logged")

var digitGroup = regexp.MustCompile(`[0-9]+[xX]?`)

// CheckTypedToken is CheckToken for text that staff have typed. They know numbers of the customer's that are not in the
// request, so any valid mobile or ID number is rejected, even if it is split into groups of digits.
func CheckTypedToken(token string, now time.Time, identities ...Identity) error {
	if err := CheckToken(token, identities...); err != nil {
		return err
	}
	groups := digitGroup.FindAllString(token, -1)
	for first := range groups {
		joined := ""
		for _, group := range groups[first:] {
			withCheckLetter := joined + group
			joined += strings.TrimRight(group, "xX")
			if isValidNumber(joined, now) || isValidNumber(withCheckLetter, now) {
				return ErrLooksPersonal
			}
		}
	}
	return nil
}

func isValidNumber(text string, now time.Time) bool {
	_, _, err := ParseNumber(text, now)
	return err == nil
}

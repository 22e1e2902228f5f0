package simulator

import (
	"cmp"
	"fmt"
	"time"

	"github.com/verifyonce/verifyonce/identity"
)

// Scenario is the simulator's behaviour for a call. It is one of these constants, or a
// code of the protocol, such as Tencent's "-12".
type Scenario string

// The scenarios that every protocol can express.
const (
	Match       Scenario = "match"
	WrongName   Scenario = "wrong_name"
	WrongID     Scenario = "wrong_id"
	NoRecord    Scenario = "no_record"
	Unsupported Scenario = "unsupported"
	Rejected    Scenario = "rejected"
	Unavailable Scenario = "unavailable"
	Throttled   Scenario = "throttled"
	NoCredit    Scenario = "no_credit"
	BadKey      Scenario = "bad_key"

	// These calls are billed, and are in doubt for the caller.
	Disconnect  Scenario = "hang_up"
	NoResponse  Scenario = "silence"
	UnknownCode Scenario = "garbage"
	Redirect    Scenario = "redirect"
)

// IsInDoubt reports whether a call is billed and gets no usable response.
func (s Scenario) IsInDoubt() bool {
	return s == Disconnect || s == NoResponse || s == UnknownCode || s == Redirect
}

// scenarioByPrefix is keyed by a phone number's first four digits, or by the birth year if there is no phone. Other identities match.
var scenarioByPrefix = map[string]Scenario{
	"1990": WrongName, "1991": WrongID, "1992": NoRecord, "1993": Unsupported,
	"1994": Rejected, "1995": Disconnect, "1996": UnknownCode, "1997": Unavailable,
}

// GetScenario returns the scenario of subject when no fault is set.
func GetScenario(subject identity.Identity) Scenario {
	digits := cmp.Or(subject.Phone, subject.IDNumber[min(6, len(subject.IDNumber)):])
	if scenario, ok := scenarioByPrefix[digits[:min(4, len(digits))]]; ok {
		return scenario
	}
	return Match
}

// NewIdentity returns the nth of ten million made-up identities. Every fifth has the wrong name.
func NewIdentity(n int) identity.Identity {
	if n%5 == 4 {
		return NewIdentityWith(WrongName, n)
	}
	return NewIdentityWith(Match, n)
}

// NewIdentityFor returns the nth made-up identity of check that triggers scenario.
func NewIdentityFor(check identity.Check, scenario Scenario, n int) identity.Identity {
	subject := NewIdentityWith(scenario, n)
	if scenario != Match {
		digits := subject.IDNumber[:6] + subject.Phone[:4] + subject.IDNumber[10:17]
		subject.IDNumber = digits + string(identity.CheckCharacter(digits))
	}
	restricted, _ := subject.As(check)
	return restricted
}

// NewIdentityWith returns the nth made-up identity that triggers a scenario. County 9999 does not exist.
func NewIdentityWith(scenario Scenario, n int) identity.Identity {
	prefix := "1380"
	for candidate, candidateScenario := range scenarioByPrefix {
		if candidateScenario == scenario {
			prefix = candidate
		}
	}
	birthDate := time.Date(1960, 1, 1+n/1000, 0, 0, 0, 0, time.UTC)
	digits := fmt.Sprintf("119999%s%03d", birthDate.Format("20060102"), n%1000)
	nameCharacters := []rune("甲乙丙丁戊己庚辛壬癸")
	return identity.Identity{
		Phone:    fmt.Sprintf("%s%07d", prefix, n),
		IDNumber: digits + string(identity.CheckCharacter(digits)),
		Name:     "测" + string(nameCharacters[n/10%10]) + string(nameCharacters[n%10]),
	}
}

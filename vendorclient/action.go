package vendorclient

import (
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Action describes one of a vendor's API calls for the drop-in endpoint, which serves it in the vendor's format.
type Action struct {
	Check      identity.Check
	Version    string
	FieldNames map[identity.Field]string
	Detailed   bool   // Its response to a mismatch always names the field that is wrong.
	ModeField  string // The parameter that requests such a response if its value is "1". Empty if the action has none.

	codes []Rule
}

// FindAction returns the action that the vendor calls name.
func (k Kind) FindAction(name string) (_ Action, ok bool) {
	for check, product := range protocols[k].products {
		if name != "" && (name == product.action || name == product.detailedAction) {
			return Action{
				Check:      check,
				Version:    protocols[k].version,
				FieldNames: product.fieldNames,
				Detailed:   name == product.detailedAction,
				ModeField:  product.modeField,
				codes:      product.codes,
			}, true
		}
	}
	return Action{}, false
}

// ListActions returns the sorted names of the vendor's actions.
func (k Kind) ListActions() (names []string) {
	for _, product := range protocols[k].products {
		for _, name := range []string{product.action, product.detailedAction} {
			if name != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// FindCode returns the parts, after the status, of the code that an HTTP 200 response has for kind and detail, or nil if there is none.
// If detail has no code of its own, it returns the code for kind alone.
func (a Action) FindCode(kind outcome.Kind, detail string) []string {
	for _, expectedDetail := range []string{detail, ""} {
		index := slices.IndexFunc(a.codes, func(r Rule) bool {
			return r.Means == kind && r.Detail == expectedDetail && strings.HasPrefix(r.Code, "200/")
		})
		if index >= 0 {
			return strings.Split(a.codes[index].Code, "/")[1:]
		}
	}
	return nil
}

package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
)

// A reload can remove a client or a check while a form that offers it is open.
var (
	errClientRemoved = upload.NewUserError(i18n.Errorf("The chosen client is no longer available, so nothing was done. Choose another."))
	errCheckRemoved  = upload.NewUserError(i18n.Errorf("The chosen check is no longer available, so nothing was done. Choose another."))
)

// Clients lists the clients that the principal may spend as.
func (req *request) Clients() []string {
	if req.Client != "" {
		return []string{req.Client}
	}
	return slices.Sorted(maps.Keys(req.console.Clients()))
}

// ChosenClient returns the client that the form or the URL names, or else the first of Clients.
func (req *request) ChosenClient() string {
	return cmp.Or(req.Client, req.FormValue("client"), req.queryValue("client"), req.Clients()[0])
}

// CanSpendAs reports whether client is one of Clients.
func (req *request) CanSpendAs(client string) bool { return slices.Contains(req.Clients(), client) }

// resolvePayer returns the caller as the principal's own client, or else as the chosen one. No choice means the first of Clients.
func (req *request) resolvePayer(chosen string) (audit.Caller, error) {
	caller := req.newCaller()
	caller.Client = cmp.Or(req.Client, chosen, req.Clients()[0])
	if !req.CanSpendAs(caller.Client) {
		return caller, errClientRemoved
	}
	return caller, nil
}

// Checks lists the checks that some vendor supports.
func (req *request) Checks() []identity.Check { return req.console.Config().Checks() }

// Supports reports whether check is one of Checks.
func (req *request) Supports(check identity.Check) bool { return slices.Contains(req.Checks(), check) }

// resolveCheck returns the check with name, even if it also returns an error. No name means the first of Checks.
func (req *request) resolveCheck(name string) (identity.Check, error) {
	check := req.Checks()[0]
	if name != "" && (check.UnmarshalText([]byte(name)) != nil || !req.Supports(check)) {
		return check, errCheckRemoved
	}
	return check, nil
}

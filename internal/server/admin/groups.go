package admin

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/users"
)

// ErrNoRole means that none of a user's groups is in admin.oidc.groups.
var ErrNoRole = errors.New("none of the user's groups is in admin.oidc.groups")

// OIDCUser is a user whom a provider has authenticated.
type OIDCUser struct {
	Name    string
	Subject string
	Groups  []string
}

// SignInWithOIDC starts a session for a user of provider. Its error is ErrNoRole, or comes from Redis or the audit log.
// The session's record has a digest of each group and no role, so that a reloaded mapping applies to it.
func (a *Authenticator) SignInWithOIDC(w http.ResponseWriter, r *http.Request, provider *users.OIDC, user OIDCUser) error {
	caller := audit.NewCaller(r, rand.Text())
	caller.User = user.Name
	if _, isTaken := a.config().Find(user.Name); isTaken { // Audit lines must not attribute its actions to a user of the config.
		caller.User = "oidc:" + user.Name
	}
	digests := make([]string, len(user.Groups))
	for index, group := range user.Groups {
		digests[index] = a.digestGroup(provider, group)
	}
	record := strings.Join(digests, " ")
	if _, hasRole := a.findOIDCUser(caller.User, record); !hasRole {
		a.audit.RecordRejection(caller, "no_role")
		return ErrNoRole
	}
	return a.startSession(w, r, caller, oidcMethod, record, slog.String("subject", user.Subject))
}

func (a *Authenticator) findOIDCUser(name, record string) (_ users.User, hasRole bool) {
	provider := a.config().OIDC
	if provider == nil {
		return users.User{}, false
	}
	digests := strings.Fields(record)
	return provider.MapUser(name, func(group string) bool { return slices.Contains(digests, a.digestGroup(provider, group)) })
}

// digestGroup includes where the group came from, so a change of the issuer, the client id or the claim ends every OIDC session.
func (a *Authenticator) digestGroup(provider *users.OIDC, group string) string {
	label := fmt.Sprintf("group %q %q %q %q", provider.Issuer, provider.ClientID, provider.GroupsClaim, group)
	return hex.EncodeToString(a.keyring().StableKey(label)[:16])
}

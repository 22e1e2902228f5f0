package admin

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/users"
)

// ErrAnonymous means that a request has no credentials, or a session that has ended.
var ErrAnonymous = errors.New("no user is signed in")

// ErrPasswordsDisabled is the result of any sign-in with a password while admin.disable_passwords is set.
var ErrPasswordsDisabled = errors.New("sign-in with a password is disabled")

// Authenticator authenticates the requests of an admin listener, and manages their sessions. It is safe for concurrent use.
type Authenticator struct {
	conn     *redisdb.Conn
	keyspace *redisdb.Keyspace
	config   func() users.Config
	keyring  func() *keyring.Keyring
	audit    *audit.Log
	failures failureStore
	locks    attemptLocks
}

// NewAuthenticator returns an authenticator that calls config and ring for each request, so a reload applies at once.
func NewAuthenticator(conn *redisdb.Conn, config func() users.Config, ring func() *keyring.Keyring, log *audit.Log) *Authenticator {
	keyspace := conn.Keyspace("vo:{console}:")
	return &Authenticator{
		conn:     conn,
		keyspace: keyspace,
		config:   config,
		keyring:  ring,
		audit:    log,
		failures: failureStore{conn: conn, keyspace: keyspace},
	}
}

// Principal is the authenticated user of a request.
type Principal struct {
	users.User

	HasSession bool
}

// HasSignInPage reports whether a browser should get the sign-in page instead of a prompt for HTTP Basic.
func (a *Authenticator) HasSignInPage() bool {
	config := a.config()
	return len(config.Users) > 0 || config.OIDC != nil
}

// Authenticate returns the principal of r. Its error is ErrAnonymous, ErrWrongPassword, a *ThrottledError or a Redis error.
// It extends the request's session only if isUserAction is true.
func (a *Authenticator) Authenticate(r *http.Request, isUserAction bool) (principal Principal, err error) {
	caller := audit.NewCaller(r, rand.Text())
	if token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); isBearer {
		principal.User, err = a.checkToken(r.Context(), caller, token)
		return principal, err
	}
	// The session goes first, because a browser continues to send Basic credentials after another user has signed in.
	principal, err = a.resumeSession(r, isUserAction)
	name, password, isBasic := r.BasicAuth()
	if err != nil && isBasic && name == users.AdminName && !a.config().DisablePasswords {
		principal.User, err = a.checkPassword(r.Context(), caller, name, password)
	}
	return principal, err
}

// SignIn starts a session with a password. Its errors are ErrPasswordsDisabled and those of Authenticate.
func (a *Authenticator) SignIn(w http.ResponseWriter, r *http.Request, name, password string) error {
	caller := audit.NewCaller(r, rand.Text())
	if a.config().DisablePasswords {
		a.audit.RecordRejection(caller, "passwords_disabled")
		return ErrPasswordsDisabled
	}
	user, err := a.checkPassword(r.Context(), caller, name, password)
	if err != nil {
		return err
	}
	caller.User = user.Name
	return a.startSession(w, r, caller, passwordMethod, a.digestPassword(user))
}

package admin

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/gorilla/sessions"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/users"
)

// A session is an encrypted cookie with the user's name, the sign-in method and a random id. It is valid while Redis has a record
// for the id. The record has only keyed digests, and is compared with the active config on every request.
const (
	sessionCookieName = "verifyonce_session"
	maxSessionAge     = 12 * time.Hour
)

// The sign-in methods.
const (
	passwordMethod = "password"
	oidcMethod     = "oidc"
)

// OpenCookie returns the values of an encrypted cookie, which are empty if it is missing, older than maxAge or does not verify.
// It uses the active keyring, which a recovery can replace.
func (a *Authenticator) OpenCookie(r *http.Request, name, path string, maxAge time.Duration) *sessions.Session {
	ring := a.keyring()
	store := sessions.NewCookieStore(ring.StableKey("session signature"), ring.StableKey("session cipher"))
	store.Options = &sessions.Options{Path: path, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: a.IsHTTPS(r)}
	store.MaxAge(int(maxAge.Seconds()))
	cookie, _ := store.New(r, name)
	return cookie
}

// IsHTTPS reports whether the browser uses HTTPS, to this process or to a proxy.
func (a *Authenticator) IsHTTPS(r *http.Request) bool {
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		return true
	}
	oidc := a.config().OIDC
	if oidc == nil {
		return false
	}
	redirect, err := url.Parse(oidc.RedirectURL)
	return err == nil && redirect.Scheme == "https" && redirect.Host == r.Host
}

func (a *Authenticator) openSessionCookie(r *http.Request) *sessions.Session {
	return a.OpenCookie(r, sessionCookieName, "/", maxSessionAge)
}

// getSessionKey hashes the id, so that no session can be resumed from a copy of Redis.
func (a *Authenticator) getSessionKey(cookie *sessions.Session) string {
	id, _ := cookie.Values["id"].(string)
	return a.keyspace.Key("session:" + hex.EncodeToString(a.keyring().StableKey("session "+id)))
}

// digestPassword returns the record of a password session. It changes with the user's password, which ends their sessions.
func (a *Authenticator) digestPassword(user users.User) string {
	return a.keyring().Digest(user.Name + ":" + cmp.Or(user.PasswordHash, a.config().Password))
}

func (a *Authenticator) startSession(
	w http.ResponseWriter, r *http.Request, caller audit.Caller, method, record string, auditAttrs ...slog.Attr,
) error {
	cookie := a.openSessionCookie(r)
	cookie.Values["user"] = caller.User
	cookie.Values["method"] = method
	cookie.Values["id"] = rand.Text()
	err := a.conn.Set(r.Context(), a.getSessionKey(cookie), record, a.config().IdleTimeout).Err()
	if err != nil {
		return err
	}
	err = a.audit.Write(caller, audit.Event{Action: "sign in", Source: "console"}, append(auditAttrs, slog.String("method", method))...)
	if err != nil {
		return err
	}
	return cookie.Save(r, w)
}

func (a *Authenticator) resumeSession(r *http.Request, isUserAction bool) (Principal, error) {
	cookie := a.openSessionCookie(r)
	name, _ := cookie.Values["user"].(string)
	if name == "" {
		return Principal{}, ErrAnonymous
	}
	command := redis.NewStringCmd(r.Context(), "get", a.getSessionKey(cookie))
	if isUserAction {
		command = redis.NewStringCmd(r.Context(), "getex", a.getSessionKey(cookie), "px", a.config().IdleTimeout.Milliseconds())
	}
	if err := a.conn.Send(r.Context(), command); err != nil {
		return Principal{}, err
	}
	findUser := a.findPasswordUser
	if cookie.Values["method"] == oidcMethod {
		findUser = a.findOIDCUser
	}
	user, isValid := findUser(name, command.Val())
	if !isValid {
		return Principal{}, ErrAnonymous
	}
	return Principal{User: user, HasSession: true}, nil
}

func (a *Authenticator) findPasswordUser(name, record string) (_ users.User, isValid bool) {
	user, isKnown := a.config().Find(name)
	return user, isKnown && record == a.digestPassword(user)
}

// SignOut ends the request's session, at every API.
func (a *Authenticator) SignOut(w http.ResponseWriter, r *http.Request) error {
	cookie := a.openSessionCookie(r)
	cookie.Options.MaxAge = -1
	return errors.Join(a.conn.Del(r.Context(), a.getSessionKey(cookie)).Err(), cookie.Save(r, w))
}

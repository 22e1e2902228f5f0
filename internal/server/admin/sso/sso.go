// Package sso signs users in with OpenID Connect's authorization code flow, using state, a nonce and PKCE.
// It is separate from package admin so that the worker does not link it.
package sso

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/users"
)

// StartPath is where a browser starts a sign-in. It is a prefix of users.OIDCCallbackPath.
const StartPath = "/signin/oidc"

// Each pending sign-in has an encrypted cookie that is named after its state, so several tabs can sign in at once, at any API.
const (
	cookiePrefix      = "verifyonce_oidc_"
	signInTimeout     = 15 * time.Minute
	maxPendingSignIns = 4 // In one browser. More cookies could exceed the limit on a request's headers.
)

// Error is why a sign-in has failed. Its value is the source of the audit line.
type Error string

// The failures.
const (
	ErrProviderUnavailable Error = "provider_unavailable"
	ErrWrongState          Error = "wrong_state"
	ErrDenied              Error = "denied_by_provider"
	ErrInvalidToken        Error = "invalid_token"
	ErrNoRole              Error = "no_role"
)

func (e Error) Error() string { return string(e) }

// Flow runs sign-ins, and is safe for concurrent use. It contacts the provider only during a sign-in, so nothing else depends on it.
type Flow struct {
	Authenticator *admin.Authenticator
	Audit         *audit.Log
	Log           *slog.Logger

	discoveries singleflight.Group // By issuer.
}

// pendingSignIn is what Start passes to Finish.
type pendingSignIn struct{ nonce, verifier, redirectURL string }

// Start returns the provider's URL, to which the browser must be redirected. Finish will return nextPage.
func (f *Flow) Start(w http.ResponseWriter, r *http.Request, config *users.OIDC, nextPage string) (authorizationURL string, _ error) {
	provider, err := f.discover(r.Context(), config)
	if err != nil {
		return "", f.reportFailure(r, err)
	}
	state := rand.Text()
	pending := pendingSignIn{nonce: rand.Text(), verifier: oauth2.GenerateVerifier(), redirectURL: f.getRedirectURL(r, config)}
	cookie := f.Authenticator.OpenCookie(r, cookiePrefix+state, StartPath, signInTimeout)
	cookie.Values["nonce"] = pending.nonce
	cookie.Values["verifier"] = pending.verifier
	cookie.Values["redirect_url"] = pending.redirectURL
	cookie.Values["next"] = nextPage
	deleteOldestCookies(w, r)
	err = cookie.Save(r, w)
	if err != nil {
		return "", err
	}
	client := provider.newClient(pending.redirectURL)
	return client.AuthCodeURL(state, oidc.Nonce(pending.nonce), oauth2.S256ChallengeOption(pending.verifier)), nil
}

func (f *Flow) getRedirectURL(r *http.Request, config *users.OIDC) string {
	if config.RedirectURL != "" {
		return config.RedirectURL
	}
	redirect := url.URL{Scheme: "http", Host: r.Host, Path: users.OIDCCallbackPath}
	if f.Authenticator.IsHTTPS(r) {
		redirect.Scheme = "https"
	}
	return redirect.String()
}

// deleteOldestCookies leaves capacity for one more pending sign-in. Browsers send the cookies of one path in order of creation.
func deleteOldestCookies(w http.ResponseWriter, r *http.Request) {
	cookies := slices.DeleteFunc(r.Cookies(), func(cookie *http.Cookie) bool { return !strings.HasPrefix(cookie.Name, cookiePrefix) })
	for _, cookie := range cookies[:max(0, len(cookies)+1-maxPendingSignIns)] {
		deleteCookie(w, cookie.Name)
	}
}

func deleteCookie(w http.ResponseWriter, name string) {
	http.SetCookie(w, &http.Cookie{Name: name, Path: StartPath, MaxAge: -1}) //nolint:gosec // It has no value.
}

// Finish handles the provider's redirect, and starts a session. Its error is an Error, or one of Redis or the audit log.
// It returns nextPage with any error but ErrWrongState.
func (f *Flow) Finish(w http.ResponseWriter, r *http.Request, config *users.OIDC) (nextPage string, _ error) {
	cookie := f.Authenticator.OpenCookie(r, cookiePrefix+r.URL.Query().Get("state"), StartPath, signInTimeout)
	if cookie.IsNew {
		return "", f.reportFailure(r, ErrWrongState)
	}
	deleteCookie(w, cookie.Name())
	var pending pendingSignIn
	pending.nonce, _ = cookie.Values["nonce"].(string)
	pending.verifier, _ = cookie.Values["verifier"].(string)
	pending.redirectURL, _ = cookie.Values["redirect_url"].(string)
	nextPage, _ = cookie.Values["next"].(string)

	user, err := f.authenticate(r, config, pending)
	if err != nil {
		return nextPage, f.reportFailure(r, err)
	}
	err = f.Authenticator.SignInWithOIDC(w, r, config, user)
	if errors.Is(err, admin.ErrNoRole) {
		f.Log.Warn("an OIDC sign-in failed", "error", err, "user", user.Name, "groups", user.Groups)
		return nextPage, ErrNoRole
	}
	return nextPage, err
}

func (f *Flow) authenticate(r *http.Request, config *users.OIDC, pending pendingSignIn) (admin.OIDCUser, error) {
	query := r.URL.Query()
	if query.Has("error") {
		return admin.OIDCUser{}, fmt.Errorf("%w: %.64q", ErrDenied, query.Get("error"))
	}
	provider, err := f.discover(r.Context(), config)
	if err != nil {
		return admin.OIDCUser{}, err
	}
	return provider.redeemCode(r.Context(), query.Get("code"), pending)
}

// reportFailure audits the Error that err wraps, and logs its details.
func (f *Flow) reportFailure(r *http.Request, err error) error {
	failure, _ := errors.AsType[Error](err)
	f.Audit.RecordRejection(audit.NewCaller(r, rand.Text()), string(failure))
	if failure != ErrWrongState {
		f.Log.Warn("an OIDC sign-in failed", "error", err)
	}
	return failure
}

package console

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/server/admin/sso"
	"github.com/verifyonce/verifyonce/internal/users"
)

const (
	signInPath = "/signin"

	errSessionNotStarted sso.Error = "session_not_started"
)

var homePaths = map[users.Role]string{users.Admin: "/", users.Staff: "/person", users.Finance: "/money"}

// route registers serve for pattern. It requires an admin, or a user with one of roles.
func (c *console) route(pattern string, roles []users.Role, serve handler) {
	c.mux.Handle(pattern, c.serveAnonymous(func(req *request) (err error) {
		req.Principal, err = c.Authenticator.Authenticate(req.httpRequest, !req.isBackground())
		switch {
		case err != nil:
			return c.rejectUnauthenticated(req, err)
		case req.HasAnyRole(roles):
			return serve(req)
		case req.Role == users.Scraper:
			admin.WriteForbidden(req.writer)
			return nil
		case req.httpRequest.URL.Path == "/":
			return req.redirect(homePaths[req.Role])
		}
		err = req.writeAudit("refuse", "wrong_role")
		if err != nil {
			return err
		}
		return req.renderMessage(http.StatusForbidden, req.Lang.T("Your role cannot access this page."))
	}))
}

// isBackground reports whether a page has sent the request by itself. Such a request does not extend the session.
func (req *request) isBackground() bool {
	if req.httpRequest.Method != http.MethodGet && req.httpRequest.Method != http.MethodHead {
		return req.isRefresh()
	}
	destination := cmp.Or(req.httpRequest.Header.Get("Sec-Fetch-Dest"), "document") // Browsers send it only over HTTPS and to loopback.
	return req.isRefresh() || destination != "document" || strings.HasPrefix(req.httpRequest.URL.Path, "/asynqmon/api/")
}

// rejectUnauthenticated sends a browser to the sign-in page if there is one. Any other caller gets a challenge.
func (c *console) rejectUnauthenticated(req *request, err error) error {
	if admin.IsUnauthenticated(err) && c.Authenticator.HasSignInPage() {
		if req.isRefresh() || strings.Contains(req.httpRequest.Header.Get("Accept"), "text/html") {
			return req.redirect(c.buildSignInURL(signInPath, req.getOpenPage(), ""))
		}
		if req.httpRequest.Referer() != "" { // A page's script has sent it, and a challenge would make the browser prompt for a password.
			http.Error(req.writer, req.Lang.T("The session has ended. Reload the page to sign in."), http.StatusUnauthorized)
			return nil
		}
	}
	if c.Authenticator.WriteAuthenticationError(req.writer, err) {
		return nil
	}
	return err
}

// routeSignIn registers the sign-in page, the OIDC endpoints and sign-out.
func (c *console) routeSignIn() {
	flow := &sso.Flow{Authenticator: c.Authenticator, Audit: c.Audit, Log: c.Log}
	c.mux.Handle("GET "+signInPath, c.serveAnonymous(c.showSignIn))
	c.mux.Handle("POST "+signInPath, c.serveAnonymous(c.signIn))
	c.mux.Handle("GET "+sso.StartPath, c.serveAnonymous(func(req *request) error { return c.startOIDC(req, flow) }))
	c.mux.Handle("GET "+users.OIDCCallbackPath, c.serveAnonymous(func(req *request) error { return c.finishOIDC(req, flow) }))
	c.route("POST /signout", everyone, c.signOut)
}

type signInPage struct {
	*request

	PasswordURL string // Empty if passwords are disabled.
	OIDCURL     string // Empty if there is no provider.
}

func (c *console) showSignIn(req *request) error {
	config := c.Config().Admin
	nextPage := req.queryValue("next")
	p := signInPage{request: req}
	if !config.DisablePasswords {
		p.PasswordURL = c.buildSignInURL(signInPath, nextPage, "")
	}
	if config.OIDC != nil {
		p.OIDCURL = c.buildSignInURL(sso.StartPath, nextPage, "")
	}
	var failure sso.Error
	if message := describeOIDCFailure(req.Lang, sso.Error(req.queryValue("error"))); message != "" {
		req.ErrorMessage = message
		failure = sso.Error(req.queryValue("error"))
	}
	req.setURL(c.buildSignInURL(signInPath, nextPage, failure), false)
	return req.render("signin", p)
}

func (c *console) signIn(req *request) error {
	err := c.Authenticator.SignIn(req.writer, req.httpRequest, strings.TrimSpace(req.FormValue("name")), req.FormValue("password"))
	throttled, isThrottled := errors.AsType[*admin.ThrottledError](err)
	switch {
	case err == nil:
		return req.redirect(c.resolveNextPage(req.queryValue("next")))
	case isThrottled:
		req.ErrorMessage = req.Lang.T("Too many attempts have failed. Try again in %d s.", throttled.Seconds())
	case errors.Is(err, admin.ErrWrongPassword):
		req.ErrorMessage = req.Lang.T("The name or the password is wrong.")
	case errors.Is(err, admin.ErrPasswordsDisabled):
		req.ErrorMessage = req.Lang.T("Signing in with a password is disabled.")
	case admission.Classify(err).Code == admission.Unavailable: // The outage page would lose the form and the page to return to.
		req.status = http.StatusServiceUnavailable
		req.ErrorMessage = formatError(req.Lang, err)
	default:
		return err
	}
	return c.showSignIn(req)
}

func (c *console) startOIDC(req *request, flow *sso.Flow) error {
	config := c.Config().Admin.OIDC
	nextPage := c.resolveNextPage(req.queryValue("next"))
	if config == nil {
		return req.redirect(c.buildSignInURL(signInPath, nextPage, ""))
	}
	authorizationURL, err := flow.Start(req.writer, req.httpRequest, config, nextPage)
	if err != nil {
		return c.handleOIDCError(req, nextPage, err)
	}
	return req.redirect(authorizationURL)
}

func (c *console) finishOIDC(req *request, flow *sso.Flow) error {
	config := c.Config().Admin.OIDC
	if config == nil {
		return req.redirect(signInPath)
	}
	nextPage, err := flow.Finish(req.writer, req.httpRequest, config)
	if err != nil {
		return c.handleOIDCError(req, nextPage, err)
	}
	return req.redirect(nextPage)
}

// handleOIDCError redirects to the sign-in page. The browser must leave the callback's URL, because its
// authorization code cannot be used again.
func (c *console) handleOIDCError(req *request, nextPage string, err error) error {
	failure, isFailure := errors.AsType[sso.Error](err)
	if !isFailure {
		c.Log.Warn("an OIDC sign-in failed", "error", err)
		failure = errSessionNotStarted
	}
	return req.redirect(c.buildSignInURL(signInPath, nextPage, failure))
}

// describeOIDCFailure returns an empty string for an unknown failure.
func describeOIDCFailure(lang i18n.Lang, failure sso.Error) string {
	switch failure {
	case sso.ErrProviderUnavailable:
		return lang.T("The single sign-on service is unavailable. Try again later, or tell your administrator.")
	case sso.ErrWrongState:
		return lang.T("This sign-in has expired, or was started in another browser. Sign in again.")
	case sso.ErrDenied:
		return lang.T("The single sign-on service rejected this sign-in. Try again, or tell your administrator.")
	case sso.ErrInvalidToken:
		return lang.T("The token from the single sign-on service is invalid or has expired. Try again, or tell your administrator.")
	case sso.ErrNoRole:
		return lang.T("Your account is in no group that may use this console. Ask your administrator for access.")
	case errSessionNotStarted:
		return lang.T("A session cannot be started, because Redis or the audit log is unavailable. Try again later.")
	}
	return ""
}

func (c *console) signOut(req *request) error {
	if err := c.Authenticator.SignOut(req.writer, req.httpRequest); err != nil {
		return err
	}
	// The session has ended even if the audit log is unwritable, so the line is buffered in any case.
	c.Audit.Append(req.newCaller(), audit.Event{Action: "sign out", Source: auditSource})
	_ = c.Audit.Sync()
	return req.redirect(signInPath)
}

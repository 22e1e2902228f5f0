package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
	"github.com/verifyonce/verifyonce/internal/users"
)

const (
	auditSource  = "console"
	langCookie   = "verifyonce_lang"
	maxFormBytes = 64 << 10
)

// request is the context of one HTTP request. Its exported fields are the data of frame.html.
type request struct {
	admin.Principal

	Lang          i18n.Lang
	Now           time.Time
	Notice        string
	ErrorMessage  string
	Banners       []string
	Warnings      []string // Banners for conditions that stop no verification.
	RefreshURL    string   // Of a page with the same live parts.
	IsUnavailable bool     // The page reports an outage instead of its content.

	console     *console
	writer      http.ResponseWriter
	httpRequest *http.Request
	status      int
	url         string // Empty if the URL is only the section.
}

// handler serves a request. It returns an upload.UserError to show a message, or any other error that admission.Classify knows.
type handler func(*request) error

// serveAnonymous serves a page without authentication.
func (c *console) serveAnonymous(serve handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{
			Lang:        resolveLanguage(w, r),
			Now:         time.Now(),
			RefreshURL:  "/banners",
			console:     c,
			writer:      w,
			httpRequest: r,
			status:      http.StatusOK,
		}
		if r.URL.Path != "/files" && r.URL.Path != reconcilePath { // An upload has its own limit.
			r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		}
		err := serve(req)
		if err != nil && r.Context().Err() == nil {
			_ = req.renderError(err)
		}
	})
}

func (req *request) renderError(err error) error {
	if _, isForUser := errors.AsType[upload.UserError](err); isForUser {
		return req.renderMessage(http.StatusOK, req.Lang.Error(err))
	}
	switch admission.Classify(err).Code {
	case admission.Unavailable:
		return req.renderUnavailable(err)
	case admission.Internal:
		req.console.Log.Error("a page failed", "path", req.httpRequest.Pattern, "error", err)
		return req.renderMessage(http.StatusInternalServerError, formatError(req.Lang, err))
	}
	return req.renderMessage(http.StatusServiceUnavailable, formatError(req.Lang, err))
}

// formatError translates an error by its admission code.
func formatError(lang i18n.Lang, err error) string {
	classified := admission.Classify(err)
	_, isDatabaseError := errors.AsType[*archive.Error](err) // MySQL's connection errors have the same types as those of Redis.
	switch {
	case isDatabaseError || classified.Reason == archive.ErrBacklogFull:
		return lang.T("The history database cannot be used, so this action is unavailable. Tell your administrator.")
	case classified.Code == admission.QuotaExceeded:
		return lang.T("This client has used up its quota. Try again in %s.", formatDuration(lang, classified.RetryAfter+time.Second))
	case classified.Code == admission.BacklogFull || classified.Code == admission.TooManyBatches:
		return lang.T("The service is too busy just now. Try again in a moment.")
	case errors.Is(err, audit.ErrUnwritable):
		return lang.T("The audit log cannot be written, so this action is unavailable. Tell your administrator.")
	case classified.Reason == redisdb.ErrUnreachable:
		return lang.T("Redis cannot be reached, so nothing can be verified.")
	case classified.Code == admission.Unavailable:
		return lang.T("Redis cannot be used, so nothing can be verified: %s.", error(classified.Reason))
	}
	return lang.T("An unexpected error occurred. The server's log has the details.")
}

// resolveLanguage uses the parameter lang, which it saves in a cookie, or else that cookie, or else Accept-Language.
func resolveLanguage(w http.ResponseWriter, r *http.Request) i18n.Lang {
	if chosen := r.URL.Query().Get("lang"); chosen != "" {
		const oneYearInSeconds = 365 * 24 * 60 * 60
		lang := parseLanguage(chosen)
		//nolint:gosec // The language is not confidential.
		http.SetCookie(w, &http.Cookie{
			Name: langCookie, Value: string(lang), Path: "/", MaxAge: oneYearInSeconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		})
		return lang
	}
	if cookie, err := r.Cookie(langCookie); err == nil {
		return parseLanguage(cookie.Value)
	}
	return parseLanguage(r.Header.Get("Accept-Language"))
}

// parseLanguage ignores the end of a long list, because matching each language is expensive and needs no sign-in.
func parseLanguage(preferences string) i18n.Lang {
	const maxLength = 128
	if len(preferences) > maxLength {
		preferences = preferences[:max(0, strings.LastIndexByte(preferences[:maxLength], ','))]
	}
	return i18n.MatchLanguage(preferences)
}

func (req *request) ctx() context.Context { return req.httpRequest.Context() }

// isFromScript reports whether console.js has sent the request for a user's action.
func (req *request) isFromScript() bool { return req.httpRequest.Header.Get("X-Script") != "" }

// isRefresh reports whether a page has sent the request on its timer.
func (req *request) isRefresh() bool { return req.httpRequest.Header.Get("X-Refresh") != "" }

// FormValue returns a posted value. It never reads the URL, which must not have personal data.
func (req *request) FormValue(name string) string {
	_ = req.httpRequest.ParseForm() // Unlike PostFormValue, it never puts a multipart body in a temporary file.
	return req.httpRequest.PostForm.Get(name)
}

func (req *request) queryValue(name string) string { return req.httpRequest.URL.Query().Get(name) }

// redirect gives a script only the Location, because fetch would follow a redirect and the browser would then load the page again.
func (req *request) redirect(location string) error {
	if req.isFromScript() {
		req.writer.Header().Set("Location", location)
		req.writer.WriteHeader(http.StatusNoContent)
		return nil
	}
	http.Redirect(req.writer, req.httpRequest, location, http.StatusSeeOther)
	return nil
}

func (req *request) renderMessage(status int, message string) error {
	req.status = status
	req.ErrorMessage = message
	return req.render("message", req)
}

// renderUnavailable renders a page with only a banner. The browser polls RefreshURL until the outage ends, and then opens URL.
func (req *request) renderUnavailable(err error) error {
	req.status = http.StatusServiceUnavailable
	req.IsUnavailable = true
	req.Banners = []string{formatError(req.Lang, err)}
	switch {
	case slices.Contains(req.console.downloadPatterns, req.httpRequest.Pattern):
		req.setURL(path.Dir(req.httpRequest.URL.EscapedPath()), false)
	case req.httpRequest.Method == http.MethodGet:
		req.setURL(req.httpRequest.URL.RequestURI(), true)
	default:
		req.setURL(req.console.resolveNextPage(req.getOpenPage()), false)
	}
	return req.render("message", req)
}

// setURL sets the page's URL. A live page also refreshes itself from there.
func (req *request) setURL(pageURL string, isLive bool) {
	req.url = pageURL
	if isLive {
		req.RefreshURL = pageURL
	}
}

// IsAdmin reports whether the principal has the admin role.
func (req *request) IsAdmin() bool { return req.Role == users.Admin }

// canSeeClient reports whether the principal may see a client's verifications and files.
func (req *request) canSeeClient(client string) bool {
	return req.Role != users.Staff || req.Client == client
}

func (req *request) newCaller() audit.Caller {
	caller := audit.NewCaller(req.httpRequest, rand.Text())
	caller.User = req.Name
	caller.Client = req.Client
	return caller
}

func (req *request) newOperator() revocation.Operator {
	return revocation.Operator{Caller: req.newCaller(), Source: auditSource}
}

// writeAudit writes the audit line of an action that is about to start.
func (req *request) writeAudit(action, source string) error {
	return req.console.Audit.Write(req.newCaller(), audit.Event{Action: action, Source: source})
}

// URL returns a URL that shows this page again. It has nothing that was typed into a form, which may be personal data.
func (req *request) URL() string { return strings.TrimSuffix(cmp.Or(req.url, "/"+req.Section()), "?") }

// BuildLanguageURL returns the URL of this page in a language.
func (req *request) BuildLanguageURL(lang string) string {
	pageURL, err := url.Parse(req.URL())
	if err != nil {
		pageURL = &url.URL{Path: "/"}
	}
	query := pageURL.Query()
	query.Set("lang", lang)
	pageURL.RawQuery = query.Encode()
	return pageURL.RequestURI()
}

// Section is the first part of the path.
func (req *request) Section() string { return strings.Split(req.httpRequest.URL.Path+"/", "/")[1] }

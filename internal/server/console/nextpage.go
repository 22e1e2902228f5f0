package console

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/server/admin/sso"
)

// maxNextPageLength is in bytes. The URL must fit in the cookie of an OIDC sign-in.
const maxNextPageLength = 1024

// nonPageSections have routes, but nothing for a user to return to.
var nonPageSections = []string{"signin", "banners", "assets"}

// getOpenPage returns the URL of the page that the user has opened or is looking at. It has not been validated.
func (req *request) getOpenPage() string {
	if req.httpRequest.Method == http.MethodGet && req.httpRequest.URL.Path != "/banners" {
		return req.httpRequest.URL.RequestURI()
	}
	referrer, err := url.Parse(req.httpRequest.Referer())
	if err != nil || referrer.Host != req.httpRequest.Host {
		return "/" + req.Section()
	}
	return referrer.RequestURI()
}

// resolveNextPage returns where to go after a sign-in, which is always one of our pages: target, or else its section, or else "/".
func (c *console) resolveNextPage(target string) string {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Scheme != "" || parsed.Host != "" || !strings.HasPrefix(parsed.Path, "/") {
		return "/"
	}
	section := strings.Split(parsed.Path, "/")[1]
	cleaned := path.Clean(parsed.Path)
	isCanonical := parsed.Path == cleaned || (parsed.Path == cleaned+"/" && cleaned != "/")
	if !isCanonical || slices.Contains(nonPageSections, section) {
		return "/"
	}
	query := parsed.Query()
	query.Del("lang") // It is in a cookie by now, and the user may change it while signing in.
	for _, candidate := range []*url.URL{{Path: parsed.Path, RawQuery: query.Encode()}, {Path: "/" + section}} {
		_, pattern := c.mux.Handler(&http.Request{Method: http.MethodGet, URL: candidate})
		if pattern != "/" && pattern != "" && len(candidate.RequestURI()) <= maxNextPageLength { // The pattern "/" matches unknown paths.
			return candidate.RequestURI()
		}
	}
	return "/"
}

// buildSignInURL adds the page to return to, and a failure if there is one, to the path of a sign-in endpoint.
func (c *console) buildSignInURL(endpoint, nextPage string, failure sso.Error) string {
	query := url.Values{}
	if resolved := c.resolveNextPage(nextPage); resolved != "/" {
		query.Set("next", resolved)
	}
	if failure != "" {
		query.Set("error", string(failure))
	}
	return (&url.URL{Path: endpoint, RawQuery: query.Encode()}).RequestURI()
}

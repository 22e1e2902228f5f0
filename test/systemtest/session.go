package systemtest

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// UserPassword is the password of every user in FormatUsers.
const UserPassword = "a user's 密码"

// FormatUsers returns the users key for Setup.Admin. "ops" and "<i>loans</i>" are staff of the two clients, "books" has the role finance,
// and "boss" is an admin.
func FormatUsers() string {
	hash, _ := bcrypt.GenerateFromPassword([]byte(UserPassword), bcrypt.MinCost)
	return fmt.Sprintf(`users: [{name: ops, password_hash: %[1]q, role: staff, client: orders},
  {name: "<i>loans</i>", password_hash: %[1]q, role: staff, client: "<b>lending</b>"},
    {name: books, password_hash: %[1]q, role: finance}, {name: boss, password_hash: %[1]q, role: admin}]`, hash)
}

// Session is an HTTP client with a cookie jar, like a browser without JavaScript.
type Session struct {
	Base string // The URL of an admin listener. The cookies are sent to every listener.

	t    testing.TB
	http *http.Client
}

// NewSession returns a session that has not signed in.
func (w *Worker) NewSession() *Session {
	jar, _ := cookiejar.New(nil)
	return &Session{w.AdminURL, w.t, &http.Client{Jar: jar}}
}

// SignIn returns a session of the user name, which must be in FormatUsers.
func (w *Worker) SignIn(name string) *Session {
	w.t.Helper()
	s := w.NewSession()
	require.NotEqual(w.t, "/signin", s.Post("/signin", "name", name, "password", UserPassword).Path)
	return s
}

// Send sends a request and follows redirects. headers has alternating names and values.
func (s *Session) Send(method, path, body string, headers ...string) Reply {
	s.t.Helper()
	return fetchWith(s.t.Context(), s.t, s.http, method, s.Base+path, body, append([]string{"Accept", "text/html"}, headers...)...)
}

// Get opens a page.
func (s *Session) Get(path string, headers ...string) Reply {
	s.t.Helper()
	return s.Send(http.MethodGet, path, "", headers...)
}

// Post submits a form. fields has alternating names and values.
func (s *Session) Post(path string, fields ...string) Reply {
	s.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return s.Send(http.MethodPost, path, form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

// Upload sends a file to be verified.
func (s *Session) Upload(name string, content []byte) Reply {
	s.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile("file", name) // A buffer cannot fail.
	_, _ = part.Write(content)
	_ = form.Close()
	return s.Send(http.MethodPost, "/files", body.String(), "Content-Type", form.FormDataContentType())
}

var readingIDPattern = regexp.MustCompile(`name="reading" value="(\w+)"`)

// StartJob confirms the uploaded file that the page draft shows.
func (s *Session) StartJob(draft Reply) {
	s.t.Helper()
	require.Regexp(s.t, readingIDPattern, draft.Body)
	require.Equal(s.t, draft.Path, s.Post(draft.Path+"/start", "reading", readingIDPattern.FindStringSubmatch(draft.Body)[1]).Path)
}

// AwaitResults waits for the file job of draft to end, and downloads its results.
func (s *Session) AwaitResults(draft Reply, headers ...string) Reply {
	s.t.Helper()
	redistest.WaitUntil(s.t, "the job has ended", func() bool { return strings.Contains(s.Get(draft.Path).Body, `id="download"`) })
	return s.Get(draft.Path+"/results", headers...)
}

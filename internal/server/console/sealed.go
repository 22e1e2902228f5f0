package console

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"time"
)

// draftTTL is how long after a session has ended its form can be restored.
const draftTTL = time.Hour

// sealToken encrypts text for a browser to keep. Only unsealToken with the same scope can read it.
func (c *console) sealToken(text, scope string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(c.Store.Keyring().Current().Seal(text, "console "+scope)))
}

func (c *console) unsealToken(token, scope string) (text string, isValid bool) {
	ciphertext, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		text, _, err = c.Store.Keyring().Unseal(string(ciphertext), "console "+scope)
	}
	return text, err == nil
}

// sealDraft encrypts the values of a form whose session has ended, so it needs no session.
// The browser keeps only the ciphertext while the user signs in, because it may write sessionStorage to disk.
func (c *console) sealDraft(req *request) error {
	token := c.sealToken(formatDraft(req.FormValue("values"), req.Now), "draft "+req.FormValue("user"))
	return req.writeText(token)
}

// unsealDraft responds with no content if the draft has expired or is another user's.
func (c *console) unsealDraft(req *request) error {
	draft, _ := c.unsealToken(req.FormValue("token"), "draft "+req.Name)
	values, isFresh := parseDraft(draft, req.Now)
	if !isFresh {
		req.writer.WriteHeader(http.StatusNoContent)
		return nil
	}
	return req.writeText(values)
}

func formatDraft(values string, now time.Time) string {
	return now.Add(draftTTL).Format(time.RFC3339) + " " + values
}

func parseDraft(draft string, now time.Time) (values string, isFresh bool) {
	timestamp, values, _ := strings.Cut(draft, " ")
	expiresAt, err := time.Parse(time.RFC3339, timestamp)
	return values, err == nil && now.Before(expiresAt)
}

func (req *request) writeText(text string) error {
	req.writer.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(req.writer, text) // It fails only if the browser has disconnected.
	return nil
}

package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

// Line is an audit line that names an identity.
type Line struct {
	Time time.Time

	Action, Who, User, Address, ForwardedFor, Check, Source, Reference, Purpose, Verification string
}

// Trace is a search of logs for some phone or ID numbers.
type Trace struct {
	Found []Line // Oldest first.

	HasAuditLines bool // If false, the logs are from another program or in an unknown format.

	SearchedCount    int // Lines that have an identity's tags under a known secret.
	OtherSecretCount int // Lines that could not be searched, because their tags are under an unknown secret.

	tags []string
}

// NewTrace returns a search for the phone number and the ID number in numbers. Either may be empty.
func NewTrace(ring *keyring.Keyring, numbers identity.Identity) *Trace {
	t := &Trace{}
	for _, number := range []string{numbers.Phone, numbers.IDNumber} {
		if number == "" {
			continue
		}
		for _, keys := range ring.All() {
			t.tags = append(t.tags, keys.AuditTag(number))
		}
	}
	return t
}

// Read searches one log. Its lines may have a prefix, or be wrapped in the JSON of Docker or journald.
func (t *Trace) Read(ctx context.Context, log io.Reader) error {
	const maxLineBytes = 64 << 20
	lines := bufio.NewScanner(log)
	lines.Buffer(make([]byte, 1<<20), maxLineBytes)
	for lines.Scan() && ctx.Err() == nil {
		if !t.HasAuditLines || bytes.Contains(lines.Bytes(), []byte("_tag")) {
			t.searchLine(lines.Text())
		}
	}
	slices.SortStableFunc(t.Found, func(a, b Line) int { return a.Time.Compare(b.Time) })
	return cmp.Or(lines.Err(), ctx.Err())
}

func (t *Trace) searchLine(text string) {
	text = unwrapLine(text)
	t.HasAuditLines = t.HasAuditLines || gjson.Get(text, "msg").Str == logMessage
	phoneTag := gjson.Get(text, phoneTagKey).Str
	idTag := gjson.Get(text, idTagKey).Str
	anyTag := cmp.Or(phoneTag, idTag)
	if anyTag == "" {
		return
	}
	if !t.isUnderKnownSecret(anyTag) {
		t.OtherSecretCount++
		return
	}
	t.SearchedCount++
	if slices.Contains(t.tags, phoneTag) || slices.Contains(t.tags, idTag) {
		t.Found = append(t.Found, parseLine(text))
	}
}

// isUnderKnownSecret compares the prefix of tag, which identifies the secret.
func (t *Trace) isUnderKnownSecret(tag string) bool {
	return slices.ContainsFunc(t.tags, func(known string) bool { return strings.HasPrefix(tag, known[:keyring.AuditTagPrefixLength]) })
}

// unwrapLine removes a text prefix, and the JSON object in which Docker or journald has wrapped the line.
func unwrapLine(text string) string {
	text = text[max(0, strings.IndexByte(text, '{')):]
	if strings.Contains(text, `"msg":"`+logMessage+`"`) {
		return text
	}
	return cmp.Or(gjson.Get(text, "log").Str, gjson.Get(text, "MESSAGE").Str, text)
}

func parseLine(text string) Line {
	getString := func(key string) string { return gjson.Get(text, key).Str }
	return Line{
		Time:         gjson.Get(text, "time").Time(),
		Action:       getString("action"),
		Who:          getString("who"),
		User:         getString("user"),
		Address:      getString("address"),
		ForwardedFor: getString("forwarded_for"),
		Check:        getString("check"),
		Source:       getString("source"),
		Reference:    getString("reference"),
		Purpose:      getString("purpose"),
		Verification: getString("verification"),
	}
}

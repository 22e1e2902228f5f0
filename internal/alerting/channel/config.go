// Package channel sends one message to a chat robot or a plain webhook.
//
// A channel's URL is a credential. No error of this package contains it, or any text of a response, which could repeat it.
package channel

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// Protocol is the value of a channel's key "kind".
type Protocol string

// The protocols.
const (
	DingTalk Protocol = "dingtalk"
	Feishu   Protocol = "feishu"
	WeCom    Protocol = "wecom"
	Webhook  Protocol = "webhook"
)

const maxLabelLength = 40

// Config is one item of the config's notifications.
type Config struct {
	Protocol     Protocol   `yaml:"kind"`
	URL          string     `yaml:"url"`
	Secret       string     `yaml:"secret"`
	Language     i18n.Lang  `yaml:"language"`
	Label        string     `yaml:"label"` // Names the deployment in each message.
	DailySummary *TimeOfDay `yaml:"daily_summary"`
	AllowHTTP    bool       `yaml:"allow_http"`
}

// ID identifies the channel in Redis without revealing its URL.
func (c Config) ID() string {
	digest := sha256.Sum256([]byte(c.URL))
	return hex.EncodeToString(digest[:8])
}

// Lang returns the language of the messages. The default is Chinese for a robot, and English for a webhook.
func (c Config) Lang() i18n.Lang {
	if c.Protocol == Webhook {
		return cmp.Or(c.Language, i18n.English)
	}
	return cmp.Or(c.Language, i18n.Chinese)
}

// Validate returns the first error, which never quotes a value.
func (c Config) Validate() error {
	target, err := url.Parse(c.URL)
	switch {
	case c.Protocol != Webhook && robots[c.Protocol].encode == nil:
		return errors.New("kind must be dingtalk, feishu, wecom or webhook")
	case err != nil || target.Hostname() == "" || (target.Scheme != "https" && target.Scheme != "http"):
		return errors.New("url must be the whole address of the robot or receiver, starting with https://")
	case target.Scheme == "http" && !c.AllowHTTP && !vendorclient.IsLoopback(target.Hostname()):
		return errors.New("url would be sent unencrypted: use https, or set allow_http to true")
	case !slices.Contains(i18n.Langs[:], c.Lang()):
		return errors.New("language must be zh or en")
	case utf8.RuneCountInString(c.Label) > maxLabelLength || strings.ContainsFunc(c.Label, unicode.IsControl):
		return errors.New("label must have at most 40 printable characters")
	case c.Protocol == Webhook && c.Secret != "":
		_, err = newWebhookSigner(c.Secret)
	}
	return err
}

// TimeOfDay is an hour and a minute on the config's calendar.
type TimeOfDay struct{ minuteOfDay int }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *TimeOfDay) UnmarshalText(text []byte) error {
	parsed, err := time.Parse("15:04", string(text))
	if err != nil {
		return errors.New(`must be a time of day such as "09:00"`)
	}
	t.minuteOfDay = parsed.Hour()*60 + parsed.Minute()
	return nil
}

// HasPassed reports whether localTime is at or after t on its own day.
func (t TimeOfDay) HasPassed(localTime time.Time) bool {
	return localTime.Hour()*60+localTime.Minute() >= t.minuteOfDay
}

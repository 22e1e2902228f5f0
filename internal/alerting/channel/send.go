package channel

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/verifyonce/verifyonce/internal/retryafter"
)

const (
	// Timeout bounds Send.
	Timeout = 10 * time.Second

	// MaxTextSize is the limit of MeasureText for one message. WeCom's is the lowest, at 2048 bytes.
	MaxTextSize = 2000

	maxResponseBytes = 64 << 10
)

// MeasureText returns the greatest number of bytes that text takes in any protocol.
func MeasureText(text string) int { return len(tagNeutralizer.Replace(text)) }

// Message is the body that a webhook receives. A robot receives only its Text.
type Message struct {
	ID     string  `json:"id"` // The same for each attempt with the same events.
	Text   string  `json:"text"`
	Events []Event `json:"events"`
}

// Event is one paragraph of a message, in a form that programs can read.
type Event struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Condition string    `json:"condition,omitempty"`
	Severity  string    `json:"severity,omitempty"`
	Subject   string    `json:"subject,omitempty"`
	Check     string    `json:"check,omitempty"`
	Text      string    `json:"text"`
}

// ThrottledError means that the receiver's rate limit has rejected a message.
type ThrottledError struct{ RetryAfter time.Duration }

func (*ThrottledError) Error() string { return "the receiver's rate limit rejected the message" }

var httpClient = &http.Client{
	// Messages are rare. Without idle connections, net/http also has no unsolicited response to log.
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: maxResponseBytes},
	Timeout:       Timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Send makes one attempt to deliver message.
func (c Config) Send(ctx context.Context, message Message) error {
	request, err := c.newRequest(ctx, message, time.Now())
	if err != nil {
		return errors.New("the request could not be built: check url and secret")
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return describeNetworkError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	received := reply{status: response.StatusCode, retryAfter: retryafter.Parse(response.Header), body: body}
	if c.Protocol == Webhook {
		return received.checkStatus()
	}
	if err != nil {
		return describeNetworkError(err)
	}
	return robots[c.Protocol].checkReply(received)
}

func (c Config) newRequest(ctx context.Context, message Message, now time.Time) (*http.Request, error) {
	target, err := url.Parse(c.URL)
	if err != nil {
		return nil, err
	}
	var body []byte
	if c.Protocol == Webhook {
		body, err = json.Marshal(message)
	} else {
		body, err = robots[c.Protocol].encode(target, c.Secret, message.Text, now)
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	if c.Protocol == Webhook && c.Secret != "" {
		err = signWebhook(request.Header, c.Secret, message.ID, now, body)
	}
	return request, err
}

// newWebhookSigner takes a secret that starts with whsec_ as base64, and any other as the key itself.
func newWebhookSigner(secret string) (*standardwebhooks.Webhook, error) {
	if !strings.HasPrefix(secret, "whsec_") {
		return standardwebhooks.NewWebhookRaw([]byte(secret))
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("secret starts with whsec_, so the rest must be base64")
	}
	return signer, nil
}

func signWebhook(header http.Header, secret, messageID string, now time.Time, body []byte) error {
	signer, err := newWebhookSigner(secret)
	if err != nil {
		return err
	}
	signature, err := signer.Sign(messageID, now, body)
	header.Set(standardwebhooks.HeaderWebhookID, messageID)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return err
}

type reply struct {
	status     int
	retryAfter time.Duration
	body       []byte
}

func (r reply) isThrottled() bool { return r.status == http.StatusTooManyRequests }

func (r reply) checkStatus() error {
	if r.isThrottled() {
		return &ThrottledError{RetryAfter: r.retryAfter}
	}
	if r.status/100 != 2 {
		return fmt.Errorf("the receiver responded with HTTP %d", r.status)
	}
	return nil
}

// describeNetworkError does not wrap err, whose text has the URL.
func describeNetworkError(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host was not found")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the host's certificate is not trusted")
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errors.New("the connection was refused")
	}
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return fmt.Errorf("there was no response within %s", Timeout)
	}
	return errors.New("the connection failed")
}

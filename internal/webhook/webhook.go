// Package webhook notifies a client that a verification has finished, as Standard Webhooks specifies.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/retryafter"
)

const (
	deliveryTimeout = 15 * time.Second
	maxHeaderBytes  = 64 << 10
)

// Endpoint is one client's receiver.
type Endpoint struct {
	url     string
	signers []*standardwebhooks.Webhook
	http    *http.Client
}

// NewEndpoint takes secrets that consist of whsec_ and base64. Each delivery has one signature for each secret that is not empty.
func NewEndpoint(url string, secrets ...string) (*Endpoint, error) {
	var signers []*standardwebhooks.Webhook
	for _, secret := range slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" }) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, fmt.Errorf("webhook secret: %w", err)
		}
		signers = append(signers, signer)
	}
	httpClient := &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: 3 * time.Second, MaxResponseHeaderBytes: maxHeaderBytes,
		},
		Timeout:       deliveryTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Endpoint{url: url, signers: signers, http: httpClient}, nil
}

// URL returns the receiver's URL. It may contain a token, so it must not be logged.
func (e *Endpoint) URL() string { return e.url }

// Event is the body of a webhook.
type Event struct {
	id string // The same for every attempt.

	Type      string              `json:"type"`
	Timestamp time.Time           `json:"timestamp"`
	Data      client.Verification `json:"data"`
}

// NewFinishedEvent returns the event for a verification that has completed or failed.
func NewFinishedEvent(verification client.Verification) Event {
	eventType := "verification." + string(verification.Status)
	return Event{id: "msg_" + verification.ID, Type: eventType, Timestamp: verification.FinishedAt, Data: verification}
}

// NewInvalidatedEvent returns the event for a verdict that has been revoked. Its id differs from that of the
// finished event, which a receiver would otherwise discard as a duplicate.
func NewInvalidatedEvent(verification client.Verification) Event {
	id := "msg_" + verification.ID + "_invalidated"
	return Event{id: id, Type: "verification.invalidated", Timestamp: verification.InvalidatedAt, Data: verification}
}

// StatusError is a response other than a 2xx.
type StatusError struct {
	Status     int
	RetryAfter time.Duration
}

func (e *StatusError) Error() string { return "the receiver responded with " + strconv.Itoa(e.Status) }

// Deliver makes one attempt. Only a 2xx response is a success.
func (e *Endpoint) Deliver(ctx context.Context, event Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	now := time.Now()
	signatures := make([]string, len(e.signers))
	for index, signer := range e.signers {
		signatures[index], err = signer.Sign(event.id, now, body)
		if err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, event.id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))

	response, err := e.http.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err // Omit the URL, which may contain a token, because asynqmon displays task errors.
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // Drain the body, so that the connection can be reused.
	if response.StatusCode/100 != 2 {
		return &StatusError{Status: response.StatusCode, RetryAfter: retryafter.Parse(response.Header)}
	}
	return nil
}

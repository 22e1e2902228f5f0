package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// send POSTs body, or GETs if it is nil. It retries network errors and temporary problems with back-off, for up to c.RetryFor.
func send[T any](ctx context.Context, c *Client, path string, body any, wait time.Duration) (result T, _ error) {
	requestCtx := ctx
	if path == "/batch" && c.Linger > 0 && ctx.Err() == nil {
		lingerCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		stopAfterFunc := context.AfterFunc(ctx, func() { time.AfterFunc(c.Linger, cancel) })
		defer stopAfterFunc()
		requestCtx = lingerCtx
	}
	request, payload, err := c.newRequest(requestCtx, path, body, wait)
	if err != nil {
		return result, err
	}

	var deadline time.Time
	backOff := backoff.ExponentialBackOff{
		InitialInterval: 75 * time.Millisecond, Multiplier: 2, MaxInterval: 1500 * time.Millisecond, RandomizationFactor: 1.0 / 3,
	}
	for {
		reply, err := c.roundTrip(request, payload)
		if err == nil {
			if json.Unmarshal(reply, &result) != nil {
				return result, errUnexpectedResponse
			}
			return result, nil
		}

		delay := backOff.NextBackOff()
		if problem, ok := errors.AsType[*Problem](err); ok {
			if !problem.isTemporary() || (c.returnsQuotaErrors && problem.isOverQuota()) {
				return result, err
			}
			delay += problem.RetryAfter
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.RetryFor)
		}
		if time.Now().Add(delay).After(deadline) {
			return result, err
		}
		if !sleep(ctx, delay) {
			return result, errors.Join(ctx.Err(), err)
		}
	}
}

func (p *Problem) isOverQuota() bool { return p.Code == "quota_exceeded" }

func (p *Problem) isTemporary() bool {
	return (p.Status == http.StatusTooManyRequests && p.Estimate == nil) || p.Status >= http.StatusInternalServerError
}

func (c *Client) newRequest(ctx context.Context, path string, body any, wait time.Duration) (_ *http.Request, payload []byte, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
		payload, err = json.Marshal(body)
		if err != nil {
			return nil, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.verificationsURL+path, nil)
	if err != nil || (request.URL.Scheme != "http" && request.URL.Scheme != "https") {
		return nil, nil, errors.New("the API's URL must look like http://127.0.0.1:8080")
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	if wait > 0 {
		request.Header.Set("Prefer", fmt.Sprintf("wait=%.0f", wait.Seconds()))
	}
	return request, payload, nil
}

func (c *Client) roundTrip(template *http.Request, payload []byte) ([]byte, error) {
	request := *template
	if payload != nil {
		request.Body = io.NopCloser(bytes.NewReader(payload))
		request.ContentLength = int64(len(payload))
	}
	response, err := c.HTTP.Do(&request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK || response.StatusCode == http.StatusAccepted {
		return reply, err
	}

	// These defaults remain if the body is not JSON, such as a proxy's error page.
	problem := &Problem{Title: http.StatusText(response.StatusCode), Detail: "no details were given"}
	_ = json.Unmarshal(reply, problem)
	problem.Status = response.StatusCode
	problem.RetryAfter = parseRetryAfter(response.Header)
	return nil, problem
}

package client_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
)

// newScriptedClient returns a client whose server responds with each "STATUS BODY" of replies in turn, and repeats the last.
// For an empty reply, the server closes the connection.
func newScriptedClient(t *testing.T, replies ...string) (_ *client.Client, requestCount *atomic.Int32) {
	t.Helper()
	requestCount = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status, body, _ := strings.Cut(replies[min(int(requestCount.Add(1)), len(replies))-1], " ")
		code, err := strconv.Atoi(status)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return client.New(server.URL+"/", "key"), requestCount
}

func TestVerify_RetriesTransientErrorsAndKeepsTheSource(t *testing.T) {
	t.Parallel()
	api, _ := newScriptedClient(t, "", "502 <html>", `202 {"id":"a","status":"queued","source":"new"}`, "503 {}",
		`200 {"items":[{"id":"a","status":"completed","verdict":"mismatch"}]}`)
	verification, err := api.Verify(t.Context(), client.Request{})
	require.NoError(t, err)
	expected := client.Verification{ID: "a", Status: client.Completed, Verdict: client.Mismatch, Source: client.SourceNew}
	require.Equal(t, expected, verification)
}

func TestClient_ErrorsAreTypedAndRejectionsAreNotRetried(t *testing.T) {
	t.Parallel()
	api, requestCount := newScriptedClient(t,
		`401 {"code":"unauthorized"}`, `200 {"id":"a","status":"failed","error":{"code":"in_doubt"}}`, "200 <html>", "307 ")
	var (
		problem *client.Problem
		failure *client.Failure
	)
	_, err := api.Verify(t.Context(), client.Request{})
	require.ErrorAs(t, err, &problem)
	require.Equal(t, "unauthorized", problem.Code)
	_, err = api.Verify(t.Context(), client.Request{})
	require.ErrorAs(t, err, &failure)
	require.Equal(t, "in_doubt", failure.Code)
	_, err = api.Get(t.Context(), "a")
	require.ErrorContains(t, err, "check the URL")
	_, err = api.Get(t.Context(), "a")
	require.ErrorAs(t, err, &problem)
	require.EqualValues(t, 4, requestCount.Load())
}

func TestClient_JSONFromAnotherServiceIsAnError(t *testing.T) {
	t.Parallel()
	for _, reply := range []string{`200 {"code":404,"msg":"no route"}`, `200 {"status":"ok"}`} {
		api, _ := newScriptedClient(t, reply)
		_, err := api.Verify(t.Context(), client.Request{})
		require.ErrorContains(t, err, "check the URL")
		_, err = api.Submit(t.Context(), client.Request{})
		require.ErrorContains(t, err, "check the URL")
		_, err = api.Get(t.Context(), "a")
		require.ErrorContains(t, err, "check the URL")
	}
}

func TestSubmit_RetriesEndWithTheContextOrRetryFor(t *testing.T) {
	t.Parallel()
	api, requestCount := newScriptedClient(t, "503 {}")
	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := api.Submit(cancelledCtx, client.Request{})
	require.ErrorIs(t, err, context.Canceled)

	api.RetryFor = 0
	_, err = api.Submit(t.Context(), client.Request{})
	require.ErrorContains(t, err, "503")
	require.EqualValues(t, 1, requestCount.Load())
}

package systemtest

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Reply is an HTTP response whose body has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Path   string // The path of the last request, after any redirects.
}

// Fetch sends a request and reads its response. headers has alternating names and values.
func Fetch(ctx context.Context, t testing.TB, method, url, body string, headers ...string) Reply {
	t.Helper()
	return fetchWith(ctx, t, http.DefaultClient, method, url, body, headers...)
}

func fetchWith(ctx context.Context, t testing.TB, httpClient *http.Client, method, url, body string, headers ...string) Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := httpClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return Reply{response.StatusCode, response.Header, string(text), response.Request.URL.Path}
}

// Call sends a request to the API as "orders".
func (a *API) Call(method, path, body string, headers ...string) Reply {
	a.t.Helper()
	return Fetch(a.t.Context(), a.t, method, a.URL+path, body, append([]string{"Authorization", "Bearer " + OrdersKey}, headers...)...)
}

// CallAdmin sends a request to the admin listener, with the admin password.
func (w *Worker) CallAdmin(method, path string, headers ...string) Reply {
	w.t.Helper()
	return Fetch(w.t.Context(), w.t, method, strings.Replace(w.AdminURL, "//", "//admin:"+AdminPassword+"@", 1)+path, "", headers...)
}

// ReadMetric returns the value of series, which is written as in /metrics, or -1 if the series is absent.
func (w *Worker) ReadMetric(series string) float64 {
	w.t.Helper()
	_, rest, found := strings.Cut(w.CallAdmin(http.MethodGet, "/metrics").Body, "\n"+series+" ")
	if !found {
		return -1
	}
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// startPartialRequest sends a POST's headers and waits until the handler reads the body, of which it then sends only a prefix.
func startPartialRequest(t *testing.T, url, headers string, contentLength int, bodyPrefix string) {
	t.Helper()
	host, path, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(redistest.Timeout)))
	fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: %s\r\n%s", path, host, headers)
	fmt.Fprintf(conn, "Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", contentLength)
	statusLine, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, statusLine, "100 Continue")
	_, err = io.WriteString(conn, bodyPrefix)
	require.NoError(t, err)
}

func TestUpload_StalledUploadsDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	api := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 0).APIs[0]
	request, err := http.NewRequestWithContext(t.Context(), "POST", api.AdminURL, nil)
	require.NoError(t, err)
	request.SetBasicAuth("admin", systemtest.AdminPassword)
	headers := "Authorization: " + request.Header.Get("Authorization") + "\r\nContent-Type: multipart/form-data; boundary=b\r\n"
	const partHeader = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.csv\"\r\n\r\n"
	for range 4 {
		startPartialRequest(t, api.AdminURL+"/files", headers, 20<<20, partHeader+"name,")
	}
	reply := api.SignIn("ops").Upload("list.csv", []byte("name,phone,id_number\n"))
	require.Equal(t, http.StatusOK, reply.Status)
	require.Regexp(t, `^/files/\w+$`, reply.Path)
}

func TestDropIn_AllocatesLittleBeforeAuthentication(t *testing.T) {
	t.Parallel()
	api := systemtest.Start(t, systemtest.Setup{}, 1, 0).APIs[0]
	repeatedNames := "x-acs-action;x-acs-date" + strings.Repeat(";a", 300)
	longNames := `{"` + strings.Repeat("a", 8000) + `":[""` + strings.Repeat(`,""`, 2600) + `]}`
	const tencentPrefix = "TC3-HMAC-SHA256 Credential=orders/2027-01-01/faceid/tc3_request, SignedHeaders="
	for name, input := range map[string]struct{ header, authorization, body, expectedCode string }{
		"TC3":  {"X-Tc-Action", tencentPrefix + repeatedNames + ", Signature=0", "{}", "SignatureFailure"},
		"ACS3": {"X-Acs-Action", "ACS3-HMAC-SHA256 Credential=orders,SignedHeaders=" + repeatedNames + ",Signature=0", "", "DoesNotMatch"},
		"JSON": {"X-Tc-Action", tencentPrefix + "host, Signature=0", longNames, "SignatureFailure"},
	} {
		const allocatedBytes = "go_memstats_alloc_bytes_total"
		before := api.ReadMetric(allocatedBytes)
		for range 10 {
			reply := systemtest.Fetch(t.Context(), t, "POST", api.URL+"/", input.body,
				input.header, "PhoneVerification", "Authorization", input.authorization, "A", strings.Repeat("a", 4000))
			require.Contains(t, reply.Body, input.expectedCode, name)
		}
		assert.Less(t, api.ReadMetric(allocatedBytes)-before, float64(50<<20), name)
	}
}

// startLookup sends a long-polled lookup, and sends its response's header to replies.
func startLookup(api *systemtest.API, key, body string, replies chan<- http.Header) {
	request, _ := http.NewRequest("POST", api.URL+submitPath+"/lookup", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Prefer", "wait=60")
	go func() {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			replies <- nil
			return
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		replies <- response.Header
	}()
}

func requireNotWaited(t *testing.T, header http.Header) {
	t.Helper()
	require.Empty(t, header.Get("Preference-Applied"))
	require.Equal(t, "1", header.Get("Retry-After"))
}

func waitUntilLongPollCount(t *testing.T, api *systemtest.API, expected int) {
	t.Helper()
	redistest.WaitUntil(t, fmt.Sprint(expected, " long polls wait"), func() bool {
		return api.ReadMetric("verifyonce_held_polls") == float64(expected)
	})
}

func TestLongPolls_IDsAreLimitedAndSingleRequestsStillWait(t *testing.T) {
	t.Parallel()
	api := systemtest.Start(t, systemtest.Setup{}, 1, 0).APIs[0]
	id := api.SubmitAll(systemtest.NewRequests(0, 1))[0].ID
	// Malformed ids count as well, and need no reads.
	body := toJSON(map[string][]string{"ids": append(slices.Repeat([]string{"malformed"}, client.MaxBatch-1), id)})
	replies := make(chan http.Header, 60)
	for range 51 {
		startLookup(api, systemtest.OrdersKey, body, replies)
	}
	requireNotWaited(t, <-replies)
	waitUntilLongPollCount(t, api, 50)

	batch := api.Call("POST", submitPath+"/batch", toJSON(map[string][]client.Request{"items": systemtest.NewRequests(0, 2)}),
		"Prefer", "wait=60")
	require.Equal(t, http.StatusAccepted, batch.Status)
	requireNotWaited(t, batch.Header)
	require.Equal(t, "wait=1", api.Call("GET", submitPath+"/"+id, "", "Prefer", "wait=1").Header.Get("Preference-Applied"))

	api.AsLending().SubmitAll(systemtest.NewRequests(0, 1))
	other := api.Call("POST", submitPath+"/lookup", body, "Prefer", "wait=1", "Authorization", "Bearer "+systemtest.LendingKey)
	require.Equal(t, "wait=1", other.Header.Get("Preference-Applied"))
	requireNotWaited(t, <-replies)
	waitUntilLongPollCount(t, api, 49)
}

func TestLongPolls_OneClientCannotUseAnotherClientsShare(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {held_polls: 4}"}, 1, 0)
	api := s.APIs[0]
	id := api.AsLending().SubmitAll(systemtest.NewRequests(0, 1))[0].ID
	replies := make(chan http.Header, 4)
	for range 4 {
		startLookup(api, systemtest.LendingKey, `{"ids": ["`+id+`"]}`, replies)
	}
	waitUntilLongPollCount(t, api, 4)

	result := make(chan string, 1)
	go func() {
		result <- api.SDK().CallTencent("PhoneVerification", systemtest.NewTencentFields(systemtest.NewRequest(0)))
	}()
	select {
	case header := <-replies:
		requireNotWaited(t, header)
	case code := <-result:
		require.Fail(t, "the drop-in request did not wait", code)
	}
	s.StartWorker()
	require.Equal(t, "0 移动", <-result)
	require.Len(t, s.Vendor.BilledCalls(), 1)
}

func TestLookup_StalledBodiesBlockNoOtherClientAndNoSingleRequest(t *testing.T) {
	t.Parallel()
	api := systemtest.Start(t, systemtest.Setup{}, 1, 0).APIs[0]
	for range 8 {
		startPartialRequest(t, api.URL+submitPath+"/lookup", "Authorization: Bearer "+systemtest.OrdersKey+"\r\n", 40_000, `{"ids": [`)
	}
	results, err := api.AsLending().SubmitBatch(t.Context(), systemtest.NewRequests(0, 50))
	require.NoError(t, err)
	require.Len(t, results, 50)
	id := api.SubmitAll(systemtest.NewRequests(0, 1))[0].ID
	require.Equal(t, http.StatusOK, api.Call("POST", submitPath+"/lookup", `{"ids": ["`+id+`"]}`).Status)
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestVendor_BytesAfterItsResponseAreNotLogged(t *testing.T) {
	t.Parallel()
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		echo, _ := io.ReadAll(r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}%s", echo)
	}))
	defer vendor.Close()
	entry := fmt.Sprintf(`{name: main, endpoint: %q, price: "0.30", %s}`, vendor.URL, systemtest.Unlimited)
	s := systemtest.Start(t, systemtest.Setup{Vendors: []string{entry}}, 1, 1)
	s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))
	s.Workers[0].AwaitLog("nsolicited")
	require.Empty(t, systemtest.FindPersonalData(s.Workers[0].Log()))
}

package audit_test

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/audit"
)

func TestResolveClient_UsesOnlyTrustedHops(t *testing.T) {
	t.Parallel()
	proxies := make(audit.TrustedProxies, 3)
	for index, text := range []string{"10.0.0.0/8", "192.0.2.1", "fd00::/8"} {
		require.NoError(t, proxies[index].UnmarshalText([]byte(text)))
	}
	for name, test := range map[string]struct {
		peer                  string
		headerLines           []string
		address, forwardedFor string
	}{
		"no header":        {"10.0.0.1:1", nil, "10.0.0.1", ""},
		"untrusted peer":   {"192.0.2.2:1", []string{"203.0.113.9"}, "192.0.2.2", ""},
		"forged first hop": {"192.0.2.1:1", []string{"198.51.100.1, 203.0.113.9, 10.0.0.2"}, "203.0.113.9", "203.0.113.9"},
		"several lines":    {"10.0.0.1:1", []string{"198.51.100.1", "203.0.113.9", "10.0.0.2"}, "203.0.113.9", "203.0.113.9"},
		"all trusted":      {"10.0.0.1:1", []string{"10.0.0.3,10.0.0.2"}, "10.0.0.3", "10.0.0.3"},
		"malformed hop":    {"10.0.0.1:1", []string{"198.51.100.1, unknown, 10.0.0.2"}, "10.0.0.2", "10.0.0.2"},
		"empty header":     {"10.0.0.1:1", []string{""}, "10.0.0.1", ""},
		"ports":            {"[fd00::1]:1", []string{"[2001:db8::1]:80, 10.0.0.2:80"}, "2001:db8::1", "2001:db8::1"},
		"mapped IPv4":      {"[::ffff:10.0.0.1]:1", []string{"::ffff:203.0.113.9"}, "203.0.113.9", "203.0.113.9"},
		"zone":             {"10.0.0.1:1", []string{"fe80::1%text"}, "fe80::1", "fe80::1"},
	} {
		request := httptest.NewRequest("GET", "/", nil)
		request.RemoteAddr = test.peer
		request.Header["X-Forwarded-For"] = test.headerLines
		expected := audit.Caller{Address: test.address, ForwardedFor: test.forwardedFor}
		require.Equal(t, expected, audit.NewCaller(proxies.ResolveClient(request), ""), name)
		require.Same(t, request, audit.TrustedProxies(nil).ResolveClient(request), name)
	}
}

func TestTrustedProxy_RejectsAnythingButAnAddressOrAPrefix(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "proxy.example", "10.0.0.1:80", "10.0.0.0/33", "10.0.0.1, 10.0.0.2", "::ffff:10.0.0.1"} {
		require.Error(t, new(audit.TrustedProxy).UnmarshalText([]byte(text)), text)
	}
}

package cli

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFormatLocalURL_ReplacesOnlyAWildcardAddress(t *testing.T) {
	t.Parallel()
	for ip, expected := range map[string]string{
		"::":        "http://127.0.0.1:8080",
		"0.0.0.0":   "http://127.0.0.1:8080",
		"127.0.0.2": "http://127.0.0.2:8080",
		"::1":       "http://[::1]:8080",
	} {
		require.Equal(t, expected, formatLocalURL(&net.TCPAddr{IP: net.ParseIP(ip), Port: 8080}))
	}
}

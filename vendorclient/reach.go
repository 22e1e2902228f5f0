package vendorclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
)

// CheckConnectivity connects to the vendor, or to the proxy in front of it, and sends nothing. So it costs
// nothing, and cannot tell whether the credentials are valid. It returns the address that it dialled.
func CheckConnectivity(ctx context.Context, config Config) (address string, _ error) {
	target, err := url.Parse(config.Endpoint)
	if err != nil {
		return "", err
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: target}); proxy != nil {
		target = proxy
	}
	address = net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), target.Scheme))

	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if target.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return address, err
	}
	return address, conn.Close()
}

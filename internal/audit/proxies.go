package audit

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const forwardedForHeader = "X-Forwarded-For"

// TrustedProxy is an address or a prefix whose X-Forwarded-For is trusted.
type TrustedProxy struct{ prefix netip.Prefix }

// UnmarshalText parses an IP address or a CIDR prefix.
func (p *TrustedProxy) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil {
		address, _ := netip.ParseAddr(string(text))
		prefix = netip.PrefixFrom(address, address.BitLen())
	}
	switch {
	case !prefix.IsValid():
		return errors.New("must be an IP address such as 10.0.0.5 or a prefix such as 10.0.0.0/8, with no host name or port")
	case prefix.Addr().Is4In6():
		return errors.New("must be a plain IPv4 address, without the ::ffff: prefix")
	}
	p.prefix = prefix
	return nil
}

// TrustedProxies is the config's trusted_proxies.
type TrustedProxies []TrustedProxy

func (proxies TrustedProxies) contains(address netip.Addr) bool {
	return slices.ContainsFunc(proxies, func(proxy TrustedProxy) bool { return proxy.prefix.Contains(address) })
}

// ResolveClient returns r as its client has sent it. If a trusted proxy names the client, that address is both RemoteAddr and
// X-Forwarded-For. Otherwise the header is removed. With no trusted proxies, r is returned unchanged.
func (proxies TrustedProxies) ResolveClient(r *http.Request) *http.Request {
	if len(proxies) == 0 || r.Header[forwardedForHeader] == nil {
		return r
	}
	resolved := r.Clone(r.Context())
	resolved.Header.Del(forwardedForHeader)
	address := parseHop(r.RemoteAddr)
	hops := strings.Split(strings.Join(r.Header[forwardedForHeader], ","), ",")
	for _, hop := range slices.Backward(hops) {
		if !proxies.contains(address) {
			break
		}
		address = parseHop(hop)
		if address.IsValid() {
			resolved.RemoteAddr = netip.AddrPortFrom(address, 0).String()
			resolved.Header.Set(forwardedForHeader, address.String())
		}
	}
	return resolved
}

// parseHop parses an address with or without a port. It returns the zero Addr for anything else.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

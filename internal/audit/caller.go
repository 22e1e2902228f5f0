package audit

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// Caller identifies the client or user that performs an action, as the entry point has authenticated it.
type Caller struct {
	Client, User string // Either may be empty.
	RequestID    string

	Address      string // Of the connection, or of the client that a trusted proxy names.
	ForwardedFor string // The last address in X-Forwarded-For. With no trusted proxies, a client can forge it.
}

// NewCaller returns a Caller with the addresses of r. Client and User are empty until r has been authenticated.
func NewCaller(r *http.Request, requestID string) Caller {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	caller := Caller{RequestID: requestID, Address: host}
	if headerLines := r.Header[forwardedForHeader]; headerLines != nil {
		lastLine := headerLines[len(headerLines)-1]
		if last, err := netip.ParseAddr(strings.TrimSpace(lastLine[strings.LastIndexByte(lastLine, ',')+1:])); err == nil {
			caller.ForwardedFor = last.WithZone("").String()
		}
	}
	return caller
}

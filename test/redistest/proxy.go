package redistest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ProxyAction is the action that a Proxy takes on a chunk of data from a client.
type ProxyAction int

// The actions of a Proxy.
const (
	Pass      ProxyAction = iota // The data is forwarded.
	LoseReply                    // The data is forwarded, and the connection is closed instead of forwarding the reply.
	Drop                         // The data is dropped.
)

// Proxy is a TCP proxy in front of Redis that injects delays, lost replies and dropped data.
type Proxy struct {
	Address string

	filter     atomic.Pointer[func(sent []byte) ProxyAction]
	delay      atomic.Int64
	generation atomic.Int64 // Connections that were accepted in an earlier generation forward nothing.
	target     string
}

// StartProxy starts a proxy for the address target that forwards all data after delay.
func StartProxy(t testing.TB, target string, delay time.Duration) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{Address: listener.Addr().String(), target: target}
	p.Delay(delay)
	p.ClearFaults()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

// Delay sets the delay that is added to each chunk that a client sends.
func (p *Proxy) Delay(delay time.Duration) { p.delay.Store(int64(delay)) }

// SetFilter sets the filter that chooses the action for each chunk that a client sends. Calls to filter are serialized.
func (p *Proxy) SetFilter(filter func(sent []byte) ProxyAction) {
	var mu sync.Mutex
	p.filter.Store(new(func(sent []byte) ProxyAction {
		mu.Lock()
		defer mu.Unlock()
		return filter(sent)
	}))
}

// InjectFault applies action to each chunk that contains text, and forwards the others.
func (p *Proxy) InjectFault(text string, action ProxyAction) {
	p.SetFilter(func(sent []byte) ProxyAction {
		if bytes.Contains(sent, []byte(text)) {
			return action
		}
		return Pass
	})
}

// ClearFaults replaces the filter with one that forwards every chunk.
func (p *Proxy) ClearFaults() { p.SetFilter(func([]byte) ProxyAction { return Pass }) }

// SilenceConnections makes the open connections drop all data in both directions, without closing them. New connections work.
func (p *Proxy) SilenceConnections() { p.generation.Add(1) }

func (p *Proxy) relay(client net.Conn) {
	generation := p.generation.Load()
	isSilent := func() bool { return p.generation.Load() != generation }
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	var loseReply atomic.Bool
	go copyChunks(server, client, func([]byte) (forward, keepOpen bool) { return !loseReply.Load() && !isSilent(), !loseReply.Load() })
	copyChunks(client, server, func(sent []byte) (forward, keepOpen bool) {
		time.Sleep(time.Duration(p.delay.Load()))
		action := (*p.filter.Load())(sent)
		if action == LoseReply {
			loseReply.Store(true)
		}
		return action != Drop && !isSilent(), true
	})
}

func copyChunks(from, to net.Conn, inspect func([]byte) (forward, keepOpen bool)) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 256<<10)
	for {
		byteCount, err := from.Read(buffer)
		if err != nil {
			return
		}
		forward, keepOpen := inspect(buffer[:byteCount])
		if forward {
			_, err = to.Write(buffer[:byteCount])
		}
		if err != nil || !keepOpen {
			return
		}
	}
}

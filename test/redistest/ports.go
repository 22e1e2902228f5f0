package redistest

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	// Ports below the ephemeral range stay free while their server restarts. A cluster node
	// also takes its port plus 10,000.
	firstPort     = 12_000
	lastPort      = 22_000
	portsPerBlock = 1000
)

var (
	allocatedPortCount atomic.Int32
	blockLock          net.Listener // Listens on the block's first port, so that other test binaries skip the block.
)

// reservePortBlock returns the first port of a block that no other test binary uses.
var reservePortBlock = sync.OnceValue(func() int {
	for first := firstPort; first < lastPort; first += portsPerBlock {
		blockLock, _ = net.Listen("tcp", fmt.Sprint("127.0.0.1:", first))
		if blockLock != nil {
			return first
		}
	}
	panic("every block of ports is in use")
})

// FindFreeAddress returns a loopback address that nothing listens on.
func FindFreeAddress() string {
	syscall.ForkLock.RLock() // A child forked meanwhile would keep the probe open.
	defer syscall.ForkLock.RUnlock()
	for {
		port := reservePortBlock() + 1 + int(allocatedPortCount.Add(1))%(portsPerBlock-1)
		if probe, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer probe.Close()
			return probe.Addr().String()
		}
	}
}

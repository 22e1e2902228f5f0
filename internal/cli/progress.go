package cli

import (
	"fmt"
	"os"
	"sync"
	"time"
)

// progressMeter prints progress: on one updated line at a terminal, and otherwise on a new line every 10 s.
type progressMeter struct {
	totalCount, newCount int
	startedAt            time.Time

	mu                      sync.Mutex
	doneCount, newDoneCount int
	printedAt               time.Time
}

// advance adds doneCount finished identities, of which newCount needed a vendor call.
func (m *progressMeter) advance(doneCount, newCount int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.doneCount += doneCount
	m.newDoneCount += newCount

	format := "%s\n"
	interval := 10 * time.Second
	if isTerminal(os.Stderr) {
		format = "\r%-60s"
		interval = 200 * time.Millisecond
	}
	if time.Since(m.printedAt) < interval && m.doneCount < m.totalCount {
		return
	}
	m.printedAt = time.Now()
	line := fmt.Sprintf("%d of %d identities (%d%%)", m.doneCount, m.totalCount, 100*m.doneCount/m.totalCount)
	if m.newDoneCount > 0 && m.newDoneCount < m.newCount { // The estimate ignores stored results, which take negligible time.
		remaining := time.Since(m.startedAt) / time.Duration(m.newDoneCount) * time.Duration(m.newCount-m.newDoneCount)
		line += fmt.Sprintf(", about %s left", remaining.Round(time.Second))
	}
	fmt.Fprintf(os.Stderr, format, line)
}

func (m *progressMeter) finish() {
	if isTerminal(os.Stderr) && !m.printedAt.IsZero() {
		fmt.Fprintln(os.Stderr)
	}
}

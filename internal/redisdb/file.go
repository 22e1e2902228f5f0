package redisdb

import "sync"

// fileState describes the append-only file.
type fileState struct {
	reported, syncing, failing bool
	rewriting                  bool // A rewrite is running or scheduled.
	baseSize, size, buffered   int64
}

// holds reports whether the file has all that Redis had buffered earlier.
//
// Redis writes its buffer out before it replies, except during a background sync: it then
// acknowledges writes that are only in memory, and that a kill would lose.
func (f fileState) holds(earlier fileState) bool {
	notRewritten := f.baseSize == earlier.baseSize
	return f.reported && !f.failing && (!f.syncing || f.buffered == 0 || (notRewritten && f.size >= earlier.size+earlier.buffered))
}

// isDueForRewrite reports whether the file has grown enough for an automatic rewrite under Redis's default settings.
func (f fileState) isDueForRewrite() bool {
	const minSize = 64 << 20
	return f.size >= max(minSize, 2*f.baseSize)
}

// fileTracker knows which primaries have a file that a restart would load.
//
// After CONFIG SET appendonly yes there is none until the first rewrite ends, and INFO reports that rewrite like any
// other. So a rewrite counts as the first unless the file was seen before it began, or its size explains it.
type fileTracker struct {
	mu      sync.Mutex
	hasFile map[string]bool // By replicationID.
}

// observe takes what a primary has just reported, and returns whether it has a usable file.
func (t *fileTracker) observe(node Node) (hasFile bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	hasFile, wasObserved := t.hasFile[node.replicationID]
	switch {
	case !node.AppendOnly || !node.file.rewriting:
		hasFile = node.AppendOnly
	case !wasObserved:
		hasFile = node.file.isDueForRewrite()
	}
	if t.hasFile == nil {
		t.hasFile = map[string]bool{}
	}
	t.hasFile[node.replicationID] = hasFile
	return hasFile
}

package console

import (
	"io"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
)

const (
	uploadChunkSize = 64 << 10
	maxUploadMemory = 5 * (upload.MaxBytes + maxFormBytes + uploadChunkSize)

	// An upload is stalled if one chunk takes longer than uploadStallTimeout.
	uploadStallTimeout = time.Second
)

var errUploadMemoryFull = &admission.Error{Code: admission.TooManyBatches}

// uploadMemory bounds the bytes that uploads hold. An upload reserves memory as its body arrives, so a slow one holds little.
// A stalled upload is aborted only when another one needs its memory.
type uploadMemory struct {
	mu        sync.Mutex
	freeBytes int
	receiving map[*uploadBody]time.Time // When each began its current chunk.
}

func newUploadMemory(limit int) *uploadMemory {
	return &uploadMemory{freeBytes: limit, receiving: map[*uploadBody]time.Time{}}
}

// uploadBody is a request body whose bytes count against an uploadMemory until release is called.
type uploadBody struct {
	io.ReadCloser

	memory      *uploadMemory
	interrupt   func() // Makes a blocked Read fail.
	unusedBytes int    // Of the current chunk.

	// These are guarded by memory.mu.
	reservedBytes int
	isReleased    bool
}

func (m *uploadMemory) track(body io.ReadCloser, interrupt func()) *uploadBody {
	return &uploadBody{ReadCloser: body, memory: m, interrupt: interrupt}
}

// Read returns errUploadMemoryFull if no memory is free and no other upload is stalled.
func (b *uploadBody) Read(buffer []byte) (int, error) {
	if b.unusedBytes == 0 {
		if !b.memory.reserveChunk(b) {
			return 0, errUploadMemoryFull
		}
		b.unusedBytes = uploadChunkSize
	}
	count, err := b.ReadCloser.Read(buffer[:min(len(buffer), b.unusedBytes)])
	b.unusedBytes -= count
	return count, err
}

// finishReceiving keeps the memory reserved, and protects the upload from being aborted.
func (b *uploadBody) finishReceiving() {
	b.memory.mu.Lock()
	defer b.memory.mu.Unlock()
	delete(b.memory.receiving, b)
}

func (b *uploadBody) release() {
	b.memory.mu.Lock()
	defer b.memory.mu.Unlock()
	b.memory.releaseLocked(b)
}

func (m *uploadMemory) reserveChunk(body *uploadBody) (reserved bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if body.isReleased {
		return false
	}
	m.receiving[body] = time.Now()
	if m.freeBytes < uploadChunkSize && !m.abortOneStalledLocked() {
		m.releaseLocked(body) // At once, so that the other uploads can complete.
		return false
	}
	m.freeBytes -= uploadChunkSize
	body.reservedBytes += uploadChunkSize
	return true
}

func (m *uploadMemory) abortOneStalledLocked() (aborted bool) {
	for body, chunkStartedAt := range m.receiving {
		if body.reservedBytes > 0 && time.Since(chunkStartedAt) > uploadStallTimeout {
			body.interrupt()
			m.releaseLocked(body)
			return true
		}
	}
	return false
}

func (m *uploadMemory) releaseLocked(body *uploadBody) {
	delete(m.receiving, body)
	m.freeBytes += body.reservedBytes
	body.reservedBytes = 0
	body.isReleased = true
}

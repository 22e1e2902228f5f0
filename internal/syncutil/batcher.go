package syncutil

import (
	"cmp"
	"sync"
)

const defaultMaxBatchSize = 50

// Batcher lets concurrent callers with the same key share one operation, such as a round trip. A caller that finds no
// operation in progress starts one at once. Callers that arrive meanwhile form the next batch. The zero value is ready to use.
type Batcher[Key comparable, Input, Output any] struct {
	MaxSize int // Of a batch. Zero means 50.

	mu     sync.Mutex
	latest map[Key]*batch[Input, Output]
}

type batch[Input, Output any] struct {
	inputs  []Input
	outputs []Output
	started bool
	done    chan struct{}
}

// Do returns the output for input. The first caller of each batch runs its own process function, which fills in an output
// for every input. It starts after all members have joined, so nothing that it reads is older than any of them.
func (b *Batcher[Key, Input, Output]) Do(key Key, input Input, process func(inputs []Input, outputs []Output)) Output {
	own, previous, index := b.join(key, input)
	if index > 0 {
		<-own.done
		return own.outputs[index]
	}
	if previous != nil {
		<-previous.done
	}

	b.mu.Lock()
	own.started = true
	b.mu.Unlock()
	defer b.finish(key, own)
	own.outputs = make([]Output, len(own.inputs))
	process(own.inputs, own.outputs)
	return own.outputs[0]
}

func (b *Batcher[Key, Input, Output]) join(key Key, input Input) (own, previous *batch[Input, Output], index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest == nil {
		b.latest = map[Key]*batch[Input, Output]{}
	}
	own = b.latest[key]
	if own == nil || own.started || len(own.inputs) == cmp.Or(b.MaxSize, defaultMaxBatchSize) {
		previous = own
		own = &batch[Input, Output]{done: make(chan struct{})}
		b.latest[key] = own
	}
	own.inputs = append(own.inputs, input)
	return own, previous, len(own.inputs) - 1
}

func (b *Batcher[Key, Input, Output]) finish(key Key, finished *batch[Input, Output]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(finished.done)
	if b.latest[key] == finished {
		delete(b.latest, key)
	}
}

// Fill sets every output of a batch to value.
func Fill[Output any](outputs []Output, value Output) {
	for index := range outputs {
		outputs[index] = value
	}
}

package syncutil_test

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

func TestBatcher_CallersThatArriveDuringAnOperationShareTheNext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var (
			batcher  syncutil.Batcher[string, int, int]
			callers  sync.WaitGroup
			sizes    []int
			released = make(chan struct{})
		)
		doubleEach := func(inputs, outputs []int) {
			for index, n := range inputs {
				outputs[index] = 2 * n
			}
		}
		outputs := make([]int, 61)
		for n := range outputs {
			callers.Go(func() {
				outputs[n] = batcher.Do("same", n, func(inputs, outputs []int) {
					<-released
					sizes = append(sizes, len(inputs))
					doubleEach(inputs, outputs)
				})
			})
			synctest.Wait()
		}
		require.Equal(t, 14, batcher.Do("other", 7, doubleEach))

		close(released)
		callers.Wait()
		require.Equal(t, []int{1, 50, 10}, sizes)
		for n, output := range outputs {
			require.Equal(t, 2*n, output)
		}
	})
}

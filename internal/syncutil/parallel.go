package syncutil

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// InParallel calls do for 0 to n-1, from at most width goroutines, and stops at the first error.
func InParallel(ctx context.Context, width, n int, do func(ctx context.Context, i int) error) error {
	switch n {
	case 0:
		return nil
	case 1:
		return do(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	for first := range min(width, n) {
		group.Go(func() error {
			for i := first; i < n; i += width {
				if err := do(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

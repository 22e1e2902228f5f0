package filejob

import (
	"context"

	"github.com/verifyonce/verifyonce/client"
)

// Journal stores an entry for each identity of each batch, so that another process can continue or cancel a job.
// A batch is identified by offset, the index of its first identity.
type Journal interface {
	// Load returns no entries for a batch that has not been saved.
	Load(ctx context.Context, offset int) (entries []string, _ error)
	Save(ctx context.Context, offset int, entries []string) error

	// FindAdmitted returns the verification id of each request that has been admitted, and an empty id for each of the others.
	FindAdmitted(ctx context.Context, requests []client.Request) (ids []string, _ error)
}

// NoJournal stores nothing.
type NoJournal struct{}

// Load implements Journal.
func (NoJournal) Load(context.Context, int) ([]string, error) { return nil, nil }

// Save implements Journal.
func (NoJournal) Save(context.Context, int, []string) error { return nil }

// FindAdmitted implements Journal.
func (NoJournal) FindAdmitted(context.Context, []client.Request) ([]string, error) { return nil, nil }

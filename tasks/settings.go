package tasks

import (
	"context"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/webhook"
)

// Settings are the part of the config that a Worker follows. A call in flight finishes under those that it started with.
type Settings struct {
	Vendors         *VendorSet
	Routing         limiter.Routing
	AllowedVendors  map[string]state.AllowedVendors // By client.
	Webhooks        map[string]*webhook.Endpoint    // By client.
	InDoubtRetries  int
	LedgerRetention time.Duration
	FindClient      func(ctx context.Context, name string) (ClientStatus, error)

	// Active ends when newer settings replace these, which makes every waiting attempt start again.
	Active context.Context //nolint:containedctx // It is a signal, and scopes no operation.
}

// ClientStatus is what a worker knows of a client. If it is zero, the client's jobs wait until more is known.
type ClientStatus struct {
	Limiter *limiter.Client
	Removed bool
}

package tasks

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// Vendor is everything that is needed to call one vendor for one check.
type Vendor struct {
	Name       string
	Check      identity.Check
	Origin     string
	Limits     limiter.VendorLimits
	Idempotent bool
	Client     *vendorclient.Client
	Limiter    *limiter.Vendor

	recordedAsSimulator atomic.Bool
}

// VendorSet is the configured vendors, in order. It keeps a simulator's verdicts apart from real ones.
type VendorSet struct {
	store       *dedupe.Store
	id          string // The state.Policy.VendorSet of these vendors.
	vendors     []*Vendor
	clients     []*vendorclient.Client
	maxPerCheck int
}

// NewVendorSet also detects the simulators among several vendors, while they are reachable.
func NewVendorSet(ctx context.Context, store *dedupe.Store, id string, vendors []*Vendor, log *slog.Logger) *VendorSet {
	set := &VendorSet{store: store, id: id, vendors: vendors}
	countByCheck := map[identity.Check]int{}
	for _, vendor := range vendors {
		set.clients = append(set.clients, vendor.Client)
		countByCheck[vendor.Check]++
		set.maxPerCheck = max(set.maxPerCheck, countByCheck[vendor.Check])
	}
	for _, vendor := range vendors {
		if len(vendors) == 1 || !vendor.Client.IsSimulator(ctx) {
			continue
		}
		set.recordIfSimulator(ctx, vendor)
		if set.isExcluded(ctx, vendor) {
			log.Warn("the simulator is not used beside a real vendor: remove it from the config", "vendor", vendor.Name)
		}
	}
	return set
}

// isExcluded reports whether vendor is a simulator that is configured beside a real vendor.
func (s *VendorSet) isExcluded(ctx context.Context, vendor *Vendor) bool {
	return vendor.Client.IsKnownSimulator() && vendor.Client.HasRealPeer(ctx, s.clients)
}

// recordIfSimulator informs the workers that start later, when the simulator may be unreachable.
func (s *VendorSet) recordIfSimulator(ctx context.Context, vendor *Vendor) {
	if vendor.Client.IsKnownSimulator() && !vendor.recordedAsSimulator.Load() {
		vendor.recordedAsSimulator.Store(s.store.RecordSimulator(ctx, vendor.Origin) == nil)
	}
}

// supporting returns the vendors that may be called for a check.
func (s *VendorSet) supporting(ctx context.Context, check identity.Check) []*Vendor {
	return slices.DeleteFunc(slices.Clone(s.vendors), func(vendor *Vendor) bool { return vendor.Check != check || s.isExcluded(ctx, vendor) })
}

// call discards the response of a vendor that turns out to be an excluded simulator.
func (s *VendorSet) call(ctx context.Context, vendor *Vendor, subject identity.Identity, idempotencyKey string) outcome.Response {
	response := vendor.Client.Call(ctx, subject, idempotencyKey)
	s.recordIfSimulator(ctx, vendor)
	if s.isExcluded(ctx, vendor) {
		return outcome.Response{Kind: outcome.Unavailable, Billing: outcome.Free, Code: "ignored: a simulator beside a real vendor"}
	}
	return response
}

// getSimulatedFor returns the state.Call.SimulatedFor of a call to vendor, by what is known of it so far.
func (s *VendorSet) getSimulatedFor(vendor *Vendor) string {
	if vendor.Client.IsKnownSimulator() {
		return s.id
	}
	return ""
}

// markIfSimulated sets the SimulatedFor of a result that a simulator has given.
func (s *VendorSet) markIfSimulated(ctx context.Context, check identity.Check, result state.Result) state.Result {
	for _, vendor := range s.vendors {
		if vendor.Name == result.Vendor && vendor.Check == check && vendor.Client.IsSimulator(ctx) {
			result.SimulatedFor = s.id
		}
	}
	return result
}

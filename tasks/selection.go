package tasks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// newRouter returns the router for the job's present requesters, after it has made calls.
func (a *attempt) newRouter(ctx context.Context, calls []state.Call) router {
	now := a.now()
	requesters := a.lock.State().ActiveRequesters(now)
	vendors := a.settings.Vendors.supporting(ctx, a.lock.Identity.Check)
	vendorCount := len(vendors)

	r := router{inDoubtRetries: a.settings.InDoubtRetries, now: now, carrier: findCarrier(a.lock.Identity.Phone, calls)}
	r.vendors = a.settings.selectVendors(vendors, r.carrier, requesters)
	if len(r.vendors) < vendorCount {
		r.limitedTo = state.CombineAllowedVendors(requesters)
	}
	return r
}

// findCarrier returns the carrier of phone's prefix, unless one of calls has shown that the number was ported.
func findCarrier(phone string, calls []state.Call) carrier.Carrier {
	allocated := carrier.OfPhone(phone)
	for _, call := range slices.Backward(calls) {
		if reported := carrier.Parse(call.Carrier); reported != carrier.Unknown && reported != allocated {
			return reported
		}
	}
	return allocated
}

// allows reports whether both the requester's request and its client's present config allow a vendor.
func (s *Settings) allows(requester state.Payer, vendor string) bool {
	return requester.Vendors.Allows(vendor) && s.AllowedVendors[requester.Client].Allows(vendor)
}

// selectVendors returns those of vendors that some requester allows, in order of preference. It reuses the slice.
// Those that the most requesters allow come first, so that a shared job stays within every restriction while it can.
func (s *Settings) selectVendors(vendors []*Vendor, network carrier.Carrier, requesters []state.Payer) []*Vendor {
	countAllowing := func(vendor *Vendor) (count int) {
		for _, requester := range requesters {
			if s.allows(requester, vendor.Name) {
				count++
			}
		}
		return count
	}
	if len(requesters) > 0 { // Otherwise no call is made, because there is no payer.
		vendors = slices.DeleteFunc(vendors, func(vendor *Vendor) bool { return countAllowing(vendor) == 0 })
	}
	slices.SortStableFunc(vendors, func(a, b *Vendor) int {
		return cmp.Or(cmp.Compare(countAllowing(b), countAllowing(a)), s.Routing.Compare(a.Limits, b.Limits, network))
	})
	return vendors
}

// filterByCarrier returns the vendors that support the job's carrier. Once all of them have returned unsupported, the number
// may have been ported, so it adds the vendors that list a carrier which none of them supports.
func (r router) filterByCarrier(calls []state.Call) []*Vendor {
	supporting := slices.DeleteFunc(slices.Clone(r.vendors), func(vendor *Vendor) bool { return !vendor.Limits.Supports(r.carrier) })
	mayStillSupport := func(vendor *Vendor) bool {
		return !slices.ContainsFunc(calls, func(call state.Call) bool {
			return call.Vendor == vendor.Name && call.Kind == outcome.Kind(outcome.Unsupported)
		})
	}
	if len(supporting) == 0 || slices.ContainsFunc(supporting, mayStillSupport) {
		return supporting
	}
	isUntried := func(network carrier.Carrier) bool {
		return !slices.ContainsFunc(supporting, func(vendor *Vendor) bool { return vendor.Limits.Supports(network) })
	}
	return slices.DeleteFunc(slices.Clone(r.vendors), func(vendor *Vendor) bool {
		return !slices.ContainsFunc(vendor.Limits.Carriers, isUntried)
	})
}

// latencyOrder is a route's vendors with the slow ones moved back.
type latencyOrder struct {
	vendors []*Vendor
	avoided *Vendor // The route's first vendor, if it has been moved back.
	probed  *Vendor // A slow vendor that comes first all the same, to find out whether it has recovered.
}

// orderByLatency applies to interactive jobs only. It moves only vendors that the job has not called, since calls order the others.
func (a *attempt) orderByLatency(ctx context.Context, vendors []*Vendor) latencyOrder {
	uncalled := vendors
	if index := slices.IndexFunc(vendors, a.hasCalled); index >= 0 {
		uncalled = vendors[:index]
	}
	if a.lock.Priority() == state.Bulk || len(uncalled) < 2 || uncalled[0].Limiter.Latency.SlowMedian(ctx) == 0 {
		return latencyOrder{vendors: vendors}
	}

	medians := map[*Vendor]time.Duration{}
	for _, vendor := range uncalled {
		medians[vendor] = vendor.Limiter.Latency.SlowMedian(ctx)
	}
	order := latencyOrder{vendors: slices.Clone(vendors)}
	slices.SortStableFunc(order.vendors[:len(uncalled)], func(a, b *Vendor) int { return cmp.Compare(medians[a], medians[b]) })
	for _, vendor := range uncalled[:slices.Index(uncalled, order.vendors[0])] {
		if vendor.Limiter.Latency.ClaimProbe(ctx) {
			others := slices.DeleteFunc(order.vendors, func(other *Vendor) bool { return other == vendor })
			return latencyOrder{vendors: slices.Insert(others, 0, vendor), probed: vendor}
		}
		order.avoided = vendors[0]
	}
	return order
}

func (a *attempt) hasCalled(vendor *Vendor) bool {
	return slices.ContainsFunc(a.lock.Calls, func(call state.Call) bool { return call.Vendor == vendor.Name })
}

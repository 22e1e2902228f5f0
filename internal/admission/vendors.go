package admission

import (
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
)

// getAllowedVendors returns the vendors to which a client's identities may be sent.
func (s *Settings) getAllowedVendors(clientName string) state.AllowedVendors {
	if client := s.Clients[clientName]; client != nil {
		return state.NewAllowedVendors(client.Limits.Vendors...)
	}
	return "" // The client has been removed, so a worker cancels its requests.
}

// listVendors returns the allowed vendors that support check.
func (s *Settings) listVendors(allowed state.AllowedVendors, check identity.Check) []*limiter.Vendor {
	return slices.DeleteFunc(slices.Clone(s.Vendors), func(vendor *limiter.Vendor) bool {
		return vendor.Limits.Check != check || !allowed.Allows(vendor.Limits.Vendor)
	})
}

// listChecks returns the checks that some allowed vendor supports.
func (s *Settings) listChecks(allowed state.AllowedVendors) []identity.Check {
	if allowed == "" {
		return s.Checks
	}
	return slices.DeleteFunc(slices.Clone(s.Checks), func(check identity.Check) bool { return len(s.listVendors(allowed, check)) == 0 })
}

// findFirstVendor returns the vendor that is tried first for a number of phoneCarrier, or nil if none of vendors supports it.
func (s *Settings) findFirstVendor(vendors []*limiter.Vendor, phoneCarrier carrier.Carrier) *limiter.Vendor {
	limits := make([]limiter.VendorLimits, len(vendors))
	for index, vendor := range vendors {
		limits[index] = vendor.Limits
	}
	if index := s.Routing.FindFirst(limits, phoneCarrier); index >= 0 {
		return vendors[index]
	}
	return nil
}

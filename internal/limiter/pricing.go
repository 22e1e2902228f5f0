package limiter

import (
	"cmp"
	"errors"
	"slices"

	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Supports reports whether the vendor is called for a number of network. Every vendor is called if the carrier is unknown.
func (l VendorLimits) Supports(network carrier.Carrier) bool {
	return l.Carriers == nil || network == carrier.Unknown || slices.Contains(l.Carriers, network)
}

// PriceFor returns what the vendor bills for a number of network.
func (l VendorLimits) PriceFor(network carrier.Carrier) money.Amount {
	if price, found := l.CarrierPrices[network]; found {
		return price
	}
	return l.Price
}

// MaxPrice returns the most that one call can cost. A call reserves this amount, because its number may have been ported.
func (l VendorLimits) MaxPrice() money.Amount {
	maxPrice := l.Price
	for _, price := range l.CarrierPrices {
		maxPrice = max(maxPrice, price)
	}
	return maxPrice
}

// Routing is the order in which vendors are tried. The zero Routing is Ordered.
type Routing string

// The routings.
const (
	Ordered  Routing = "ordered"
	Cheapest Routing = "cheapest"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Routing) UnmarshalText(text []byte) error {
	*r = Routing(text)
	if *r != Ordered && *r != Cheapest {
		return errors.New("must be ordered or cheapest")
	}
	return nil
}

// FindFirst returns the index of the vendor that is tried first for a number of network, or -1 if none supports it.
func (r Routing) FindFirst(vendors []VendorLimits, network carrier.Carrier) int {
	first := -1
	for index, vendor := range vendors {
		if vendor.Supports(network) && (first < 0 || r.Compare(vendor, vendors[first], network) < 0) {
			first = index
		}
	}
	return first
}

// Compare orders two vendors for a number of network. Vendors that are equal keep the order of the config.
func (r Routing) Compare(a, b VendorLimits, network carrier.Carrier) int {
	switch {
	case network == carrier.Unknown && a.Carriers == nil && b.Carriers != nil:
		return -1
	case network == carrier.Unknown && a.Carriers != nil && b.Carriers == nil:
		return 1
	case r == Cheapest:
		return cmp.Compare(a.PriceFor(network), b.PriceFor(network))
	}
	return 0
}

package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// CarrierSettings are the carriers for which a vendor is called, and its prices for them.
type CarrierSettings struct {
	Carriers      []carrier.Carrier                `yaml:"carriers"` // Nil means all.
	CarrierPrices map[carrier.Carrier]money.Amount `yaml:"carrier_prices"`
}

// getCarrierSettings returns the settings of one check. A check with a price of its own does not inherit the vendor's carrier prices.
func (v Vendor) getCarrierSettings(check identity.Check) CarrierSettings {
	if !check.Uses(identity.FieldPhone) {
		return CarrierSettings{}
	}
	overrides := v.Checks[check]
	settings := overrides.CarrierSettings
	if settings.Carriers == nil {
		settings.Carriers = v.Carriers
	}
	if settings.CarrierPrices == nil && (overrides.Price == nil || check == identity.PhoneIDName) {
		settings.CarrierPrices = v.CarrierPrices
	}
	return settings
}

// EstimatePrice returns the price of a check at the vendor that is tried first for numberCarrier, or zero if there is none.
// If the client with clientName restricts its vendors, only those are considered.
func (c *Config) EstimatePrice(clientName string, check identity.Check, numberCarrier carrier.Carrier) money.Amount {
	var allowed []string
	if index := slices.IndexFunc(c.Clients, func(client Client) bool { return client.Name == clientName }); index >= 0 {
		allowed = c.Clients[index].Vendors
	}
	var vendors []limiter.VendorLimits
	for _, offer := range c.Offers {
		if offer.Check == check && (allowed == nil || slices.Contains(allowed, offer.Vendor)) {
			vendors = append(vendors, offer.VendorLimits)
		}
	}
	if index := c.Routing.FindFirst(vendors, numberCarrier); index >= 0 {
		return vendors[index].PriceFor(numberCarrier)
	}
	return 0
}

// setSlowThresholds enables latency tracking for the checks that have a vendor to fail over to.
func (c *Config) setSlowThresholds() {
	countByCheck := map[identity.Check]int{}
	for _, offer := range c.Offers {
		countByCheck[offer.Check]++
	}
	for index, offer := range c.Offers {
		if countByCheck[offer.Check] > 1 {
			c.Offers[index].SlowThreshold = c.FailoverLatency
		}
	}
}

func (c *Config) validateRouting(d *decoder) {
	d.require(c.FailoverLatency == 0 || (c.FailoverLatency >= 100*time.Millisecond && c.FailoverLatency <= 5*time.Minute),
		"failover_latency", "must be from 100ms to 5m, or 0s to disable failover on latency")

	for index, client := range c.Clients {
		path := fmt.Sprintf("clients[%d].vendors", index)
		d.require(len(client.Vendors) > 0 || !d.hasKey(path), path, "must name at least one vendor; omit it to allow all")
		for vendorIndex, name := range client.Vendors {
			isConfigured := slices.ContainsFunc(c.Vendors, func(vendor Vendor) bool { return vendor.Name == name })
			d.require(isConfigured, fmt.Sprintf("%s[%d]", path, vendorIndex), "is not the name of one of the vendors")
		}
	}

	for index, vendor := range c.Vendors {
		path := fmt.Sprintf("vendors[%d]", index)
		vendor.validateCarriers(d, path)
		for _, check := range identity.Checks() {
			overrides := vendor.Checks[check]
			checkPath := path + ".checks." + check.String()
			overrides.validateCarriers(d, checkPath)
			d.require(check.Uses(identity.FieldPhone) || (overrides.Carriers == nil && overrides.CarrierPrices == nil), checkPath,
				"has no phone number, so it takes neither carriers nor carrier_prices")
		}
	}

	for _, offer := range c.Offers {
		index := slices.IndexFunc(c.Vendors, func(vendor Vendor) bool { return vendor.Name == offer.Vendor })
		if d.hasValue(offer.path+".price") || d.hasValue(fmt.Sprintf("vendors[%d].price", index)) {
			continue
		}
		d.require(offer.CarrierPrices == nil, offer.path, "needs a price for the carriers that carrier_prices does not list")
		d.require(c.Routing != limiter.Cheapest, offer.path, "needs a price, because routing is cheapest")
	}
}

func (s CarrierSettings) validateCarriers(d *decoder, parentPath string) {
	path := parentPath + ".carriers"
	d.require(len(s.Carriers) > 0 || !d.hasKey(path), path, "must name at least one carrier; omit it to allow all")
	for pricedCarrier := range s.CarrierPrices {
		pricePath := parentPath + ".carrier_prices." + string(pricedCarrier)
		d.require(d.hasValue(pricePath), pricePath, `must be an amount such as "0.30"`)
	}
}

package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// Vendor is a vendor's protocol, price and limits. Its top-level values are those of the default check, phone_id_name.
type Vendor struct {
	vendorclient.Config
	CarrierSettings

	Name   string                            `yaml:"name"`
	Price  money.Amount                      `yaml:"price"`
	Rate   *rate.Rate                        `yaml:"rate"`
	Budget budget.Budget                     `yaml:"budget"`
	Checks map[identity.Check]CheckOverrides `yaml:"checks"`
}

// CheckOverrides are the values in which one check differs from its vendor's top-level values.
type CheckOverrides struct {
	CarrierSettings

	Price    *money.Amount        `yaml:"price"`
	Rate     *rate.Rate           `yaml:"rate"`
	Endpoint string               `yaml:"endpoint"`
	Mapping  vendorclient.Mapping `yaml:"mapping"`
	Disabled bool                 `yaml:"disabled"`
}

// Offer is one check at one vendor.
type Offer struct {
	limiter.VendorLimits

	ClientConfig vendorclient.Config // The config of the vendor client that makes its calls.

	path string // The key path for validation errors, such as vendors[0].checks.id_name.
}

// newOffers returns an offer for each enabled check of a vendor.
func (c *Config) newOffers(vendorIndex int) (offers []Offer) {
	vendor := c.Vendors[vendorIndex]
	for _, check := range identity.Checks() {
		overrides, isListed := vendor.Checks[check]
		if overrides.Disabled || (!isListed && check != identity.PhoneIDName) {
			continue
		}
		offer := Offer{ClientConfig: vendor.ForCheck(check, overrides.Endpoint, overrides.Mapping), path: fmt.Sprintf("vendors[%d]", vendorIndex)}
		if isListed {
			offer.path += ".checks." + check.String()
		}
		// A cloud vendor limits each API action separately. A configured or generic rate is shared by all checks that have no rate.
		isRateShared := vendor.Rate != nil || vendor.Kind == vendorclient.Generic
		carrierSettings := vendor.getCarrierSettings(check)
		offer.VendorLimits = limiter.VendorLimits{
			Vendor:        vendor.Name,
			Check:         check,
			Price:         *cmp.Or(overrides.Price, &vendor.Price),
			Budget:        vendor.Budget,
			Rate:          *cmp.Or(overrides.Rate, vendor.Rate, &rate.Rate{Limit: vendor.Kind.DefaultRate(check), Window: time.Second}),
			SharesRate:    overrides.Rate == nil && isRateShared && vendor.Checks[identity.PhoneIDName].Rate == nil,
			Timeout:       vendor.Timeout,
			Slots:         c.Worker.Concurrency,
			Calendar:      c.Calendar,
			Carriers:      carrierSettings.Carriers,
			CarrierPrices: carrierSettings.CarrierPrices,
		}
		offers = append(offers, offer)
	}
	return offers
}

func (c *Config) validateVendors(d *decoder) {
	d.require(len(c.Offers) > 0, "vendors", "needs at least one vendor")
	names := uniqueValues{}
	for index, vendor := range c.Vendors {
		path := fmt.Sprintf("vendors[%d]", index)
		d.report(path+".name", names.addName(vendor.Name))
		validateBudget(d, path, vendor.Budget)
	}

	hasError := map[string]bool{} // By vendor. Its checks inherit its errors, so only the first check with one is reported.
	for _, offer := range c.Offers {
		if hasError[offer.Vendor] {
			continue
		}
		previousErrorCount := len(d.errs)
		if err := offer.ClientConfig.Validate(); err != nil {
			d.report(offer.path, err) // An unknown kind has no default rate, which must not be reported as a second error.
		} else {
			d.report(offer.path+".rate", offer.Rate.Validate())
		}
		d.require(offer.Price > 0 || !offer.Budget.IsSet(), offer.path+".budget", "needs a price, since calls with no price use no budget")
		hasError[offer.Vendor] = len(d.errs) > previousErrorCount
	}
}

// VendorClientConfigs returns the vendor client config of each offer.
func (c *Config) VendorClientConfigs() (configs []vendorclient.Config) {
	for _, offer := range c.Offers {
		configs = append(configs, offer.ClientConfig)
	}
	return configs
}

// Checks returns the checks that some vendor supports.
func (c *Config) Checks() []identity.Check {
	return slices.DeleteFunc(identity.Checks(), func(check identity.Check) bool { return c.FirstOffer(check) == nil })
}

// FirstOffer returns the first offer of check, or nil if no vendor supports it.
func (c *Config) FirstOffer(check identity.Check) *Offer {
	if index := slices.IndexFunc(c.Offers, func(offer Offer) bool { return offer.Check == check }); index >= 0 {
		return &c.Offers[index]
	}
	return nil
}

package systemtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/verifyonce/verifyonce/internal/value/money"
)

// CarrierVendor is a mock of the generic protocol that bills by carrier, and keeps its own record of the bills.
type CarrierVendor struct {
	*httptest.Server

	mu    sync.Mutex
	calls []CarrierCall
}

// CarrierCall is a call that a CarrierVendor has received.
type CarrierCall struct {
	Phone string
	Price money.Amount // Zero if it was free.
}

// StartCarrierVendor starts a vendor that returns a match for the carriers in prices, and a free unsupported for the others.
func StartCarrierVendor(t testing.TB, prices map[string]money.Amount, findCarrier func(phone string) string) *CarrierVendor {
	t.Helper()
	vendor := &CarrierVendor{}
	vendor.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Phone string }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		carrier := findCarrier(request.Phone)
		price, isSupported := prices[carrier]
		vendor.mu.Lock()
		vendor.calls = append(vendor.calls, CarrierCall{Phone: request.Phone, Price: price})
		vendor.mu.Unlock()
		if isSupported {
			fmt.Fprintf(w, `{"verdict": "match", "billed": true, "carrier": %q}`, carrier)
		} else {
			fmt.Fprint(w, `{"verdict": "unsupported", "billed": false}`)
		}
	}))
	t.Cleanup(vendor.Close)
	return vendor
}

// FormatEntry returns an item of a config's vendors list. extraKeys is YAML in flow style.
func (v *CarrierVendor) FormatEntry(name, extraKeys string) string {
	return fmt.Sprintf(`{name: %q, endpoint: %q, %s, %s}`, name, v.URL, Unlimited, extraKeys)
}

// Calls returns every call so far.
func (v *CarrierVendor) Calls() []CarrierCall {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.calls)
}

// SumBills returns the total that the vendor has billed.
func (v *CarrierVendor) SumBills() (total money.Amount) {
	for _, call := range v.Calls() {
		total += call.Price
	}
	return total
}

package systemtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// RequireAccounted checks the billing guarantees by comparing the ledger with the vendors' own records.
//
// The number of repeated bills that is allowed never comes from the ledger. It is the number of responses that a vendor corrupted or
// dropped, plus maxLostResponses, the most that the test's own faults can lose.
// phoneByID maps each verification id to its identity's phone.
func RequireAccounted(
	t testing.TB, s *System, phoneByID map[string]string, maxLostResponses int, vendors ...*Vendor,
) (billed, inDoubt int) {
	t.Helper()
	a := accounts{ledger: s.ReadLedger(), phoneByID: phoneByID, maxLostResponses: maxLostResponses}
	for _, vendor := range vendors {
		a.bill = append(a.bill, vendor.BilledCalls()...)
	}
	require.NoError(t, a.check())
	for _, call := range a.ledger {
		if call.Billing == outcome.InDoubt {
			inDoubt++
		}
	}
	return len(a.bill), inDoubt
}

// accounts holds the two records of the calls that RequireAccounted compares.
type accounts struct {
	bill             []simulator.Call
	ledger           []ledger.Call
	phoneByID        map[string]string
	maxLostResponses int
}

// identityAccount has the counts of one identity's calls.
type identityAccount struct {
	billCount       int
	spoiledCount    int // Bills whose response the vendor corrupted or dropped.
	unrecordedCount int // Bills that the ledger does not show as billed.
	inDoubtCount    int // Ledger entries that are or were in doubt.
}

func (a accounts) check() error {
	accountByPhone := map[string]identityAccount{}
	recordedRequestIDs := map[string]bool{}
	for _, call := range a.ledger {
		if call.Billing == outcome.InDoubt || call.WasInDoubt {
			phone := a.phoneByID[call.Verification]
			account := accountByPhone[phone]
			account.inDoubtCount++
			accountByPhone[phone] = account
		}
		if call.Billing == outcome.Billed {
			if recordedRequestIDs[call.RequestID] {
				return fmt.Errorf("bill %s is in the ledger twice", call.RequestID)
			}
			recordedRequestIDs[call.RequestID] = true
		}
	}
	for _, call := range a.bill {
		account := accountByPhone[call.Identity.Phone]
		account.billCount++
		if call.Scenario.IsInDoubt() {
			account.spoiledCount++
		}
		if !recordedRequestIDs[call.RequestID] {
			account.unrecordedCount++
		}
		delete(recordedRequestIDs, call.RequestID)
		accountByPhone[call.Identity.Phone] = account
	}
	if len(recordedRequestIDs) > 0 {
		return fmt.Errorf("the ledger shows %d bills that no vendor made", len(recordedRequestIDs))
	}

	// These totals exclude what the vendor's own spoiled responses explain.
	var repeatCount, inDoubtCount int
	for phone, account := range accountByPhone {
		if account.billCount > 1+account.inDoubtCount || account.unrecordedCount > account.inDoubtCount {
			return fmt.Errorf("the ledger does not account for the bills of %s: %+v", phone, account)
		}
		repeatCount += max(0, account.billCount-1-account.spoiledCount)
		inDoubtCount += max(0, account.inDoubtCount-account.spoiledCount)
	}
	if max(repeatCount, inDoubtCount) > a.maxLostResponses {
		return fmt.Errorf("%d repeated bills and %d calls in doubt, where the faults explain %d", repeatCount, inDoubtCount, a.maxLostResponses)
	}
	return nil
}

package dedupe

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
)

// archive is the value of the id key of a verification that has left its identity's state.
type archive struct {
	Snapshot    state.Snapshot      `cbor:"1,keyasint"`
	Fingerprint keyring.Fingerprint `cbor:"2,keyasint,omitempty"` // Empty if the identity was erased.
}

// A client's name is stored as the config has it, so the decoder must not insist on UTF-8.
var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxMapPairs: 1 << 30}.DecMode()

func encode[T state.State | archive](value T) (string, error) {
	encoded, err := cbor.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("encode %T: %w", value, err)
	}
	return string(encoded), nil
}

// decode returns the zero T for an empty body.
func decode[T state.State | archive](body string) (value T, _ error) {
	if body == "" {
		return value, nil
	}
	if err := decoder.Unmarshal([]byte(body), &value); err != nil {
		return value, fmt.Errorf("decode %T: %w", value, err)
	}
	return value, nil
}

func toLedgerCall(call state.Call, check identity.Check) ledger.Call {
	return ledger.Call{
		Entry:        call.ID,
		Verification: string(call.JobID),
		Check:        check,
		Client:       call.Client,
		Note:         call.Note,
		Vendor:       call.Vendor,
		Price:        call.Price,
		Day:          call.Day,
		StartedAt:    call.StartedAt.Time(),
		FinishedAt:   call.FinishedAt.Time(),
		Billing:      call.Billing,
		Kind:         call.Kind,
		Code:         call.Code,
		RequestID:    call.RequestID,
		Carrier:      call.Carrier,
		SimulatedFor: call.SimulatedFor,
	}
}

package state

import (
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// ImportedVendor is the vendor name of a result that was paid for elsewhere.
const ImportedVendor = "imported"

// ImportCommand is the input of Import.
type ImportCommand struct {
	ImportID   string
	Check      identity.Check
	Verdict    outcome.Verdict // Empty if it is unknown.
	VerifiedAt Timestamp
	Price      money.Amount // What each reuse saves.
	Replace    bool         // Overwrite an imported result that conflicts.
	ErasedAt   Timestamp    // When the identity was last erased, according to the erasure markers.
}

func (c ImportCommand) hasStored(record *Record) bool {
	return record != nil && record.ImportID == c.ImportID && record.FinishedAt == c.VerifiedAt && record.Verdict == c.Verdict
}

// ImportOutcome is the output of Import.
type ImportOutcome int

// The import outcomes.
const (
	ImportStored      ImportOutcome = iota
	ImportReplaced                  // It was stored in place of a conflicting import, which is now invalidated.
	ImportSuperseded                // The same result, or a newer one, is stored.
	ImportConflict                  // An import has given another verdict for the same time.
	ImportErased                    // It was verified before the identity was erased.
	ImportInvalidated               // It was verified before its verdict was invalidated.
	ImportUnusable                  // It has expired, or its verdict is unknown.
)

// Import stores a verdict that was paid for elsewhere. An unusable verdict is not stored, but it still ends the reuse
// of an older result, which it may contradict. An unknown verdict does that only to an imported result.
func (t *Transition) Import(command ImportCommand) ImportOutcome {
	if command.VerifiedAt <= command.ErasedAt {
		return ImportErased
	}
	if t.state.isRevoked(command.Verdict, command.VerifiedAt) {
		return ImportInvalidated
	}
	result := t.compareWithStored(command)
	if result != ImportStored && result != ImportReplaced {
		return result
	}
	if command.hasStored(t.state.Stored) {
		return result // The reply to the commit was lost.
	}

	expiresAt := command.VerifiedAt.Add(t.policy.TTLs.Of(command.Verdict))
	isUsable := command.Verdict != "" && t.now < expiresAt
	if result == ImportReplaced {
		if !isUsable { // Nothing will be stored that the old row could conflict with.
			t.RevokeVerdict(t.state.Stored.Verdict)
		}
		t.invalidateStored()
	}
	t.replaceRecord(&t.state.Stored, nil)
	if !isUsable {
		return ImportUnusable
	}

	t.state.Check = command.Check
	t.state.Stored = &Record{
		Result:     Result{Verdict: command.Verdict, Vendor: ImportedVendor},
		ID:         t.newID(),
		CreatedAt:  command.VerifiedAt,
		FinishedAt: command.VerifiedAt,
		ExpiresAt:  expiresAt,
		Price:      command.Price,
		ImportID:   command.ImportID,
		ImportedAt: t.now,
	}
	t.advance()
	return result
}

// compareWithStored returns ImportStored or ImportReplaced if the command takes precedence over the stored result.
func (t *Transition) compareWithStored(command ImportCommand) ImportOutcome {
	stored := t.state.Stored
	switch {
	case stored == nil || stored.SimulatedFor != "":
		return ImportStored
	case stored.Vendor != ImportedVendor && (command.Verdict == "" || stored.FinishedAt == command.VerifiedAt):
		return ImportSuperseded
	case stored.FinishedAt > command.VerifiedAt:
		return ImportSuperseded
	case stored.FinishedAt < command.VerifiedAt || command.Verdict == "":
		return ImportStored
	case stored.Verdict != command.Verdict && command.Replace:
		return ImportReplaced
	case stored.Verdict != command.Verdict:
		return ImportConflict
	case stored.ImportID == command.ImportID || t.freshResult() == nil: // The TTL may have been lengthened since the last import.
		return ImportStored
	}
	return ImportSuperseded
}

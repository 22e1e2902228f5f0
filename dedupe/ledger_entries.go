package dedupe

import (
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// ledgerEntries are what one change appends to the ledger. The history database receives the same values.
type ledgerEntries struct {
	calls       []ledger.Call
	corrections []ledger.Correction
	links       []ledger.Link
}

func (c *change) newLedgerEntries() ledgerEntries {
	entries := ledgerEntries{links: c.listLinks()}
	for _, call := range c.effects.Calls {
		entries.calls = append(entries.calls, toLedgerCall(call, c.next.Check))
	}
	for _, correction := range c.effects.Corrections {
		before := toLedgerCall(correction.Before, c.next.Check)
		after := toLedgerCall(correction.After, c.next.Check)
		entries.corrections = append(entries.corrections, ledger.NewCorrection(before, after))
	}
	return entries
}

// listLinks returns the links from each verification that has just finished to the calls that do not name it.
func (c *change) listLinks() (links []ledger.Link) {
	if c.restored != nil || !c.effects.StateChanged {
		return nil
	}
	snapshots := c.effects.Archived
	for _, record := range [...]*state.Record{c.next.Stored, c.next.Failed} {
		if record != nil && record.JobID != "" {
			snapshots = append(slices.Clip(snapshots), c.next.Snapshot(record))
		}
	}
	for _, snapshot := range snapshots {
		id := snapshot.Record.ID
		if previous := c.homeEntry().state.FindRecord(id); previous != nil && !previous.IsOpen() {
			continue
		}
		for _, call := range snapshot.Calls {
			if call.JobID != id {
				links = append(links, toLedgerCall(call, snapshot.Check).LinkTo(string(id)))
			}
		}
	}
	return links
}

func (e ledgerEntries) addTo(transaction *redisdb.Transaction, shardID shard.Shard) {
	for _, call := range e.calls {
		ledger.AddCall(transaction, shardID, call)
	}
	for _, correction := range e.corrections {
		ledger.AddCorrection(transaction, shardID, correction)
	}
	for _, link := range e.links {
		ledger.AddLink(transaction, shardID, link)
	}
}

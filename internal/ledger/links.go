package ledger

import (
	"context"
	"slices"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const linksKey = "links" // A stream in each shard.

// Link says that a call has served a verification other than its own, as when a single request and a batch share it.
type Link struct {
	Verification     string       `cbor:"1,keyasint"`
	CallID           string       `cbor:"2,keyasint"`
	CallVerification string       `cbor:"3,keyasint"`
	Day              calendar.Day `cbor:"4,keyasint"` // The call's.
}

// LinkTo returns the link from a verification to the call.
func (c Call) LinkTo(verification string) Link {
	return Link{Verification: verification, CallID: c.ID(), CallVerification: c.Verification, Day: c.Day}
}

// HasServed reports whether the call belongs to a verification, or is linked to it.
func (c Call) HasServed(verification string) bool {
	return c.Verification == verification || slices.Contains(c.OtherVerifications, verification)
}

// AddLink appends a link to the ledger.
func AddLink(transaction *redisdb.Transaction, shardID shard.Shard, link Link) {
	transaction.Add("XADD", shardID.Prefix()+linksKey, "*", "call", link.CallID, "verification", link.Verification)
}

// readLinks returns the further verifications of each call, by call id.
func (l *Ledger) readLinks(ctx context.Context, shardID shard.Shard, firstID string) (map[string][]string, error) {
	linked := map[string][]string{}
	stream, err := l.openCursor(ctx, shardID.Prefix()+linksKey, firstID)
	for err == nil && len(stream.page) > 0 {
		callID, _ := stream.page[0].Values["call"].(string)
		verification, _ := stream.page[0].Values["verification"].(string)
		if !slices.Contains(linked[callID], verification) {
			linked[callID] = append(linked[callID], verification)
		}
		err = stream.advance(ctx)
	}
	return linked, err
}

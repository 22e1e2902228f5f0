package dedupe

import (
	"context"
	"fmt"
	"maps"

	"github.com/fxamacker/cbor/v2"

	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

const markersAssociatedData = "erasure markers"

// markerFields is a part of the markers hash.
type markerFields map[string]int64

func (s *Store) newMarkersEvent(fields markerFields) event.Event {
	body, _ := cbor.Marshal(fields)
	sealed := s.Keyring().Current().Seal(string(body), markersAssociatedData)
	now := s.now()
	return event.Event{At: int64(now), Markers: &event.Markers{ID: event.NewID(now.Time()), Sealed: []byte(sealed)}}
}

func (s *Store) exportMarkers(ctx context.Context) ([]event.Event, error) {
	fields, err := s.readMarkerFields(ctx)
	if err != nil || len(fields) == 0 {
		return nil, err
	}
	return []event.Event{s.newMarkersEvent(fields)}, nil
}

// RestoreMarkers adds the erasure markers of events to those that Redis has.
func (s *Store) RestoreMarkers(ctx context.Context, events []event.Event) error {
	fields, err := s.readMarkerFields(ctx)
	if err != nil {
		return err
	}
	existing := maps.Clone(fields)
	for _, next := range events {
		saved := markerFields{}
		body, _, err := s.Keyring().Unseal(string(next.Markers.Sealed), markersAssociatedData)
		if err != nil { // They are under a secret that has left the keyring, so they could be any identity's.
			saved[secretMarkerPrefix+"unknown"] = next.At
		} else if err := decoder.Unmarshal([]byte(body), &saved); err != nil {
			return fmt.Errorf("decode erasure markers: %w", err)
		}
		for field, erasedAt := range saved {
			fields[field] = max(fields[field], erasedAt)
		}
	}

	transaction := redisdb.NewTransaction()
	for field, erasedAt := range fields {
		if erasedAt != existing[field] {
			transaction.Add("HSET", markersKey(), field, erasedAt)
		}
	}
	_, err = s.keyspaces[markersShard].Commit(ctx, transaction, redisdb.Durable)
	return err
}

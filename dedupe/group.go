package dedupe

import (
	"context"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// FindAdmitted returns the id of the verification that request's group has opened or joined for its identity, or "" if the identity's
// state has none. It lets a caller that has lost the result of Admit recover the id, and writes nothing.
func (s *Store) FindAdmitted(ctx context.Context, request state.Request) (state.ID, error) {
	v, err := s.loadOne(ctx, newIdentityView(s.Keyring(), request.Identity))
	if err != nil {
		return "", err
	}
	for _, entry := range v.entries {
		if record := entry.state.FindGroupRecord(request.Client, request.Group); record != nil {
			return record.ID, nil
		}
	}
	return "", nil
}

package identity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verifyonce/verifyonce/identity"
)

func TestCheckTypedToken_RejectsAnyMobileOrIDNumber(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, token := range []string{
		"13800000001", "+8613800000001", "138-0000-0001", "tel:13800000001x", "A7/138.0000.0001/2",
		"119999196001010019", "id=119999-19600101-0019",
	} {
		assert.ErrorIs(t, identity.CheckTypedToken(token, now), identity.ErrLooksPersonal, token)
	}
	for _, token := range []string{"", "signup", "SO-20270131-000123", "2027013113800000001999", "12000000001", "119999196001010018"} {
		assert.NoError(t, identity.CheckTypedToken(token, now), token)
	}
}

package vendorclient_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func TestForCheck_OverridesAHeaderInAnyCase(t *testing.T) {
	t.Parallel()
	vendor := vendorclient.Config{Mapping: vendorclient.Mapping{Headers: map[string]string{"Authorization": "base", "Accept": "base"}}}
	check := vendor.ForCheck(identity.IDName, "", vendorclient.Mapping{Headers: map[string]string{"authorization": "override"}})
	require.Equal(t, map[string]string{"authorization": "override", "Accept": "base"}, check.Mapping.Headers)
	require.Len(t, vendor.Mapping.Headers, 2)
}

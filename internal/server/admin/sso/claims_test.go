package sso

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/users"
)

func TestClaims_GiveTheNameAndTheGroups(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		config         users.OIDC
		claims         string
		expectedName   string
		expectedGroups []string
	}{
		{users.OIDC{}, `{"preferred_username":"ops1","email":"ops1@corp.example","groups":["a","b"]}`, "ops1", []string{"a", "b"}},
		{users.OIDC{}, `{"preferred_username":"ops\n1","email":"ops1@corp.example","groups":"a"}`, "ops1@corp.example", []string{"a"}},
		{users.OIDC{}, `{"groups":null}`, "subject", nil},
		{users.OIDC{NameClaim: "staff_id"}, `{"preferred_username":"ops1","staff_id":1024,"groups":[7]}`, "1024", []string{"7"}},
		{users.OIDC{GroupsClaim: "realm_access.roles"}, `{"groups":["a"],"realm_access":{"roles":["b"]}}`, "subject", []string{"b"}},
		{users.OIDC{GroupsClaim: "https://corp.example/roles"}, `{"https://corp.example/roles":["c"]}`, "subject", []string{"c"}},
	} {
		expected := admin.OIDCUser{Name: test.expectedName, Subject: "subject", Groups: test.expectedGroups}
		require.Equal(t, expected, claimSets{[]byte(test.claims)}.toUser(&test.config, "subject"), test.claims)
	}
}

package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/config"
)

func TestOIDCAndClientDefaults_AreValidated(t *testing.T) {
	t.Parallel()
	text := strings.NewReplacer(
		`password: "${ADMIN_PASSWORD}"`, `disable_passwords: true, oidc: {issuer: "https://sso.example", client_id: id, client_secret: s,
    groups: [{name: support, role: staff, client: orders}]}`,
		`{name: orders,`, `{name: orders, defaults: {purpose: signup, deadline: 30s},`,
	).Replace(validConfig)
	_, err := config.Parse([]byte(text), lookupTestEnv)
	require.NoError(t, err)

	for _, test := range []struct{ old, replacement, expected string }{
		{"https://sso.example", "http://sso.example", "admin.oidc.issuer: must be an https URL"},
		{"https://sso.example", "sso.example", "admin.oidc.issuer: must be an https URL"},
		{"client_id: id,", "", "admin.oidc.client_id: is required"},
		{"client_secret: s,", "", "admin.oidc.client_secret: is required"},
		{"client_id: id,", `client_id: id, redirect_url: "https://console.example/",`, "redirect_url: must be the console's URL"},
		{"{name: support, role: staff, client: orders}", "", "admin.oidc.groups: needs at least one entry"},
		{"role: staff", "role: scraper", "groups[0]: role must be staff, finance or admin"},
		{", client: orders", "", "groups[0]: role staff requires client"},
		{"client: orders", "client: other", "groups[0].client: is not one of the clients"},
		{"groups: [", "groups: [{name: support, role: admin}, ", "groups[1].name: is already in use"},
		{"disable_passwords: true,", "", "admin.password: is required"},
		{"purpose: signup", `purpose: "sign up"`, "clients[0].defaults.purpose: must be up to 64 ASCII"},
		{"purpose: signup", "purpose: for-13800000001", "clients[0].defaults.purpose: "},
		{"deadline: 30s", "deadline: 0s", "clients[0].defaults.deadline: must be at least 1s"},
	} {
		_, err := config.Parse([]byte(strings.Replace(text, test.old, test.replacement, 1)), lookupTestEnv)
		require.ErrorContains(t, err, test.expected)
	}

	_, err = config.Parse([]byte(strings.Replace(validConfig, "admin: {", "admin: {disable_passwords: true, ", 1)), lookupTestEnv)
	require.ErrorContains(t, err, "admin.disable_passwords: needs admin.oidc")
}

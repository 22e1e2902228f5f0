package config

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func (c *Config) validateOIDC(d *decoder) {
	oidc := c.Admin.OIDC
	if oidc == nil {
		d.require(!c.Admin.DisablePasswords, "admin.disable_passwords", "needs admin.oidc, or no user could sign in")
		return
	}
	issuer, isURL := parseHTTPURL(oidc.Issuer)
	d.require(isURL && (issuer.Scheme == "https" || vendorclient.IsLoopback(issuer.Hostname())), "admin.oidc.issuer",
		"must be an https URL with no query, such as https://sso.example/realms/staff")
	d.require(oidc.ClientID != "", "admin.oidc.client_id", "is required")
	d.require(oidc.ClientSecret != "", "admin.oidc.client_secret", "is required")
	redirect, isURL := parseHTTPURL(oidc.RedirectURL)
	d.require(oidc.RedirectURL == "" || (isURL && redirect.Path == users.OIDCCallbackPath), "admin.oidc.redirect_url",
		"must be the console's URL with the path "+users.OIDCCallbackPath)

	d.require(len(oidc.Groups) > 0, "admin.oidc.groups", "needs at least one entry, such as {name: ops, role: admin}")
	names := uniqueValues{}
	for index, group := range oidc.Groups {
		path := fmt.Sprintf("admin.oidc.groups[%d]", index)
		d.require(group.Name != "", path+".name", "is required")
		d.report(path+".name", names.add(group.Name))
		d.report(path, group.Validate())
		c.validateClientReference(d, path+".client", group.Client)
	}
}

// validateClientReference accepts an empty name.
func (c *Config) validateClientReference(d *decoder, path, name string) {
	isConfigured := slices.ContainsFunc(c.Clients, func(client Client) bool { return client.Name == name })
	d.require(name == "" || isConfigured, path, "is not one of the clients")
}

// parseHTTPURL accepts an absolute http or https URL that has no credentials, query or fragment.
func parseHTTPURL(text string) (_ *url.URL, isValid bool) {
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	isHTTP := parsed.Scheme == "https" || parsed.Scheme == "http"
	return parsed, isHTTP && parsed.Host != "" && parsed.User == nil && parsed.RawQuery == "" && parsed.Fragment == ""
}

package users

import "slices"

// OIDC configures sign-in through an OpenID Connect provider.
type OIDC struct {
	Issuer       string   `yaml:"issuer"`
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	RedirectURL  string   `yaml:"redirect_url"` // Default: OIDCCallbackPath on the host that the browser has requested.
	Scopes       []string `yaml:"scopes"`       // Besides openid. Default: profile, email, and groups if the provider lists it.
	NameClaim    string   `yaml:"name_claim"`   // Default: preferred_username, or else email, or else sub.
	GroupsClaim  string   `yaml:"groups_claim"` // Default: groups.
	Groups       []Group  `yaml:"groups"`
}

// OIDCCallbackPath is where the provider sends the browser back to.
const OIDCCallbackPath = "/signin/oidc/callback"

// Group maps the members of one of the provider's groups to a role and a client.
type Group struct {
	Name   string `yaml:"name"`
	Role   Role   `yaml:"role"`
	Client string `yaml:"client"`
}

// Validate returns the first validation error. Package config checks the name, and that the client exists.
func (g Group) Validate() error { return validateRole(g.Role, g.Client) }

// MapUser returns a user with the role and client of the first configured group for which isMember is true.
func (o OIDC) MapUser(name string, isMember func(group string) bool) (_ User, hasRole bool) {
	index := slices.IndexFunc(o.Groups, func(group Group) bool { return isMember(group.Name) })
	if index < 0 {
		return User{}, false
	}
	return User{Name: name, Role: o.Groups[index].Role, Client: o.Groups[index].Client}, true
}

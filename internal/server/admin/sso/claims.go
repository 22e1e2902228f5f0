package sso

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/users"
)

// maxNameLength is in bytes. The name must fit in the session cookie.
const maxNameLength = 256

// claimSets are JSON objects about one user, in order of precedence.
type claimSets []json.RawMessage

// findClaim treats name first as a literal claim name, which may contain dots, and then as a path such as realm_access.roles.
func (c claimSets) findClaim(name string) gjson.Result {
	for _, claims := range c {
		for _, path := range []string{gjson.Escape(name), name} {
			if value := gjson.GetBytes(claims, path); value.Type != gjson.Null {
				return value
			}
		}
	}
	return gjson.Result{}
}

func (c claimSets) findGroups(config *users.OIDC) gjson.Result {
	return c.findClaim(cmp.Or(config.GroupsClaim, "groups"))
}

// findName returns an empty string if no claim has a printable name.
func (c claimSets) findName(config *users.OIDC) string {
	claimNames := []string{"preferred_username", "email"}
	if config.NameClaim != "" {
		claimNames = []string{config.NameClaim}
	}
	for _, claimName := range claimNames {
		name := strings.TrimSpace(c.findClaim(claimName).String())
		if name != "" && len(name) <= maxNameLength && !strings.ContainsFunc(name, unicode.IsControl) {
			return name
		}
	}
	return ""
}

func (c claimSets) toUser(config *users.OIDC, subject string) admin.OIDCUser {
	user := admin.OIDCUser{Name: cmp.Or(c.findName(config), subject), Subject: subject}
	for _, group := range c.findGroups(config).Array() { // A single value counts as a list of one.
		user.Groups = append(user.Groups, group.String())
	}
	return user
}

package cli

import (
	"context"

	"github.com/verifyonce/verifyonce/internal/server/admin/sso"
	"github.com/verifyonce/verifyonce/internal/users"
)

func (c *doctorCommand) checkSignIn(ctx context.Context, config users.Config) {
	warnIf(config.DisablePasswords && config.MetricsToken == "", "admin", "passwords are disabled, so Prometheus needs a metrics_token")
	if config.OIDC != nil {
		c.reportResult("admin.oidc", "the provider responds", sso.CheckProvider(ctx, config.OIDC))
	}
}

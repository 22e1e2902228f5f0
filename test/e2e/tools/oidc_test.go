//go:build tools

package tools

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestOIDC_SignsInInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		provider := systemtest.StartOIDCProvider(t)
		s := systemtest.Start(t, systemtest.Setup{Admin: provider.FormatConfig() + ", idle_timeout: 1h"}, 1, 0)
		b.base = s.APIs[0].AdminURL
		b.open("/signin/oidc/callback?code=1&state=wrong")
		b.waitForText("#problem", "This sign-in has expired, or was started in another browser. Sign in again.")
		b.checkPage("oidc-wrong-state")

		b.open("/money")
		b.waitForText("#oidc", "Sign in with your company account")
		b.checkPage("oidc-with-passwords")
		provider.SetAccount(systemtest.OIDCAccount{IDToken: systemtest.Claims{"groups": "it", "exp": time.Now().Add(-time.Minute).Unix()}})
		b.click("#oidc")
		b.waitForText("#problem", "The token from the single sign-on service is invalid or has expired. Try again, or tell your administrator.")

		s.EditConfig("idle_timeout:", "disable_passwords: true, idle_timeout:")
		s.Reload()
		provider.SetUser("visitor")
		b.click("#oidc")
		b.waitForText("#problem", "Your account is in no group that may use this console. Ask your administrator for access.")
		b.checkPage("oidc-no-group")

		provider.SetUser("<i>operator</i>@corp.example", "it")
		b.click("#oidc")
		require.Equal(t, "/money", b.evaluate("location.pathname"))
		require.Contains(t, b.text(".who"), "<i>operator</i>@corp.example")
		b.checkPage("oidc-signed-in")

		// A page whose session ends goes to the sign-in page by itself, and the user returns to it.
		b.open("/find")
		sessionKey := s.Redis.FindKeys("vo:*:session:*")[0]
		require.NoError(t, s.Redis.Client.Del(t.Context(), sessionKey).Err())
		b.waitForText("#oidc", "Sign in with your company account")
		b.click("#oidc")
		require.Equal(t, "/find", b.evaluate("location.pathname"))
		require.Empty(t, b.takeErrors())

		// asynqmon polls every 8 s, so a session that those requests extended would never end.
		if b.viewport == viewports[0] {
			s.EditConfig("idle_timeout: 1h", "idle_timeout: 10s")
			s.Reload()
			b.open("/asynqmon/")
			redistest.WaitUntil(t, "the session has ended", func() bool {
				return len(s.Redis.FindKeys("vo:*:session:*")) == 0
			})
		}
	})
}

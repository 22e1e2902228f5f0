//go:build tools

package tools

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestBanners_AppearAndClearInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		const lending = "<b>lending</b>"
		backup := systemtest.StartVendor(t)
		primary := systemtest.StartVendor(t)
		s := systemtest.Start(t, systemtest.Setup{
			Vendors: []string{
				primary.FormatEntry("main", systemtest.Unlimited),
				backup.FormatEntry("backup", systemtest.Unlimited+`, budget: {daily: "3.00"}`),
			},
			Admin:   systemtest.FormatUsers(),
			Orders:  `budget: {daily: "1.80"}`,
			Lending: "quota: {limit: 2, window: 24h}",
		}, 1, 1)
		api := s.APIs[0]
		b.signIn(api.AdminURL, "admin", systemtest.AdminPassword)
		b.waitForText("#vendors", "no recent call")
		require.Empty(t, b.text("#banners"))

		primary.Stop()
		api.VerifyAll(systemtest.NewRequests(0, 6)...)
		api.AsLending().VerifyAll(systemtest.NewRequests(6, 2)...)
		s.Redis.Do("config", "set", "maxmemory", s.Redis.InfoInt("used_memory")*110/100)
		b.waitForText("#banners", "Calls to the vendor %s are failing (%s): %s.",
			"main", b.lang.Code("phone_id_name"), b.lang.Code("unavailable"))
		b.waitForText("#banners", "The budget of the client %s is spent. It gets only stored results.", "orders")
		b.waitForText("#banners", "The client %s has used up its quota, so its requests are rejected until the quota renews.", lending)
		b.waitForText("#banners .warn", "The vendor %s has used %d%% of its %s: %s of %s.",
			"backup", 80, strings.ToLower(b.lang.Code("daily")), "2.40", "3.00")
		b.waitForText("#banners", "Redis")
		require.Equal(t, "0", b.evaluate(`document.querySelectorAll("#banners b").length`), "a client's name stays text")
		b.checkPage("banners-overview")
		b.open("/person")
		b.waitForText("#banners", "Further conditions: %d. An admin can see them all on the overview.", 1)
		b.checkPage("banners-person")

		s.Redis.Do("config", "set", "maxmemory", 0)
		s.EditConfig(`"3.00"`, `"300"`)
		s.EditConfig(`"1.80"`, `"180"`)
		s.EditConfig("limit: 2,", "limit: 200,")
		s.Reload()
		primary.Start()
		for n := 100; len(primary.Calls()) == 0; n++ {
			redistest.WaitUntil(t, "the breaker allows a probe", func() bool {
				state, err := s.Service().Snapshot().Vendors[0].ReadBreaker(t.Context())
				return err == nil && state.FirstProbe.NextAt.Before(s.Service().Conn.MonotonicNow())
			})
			api.VerifyAll(systemtest.NewRequest(n))
		}
		redistest.WaitUntil(t, "no banner is left", func() bool {
			return b.evaluate(`document.querySelector("#banners").children.length`) == "0"
		})
		b.checkPage("banners-cleared")
	})
}

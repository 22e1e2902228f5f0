package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/vendorclient"
)

const minKeyLength = 16

type doctorCommand struct {
	program.ConfigFlag

	hasFailed bool
}

// reportResult prints successText if err is nil, and otherwise calls reportFailure.
func (c *doctorCommand) reportResult(subject, successText string, err error) (isOK bool) {
	if err != nil {
		c.reportFailure(subject, err)
		return false
	}
	fmt.Printf("ok    %s: %s\n", subject, successText)
	return true
}

// reportFailure prints err, whose text must include the fix, and makes the command fail.
func (c *doctorCommand) reportFailure(subject string, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Printf("FAIL  %s: %s\n", subject, line)
	}
	c.hasFailed = true
}

func printWarning(subject, advice string) { fmt.Printf("warn  %s: %s\n", subject, advice) }

func warnIf(condition bool, subject, advice string) {
	if condition {
		printWarning(subject, advice)
	}
}

func (c *doctorCommand) Run(ctx context.Context) error {
	cfg, err := config.Load(c.Config)
	if c.reportResult("config", c.Config+" is valid", err) {
		c.checkKeys(cfg)
		c.checkSignIn(ctx, cfg.Admin)
		c.checkRedis(ctx, cfg)
		c.checkVendors(ctx, cfg)
	}
	if c.hasFailed {
		return errors.New("fix the checks that are marked FAIL")
	}
	return nil
}

func (c *doctorCommand) checkKeys(cfg *config.Config) {
	const advice = "is easy to guess: generate one with openssl rand -hex 16"
	warnIf(!cfg.Admin.DisablePasswords && len(cfg.Admin.Password) < minKeyLength, "admin", "the password "+advice)
	warnIf(cfg.Admin.MetricsToken != "" && len(cfg.Admin.MetricsToken) < minKeyLength, "admin", "the metrics token "+advice)
	for _, client := range cfg.Clients {
		warnIf(len(client.Key) < minKeyLength, "client "+client.Name, "the key "+advice)
	}
	if tlsConfig, err := cfg.TLS.Load(); tlsConfig != nil || err != nil {
		c.reportResult("tls", "the certificate loads", err)
	}
}

func (c *doctorCommand) checkRedis(ctx context.Context, cfg *config.Config) {
	service, err := app.Connect(ctx, cfg, slog.Default())
	if !c.reportResult("redis", "reachable, and its data matches the secret", err) {
		return
	}
	defer service.Close()

	var nodes []string
	for _, node := range service.Conn.Primaries() {
		nodes = append(nodes, fmt.Sprintf("version %s, %s, append-only file %t, %d replica(s)", node.Version, node.EvictionPolicy,
			node.AppendOnly, node.Replicas))
		warnIf(node.MaxMemory == 0, "redis", "has no memory limit, so requests are not rejected before memory runs out: set maxmemory")
	}
	if !c.reportResult("redis", strings.Join(nodes, "; "), service.Preflight(ctx)) {
		return
	}
	c.checkWrites(ctx, service.Conn)

	if format, err := service.Store.StoredFormat(ctx); err == nil && format < dedupe.CurrentFormat {
		printWarning("redis", "has data of an earlier release, which api or worker will migrate at startup: see CHANGELOG.md")
		if service.Conn.NearlyFull() { // The other conditions can be read only in the current format.
			c.reportFailure("redis", errors.New("is over 80% of its memory limit, so new jobs are rejected: raise maxmemory"))
		}
		c.checkSimulators(ctx, service)
		return
	}

	c.checkDatabase(ctx, service)
	c.checkConditions(ctx, service)
	c.checkSimulators(ctx, service)
	c.checkStoredData(ctx, service)
	c.checkProcesses(ctx, service)
}

func (c *doctorCommand) checkStoredData(ctx context.Context, service *app.Service) {
	warnings, err := service.ListConfigWarnings(ctx)
	if err != nil {
		c.reportFailure("redis", err)
	}
	for _, warning := range warnings {
		printWarning(warning.Subject, warning.Advice)
	}
}

func (c *doctorCommand) checkSimulators(ctx context.Context, service *app.Service) {
	clients, err := service.NewVendorClients(ctx, service.Config())
	if err != nil {
		c.reportFailure("vendors", err)
	}
	for index, client := range clients {
		subject := formatOfferName(service.Config().Offers[index].VendorLimits)
		isSimulator := client.IsSimulator(ctx)
		if isSimulator && client.HasRealPeer(ctx, clients) {
			c.reportFailure(subject, errors.New("is the simulator, which is never used beside a real vendor: remove it (no paid result is lost)"))
		} else {
			warnIf(isSimulator, subject, "is the simulator, so its verdicts are made up")
		}
	}
}

// checkWrites runs for over 1 s, because Redis calls fsync once a second and a slow disk delays writes only then.
func (c *doctorCommand) checkWrites(ctx context.Context, conn *redisdb.Conn) {
	health := conn.CheckHealth(ctx)
	deadline := time.Now().Add(1300 * time.Millisecond)
	for health.Err == nil && time.Now().Before(deadline) && syncutil.Sleep(ctx, 100*time.Millisecond) {
		health = conn.CheckHealth(ctx)
	}
	c.reportResult("redis", fmt.Sprint("durable writes took at most ", health.SlowestWrite.Round(100*time.Microsecond)), health.Err)
	warnIf(health.Warning() != "", "redis", health.Warning())
}

func formatOfferName(offer limiter.VendorLimits) string {
	return strings.TrimSuffix("vendor "+offer.Vendor+", "+string(offer.Check), ", ")
}

func (c *doctorCommand) checkVendors(ctx context.Context, cfg *config.Config) {
	for _, offer := range cfg.Offers {
		address, err := vendorclient.CheckConnectivity(ctx, offer.ClientConfig)
		if err != nil {
			err = fmt.Errorf("%w: check its endpoint, DNS and the firewall", err)
		}
		subject := formatOfferName(offer.VendorLimits)
		c.reportResult(subject, address+" accepts connections (its keys are not tested, since a call is billed)", err)
		warnIf(offer.Price == 0, subject, "has no price, so reports show no costs: set price")
	}
	for _, vendor := range cfg.Vendors {
		warnIf(!vendor.Budget.IsSet(), "vendor "+vendor.Name, "has no budget, so its spending is unlimited: set budget.daily")
	}
}

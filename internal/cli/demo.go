package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/app/apiserver"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/logwriter"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/users"
)

type demoCommand struct {
	Listen      string  `default:"127.0.0.1:8080" help:"Listen address of the API. If it is in use and --key is not set, a free port is used."`
	Key         *string `help:"A fixed client key, for scripts and CI (default: a random one)."`
	AdminListen string  `default:"127.0.0.1:8081" help:"Listen address of the console and asynqmon, the queue monitor."`
	Traffic     bool    `default:"true" negatable:"" help:"Send synthetic requests continuously, so that the console has data to show."`
}

// The vendor is always the simulator, because the embedded store would lose paid results on exit.
const demoConfig = `
redis: {url: "redis://%s", accept_data_loss: true}
database: {url: "sqlite:verifyonce.db"}
secret: %q
admin:
  password: %q
  users:
    - {name: staff, password_hash: %[4]q, role: staff, client: orders}
    - {name: finance, password_hash: %[4]q, role: finance}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
  - {name: lending, key: %q}
vendors:
  - name: simulated
    endpoint: "http://%s/"
    price: "0.30"
    checks: {id_name: {price: "0.20"}, phone_name: {price: "0.25"}}
    rate: {limit: 50, window: 1s}
    budget: {daily: "2000.00"}
`

const (
	anyLoopbackPort   = "127.0.0.1:0"
	demoRequestCount  = 100
	demoIdentityCount = 2000
)

func (c *demoCommand) Run(ctx context.Context) error {
	key := rand.Text()
	if c.Key != nil {
		key = *c.Key
	}
	if err := config.ValidateKey(key); err != nil {
		return fmt.Errorf("--key %w", err)
	}
	program.IgnoreBrokenPipe()
	log := slog.New(logwriter.New(os.Stderr, func(output io.Writer) slog.Handler {
		return slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelWarn})
	}))
	slog.SetDefault(log)

	// The store and the vendor outlive ctx, so that the worker can finish its calls.
	detachedCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	storeAddress, err := startEmbeddedStore(detachedCtx)
	if err != nil {
		return err
	}
	vendor := simulator.New(simulator.Settings{Delay: 800 * time.Millisecond})
	vendorListener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyLoopbackPort)
	if err != nil {
		return err
	}
	go app.Serve(detachedCtx, vendorListener, log, vendor) //nolint:errcheck // A failure appears as failed calls.

	password := rand.Text()[:12]
	hash, err := users.HashPassword(password)
	if err != nil {
		return err
	}
	text := fmt.Sprintf(demoConfig, storeAddress, newSecret(), password, hash, rand.Text(), vendorListener.Addr())
	cfg, err := config.Parse([]byte(text), func(string) (string, bool) { return key, true })
	if err != nil {
		return err
	}
	directory, err := os.MkdirTemp("", "verifyonce-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	cfg.Database.ResolvePath(directory)
	return app.Run(ctx, cfg, log, func(service *app.Service) error { return c.serve(ctx, service, vendor) })
}

func (c *demoCommand) serve(ctx context.Context, service *app.Service, vendor *simulator.Simulator) error {
	service.IsDemo = true
	listeners, err := service.Listen(ctx, c.Listen, c.AdminListen)
	if errors.Is(err, syscall.EADDRINUSE) && c.Key == nil { // A script that has a fixed key relies on the address too.
		listeners, err = service.Listen(ctx, anyLoopbackPort, anyLoopbackPort)
	}
	if err != nil {
		return err
	}
	if err := listeners.RequireBoth(); err != nil {
		return err
	}
	apiURL := formatLocalURL(listeners.API.Addr())
	cfg := service.Config()
	clients := []*client.Client{client.New(apiURL, cfg.Clients[0].Key), client.New(apiURL, cfg.Clients[1].Key)}

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return apiserver.Serve(groupCtx, service, listeners) })
	group.Go(func() error { return service.RunWorker(groupCtx, nil) })
	group.Go(func() error {
		if err := demonstrateDeduplication(groupCtx, clients[0], vendor); err != nil && ctx.Err() == nil {
			return err
		}
		body, _ := json.Marshal(apitypes.ToAPIRequest(simulator.NewIdentity(1)))
		fmt.Printf(`
Send a request yourself (use made-up identities only):

  curl %s/v1/verifications -H 'Authorization: Bearer %s' -H 'Prefer: wait=10' -d '%s'

Console   %[4]s/
asynqmon  %[4]s/asynqmon/
Sign in as admin with password %s, or as staff or finance with the same password.

`, apiURL, cfg.Clients[0].Key, body, formatLocalURL(listeners.Admin.Addr()), cfg.Admin.Password)
		if c.Traffic {
			fmt.Println("Synthetic requests continue, so the console shows more than those above. --no-traffic disables them.")
		}
		fmt.Println("Serving until Ctrl-C. All data is discarded on exit.")
		if c.Traffic {
			sendTraffic(groupCtx, clients)
		}
		return nil
	})
	return group.Wait()
}

// formatLocalURL replaces a wildcard address with loopback, because clients send a request for the wildcard through HTTP_PROXY.
func formatLocalURL(listenAddress net.Addr) string {
	address := netip.MustParseAddrPort(listenAddress.String())
	if address.Addr().IsUnspecified() {
		return fmt.Sprintf("http://127.0.0.1:%d", address.Port())
	}
	return "http://" + address.String()
}

func demonstrateDeduplication(ctx context.Context, api *client.Client, vendor *simulator.Simulator) error {
	fmt.Printf("Sending %d identical requests at once...\n", demoRequestCount)
	var (
		results [demoRequestCount]client.Verification
		group   errgroup.Group
	)
	for index := range results {
		group.Go(func() (err error) {
			results[index], err = api.Verify(ctx, apitypes.ToAPIRequest(simulator.NewIdentity(0)))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	countsByVerdict := map[client.Verdict]int{}
	for _, result := range results {
		countsByVerdict[result.Verdict]++
	}
	for verdict, count := range countsByVerdict {
		fmt.Printf("%d results: %s\n", count, verdict)
	}
	fmt.Printf("The vendor's own bill: %d call(s) billed\n", len(vendor.BilledCalls()))
	return nil
}

// sendTraffic sends bursts of requests, mostly for recently requested identities.
//
//nolint:gosec // Made-up traffic needs no strong randomness.
func sendTraffic(ctx context.Context, clients []*client.Client) {
	for index := 0; ; index++ {
		interval := time.Duration(170+90*math.Sin(float64(index)/50)) * time.Millisecond
		if !syncutil.Sleep(ctx, interval) {
			return
		}
		subject := simulator.NewIdentity(100 + (index/3+mathrand.N(12))%demoIdentityCount)
		api := clients[mathrand.N(3)/2] // The first client sends two thirds of the requests.
		_, _ = api.Submit(ctx, apitypes.ToAPIRequest(subject))
	}
}

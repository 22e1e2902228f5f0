package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/simulator"
)

type simulateCommand struct {
	Listen string               `default:"127.0.0.1:9000" help:"Listen address."`
	Delay  time.Duration        `default:"200ms" help:"The latency of each response."`
	Limit  int                  `help:"Throttle calls above this number in each --window (default: no limit)."`
	Window time.Duration        `default:"1s" help:"The window of --limit."`
	Script []simulator.Scenario `placeholder:"SCENARIO" help:"One scenario for each of the first calls, in order. See --fault for the names."`
	Fault  simulator.Scenario   `placeholder:"SCENARIO" help:"The scenario for every call after --script: unavailable, throttled, no_credit, bad_key, rejected, hang_up, silence, garbage, redirect, or a code of the protocol."`
}

func (c *simulateCommand) Run(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return err
	}
	fmt.Printf("Simulated vendor at http://%[1]s/, its bill at http://%[1]s/bill. Key secret: %s\n", listener.Addr(), simulator.Secret)
	vendor := simulator.New(simulator.Settings{Delay: c.Delay, Limit: c.Limit, Window: c.Window, Script: c.Script, Fault: c.Fault})
	return app.Serve(ctx, listener, slog.Default(), vendor)
}

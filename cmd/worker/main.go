// Command worker calls vendors for the verifications that the API has accepted.
package main

import (
	"context"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/program"
)

type command struct {
	program.ConfigFlag
	program.WatchConfigFlag
	program.VersionFlag

	AdminListen string `placeholder:"ADDRESS" help:"Listen address for metrics and health checks, such as 127.0.0.1:8082 (default: none)."`
}

func (c *command) Run(ctx context.Context) error {
	program.IgnoreBrokenPipe()
	program.TuneGC()
	return app.RunFile(ctx, c.Config, c.WatchConfig, func(service *app.Service) error {
		listeners, err := service.Listen(ctx, "", c.AdminListen)
		if err != nil {
			return err
		}
		return service.RunWorker(ctx, listeners.Admin)
	})
}

func main() {
	program.Main("worker", "Run a verifyonce worker, which takes queued jobs and calls the vendors.", &command{})
}

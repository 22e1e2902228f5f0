// Command api serves the verification API and the console.
package main

import (
	"context"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/app/apiserver"
	"github.com/verifyonce/verifyonce/internal/program"
)

type command struct {
	program.ConfigFlag
	program.WatchConfigFlag
	program.VersionFlag

	Listen      string `default:"127.0.0.1:8080" help:"Listen address of the API."`
	AdminListen string `default:"127.0.0.1:8081" help:"Listen address of the console, the queue monitor (asynqmon) and metrics."`
}

func (c *command) Run(ctx context.Context) error {
	program.IgnoreBrokenPipe()
	program.TuneGC()
	return app.RunFile(ctx, c.Config, c.WatchConfig, func(service *app.Service) error {
		listeners, err := service.Listen(ctx, c.Listen, c.AdminListen)
		if err != nil {
			return err
		}
		return apiserver.Serve(ctx, service, listeners)
	})
}

func main() { program.Main("api", "Serve the verifyonce HTTP API.", &command{}) }

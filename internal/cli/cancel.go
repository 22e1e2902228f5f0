package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/program"
)

type cancelCommand struct {
	program.ConfigFlag

	Client string `required:"" placeholder:"NAME" help:"The client's name. It may be one that has been removed from the config."`
}

func (c *cancelCommand) Run(ctx context.Context) error {
	return withService(ctx, c.Config, func(service *app.Service) error {
		if err := service.Migrate(ctx); err != nil {
			return err
		}
		err := service.Audit.Probe()
		if err != nil {
			return err
		}
		count, err := service.Store.CancelAll(ctx, c.Client)
		err = cmp.Or(err, auditCommand(service, "cancel", slog.String("client", c.Client), slog.Int("count", count)))
		if err != nil {
			return err
		}
		if count == 0 && service.Snapshot().Clients[c.Client] == nil {
			return fmt.Errorf("--client %q has no open verifications and is not a client in %s: check its spelling", c.Client, c.Config)
		}
		fmt.Printf("Cancelled %d verification(s). Verifications that another client has requested, and calls already sent, continue.\n", count)
		return nil
	})
}

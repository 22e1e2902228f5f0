package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/program"
)

const detachConsequences = `The next database that a process opens takes over the ledger and the verifications that Redis still has.
Older calls, and the rows of all archived requests, stay in the current database only.
`

type detachDatabaseCommand struct {
	program.ConfigFlag

	Yes bool `help:"Do not ask for confirmation."`
}

func (c *detachDatabaseCommand) Run(ctx context.Context) error {
	return withService(ctx, c.Config, func(service *app.Service) error {
		fmt.Print(detachConsequences)
		if err := confirm(ctx, c.Yes, "nothing was changed"); err != nil {
			return err
		}
		if err := service.Audit.Probe(); err != nil {
			return err
		}
		location, err := archive.Detach(ctx, service.Conn)
		if err != nil {
			return err
		}
		fmt.Printf("Detached from %s.\n", cmp.Or(location, "no database"))
		return auditCommand(service, "detach database", slog.String("database", location))
	})
}

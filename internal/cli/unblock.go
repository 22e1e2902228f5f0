package cli

import (
	"context"
	"fmt"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/program"
)

type unblockCommand struct {
	program.ConfigFlag
	numberFlags
}

func (c *unblockCommand) Run(ctx context.Context) error {
	numbers, err := c.readNumbers(ctx)
	if err != nil {
		return err
	}
	return withService(ctx, c.Config, func(service *app.Service) error {
		if err := service.Migrate(ctx); err != nil {
			return err
		}
		for _, field := range []identity.Field{identity.FieldPhone, identity.FieldIDNumber} {
			if numbers.Get(field) == "" {
				continue
			}
			if err := service.Revocation.Unblock(ctx, newOperator(), field, numbers.Get(field)); err != nil {
				return err
			}
		}
		fmt.Println("Today's limits.guesses count is reset for every client. No result was erased.")
		return nil
	})
}

package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/revocation"
)

type forgetCommand struct {
	program.ConfigFlag
	identityFlags

	By *identity.Field `enum:"phone,id_number" placeholder:"FIELD" help:"Erase every verification with this phone or id_number, whatever its other fields."`
}

func (c *forgetCommand) Run(ctx context.Context) error {
	return withService(ctx, c.Config, func(service *app.Service) error {
		subjects, err := c.readSubjects(ctx)
		if err != nil {
			return err
		}
		if err := service.Migrate(ctx); err != nil {
			return err
		}
		erasedCount := 0
		for _, subject := range subjects {
			erased, err := service.Revocation.Erase(ctx, newOperator(), revocation.Subject{Identity: subject})
			if err != nil {
				return err
			}
			erasedCount += len(erased)
		}
		fmt.Printf("Erased %d verification(s). The ledger and the totals are kept; they contain no personal data.\n", erasedCount)
		if c.By != nil && service.Store.HasUntagged(ctx) {
			fmt.Println("Results from before the upgrade cannot be found by one number. Until they expire, also run forget with all three fields.")
		}
		return nil
	})
}

// readSubjects returns more than one identity if earlier releases stored the name in another form.
func (c *forgetCommand) readSubjects(ctx context.Context) ([]identity.Identity, error) {
	if c.By == nil {
		input, err := c.readFields(ctx)
		if err != nil {
			return nil, err
		}
		return c.Check.ParseForErasure(input, time.Now())
	}
	input, err := c.readMissingFields(ctx, *c.By)
	if err != nil {
		return nil, err
	}
	number, err := c.By.Parse(input[*c.By], time.Now())
	return []identity.Identity{identity.Identity{}.With(*c.By, number)}, err
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
)

type checkCommand struct {
	apiFlags
	identityFlags
	filejob.Note

	MaxAge time.Duration `placeholder:"1h" help:"Make a new billed call if the stored result is older than this (at least 1m)."`
	JSON   bool          `help:"Print the API's JSON response."`
}

func (c *checkCommand) Run(ctx context.Context) error {
	subject, err := c.readIdentity(ctx)
	if err != nil {
		return err
	}
	api := c.newClient()
	api.RetryFor = 3 * time.Second // The command is interactive, so it must fail quickly.
	request := apitypes.ToAPIRequest(subject)
	request.MaxAge = int(c.MaxAge.Seconds())
	request.Reference = c.Reference
	request.Purpose = c.Purpose

	result, err := api.Verify(ctx, request)
	switch {
	case c.JSON && result.ID != "":
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(result))
	case err != nil:
		return err
	case result.Detail != "":
		fmt.Printf("%s (%s)\n", result.Verdict, result.Detail)
	default:
		fmt.Println(result.Verdict)
	}
	fmt.Fprintf(os.Stderr, "verification %s, vendor %s, source %s\n", result.ID, result.Vendor, result.Source)
	if result.Simulated {
		fmt.Fprintln(os.Stderr, "This verdict is simulated, so it says nothing about the identity.")
	}
	return nil
}

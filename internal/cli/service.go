package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"os/user"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/revocation"
)

// withService loads the config, connects to Redis and calls run. Unlike app.Run, it runs no preflight check or migration.
func withService(ctx context.Context, configPath string, run func(*app.Service) error) error {
	cfg, err := config.Load(configPath)
	if err != nil {
		return err
	}
	service, err := app.Connect(ctx, cfg, slog.Default())
	if err != nil {
		return err
	}
	defer service.Close()
	return run(service)
}

const auditSource = "command line" // The source of every command's audit lines.

func newCaller() audit.Caller {
	userName := fmt.Sprint("uid ", os.Getuid())
	if account, err := user.Current(); err == nil {
		userName = account.Username
	}
	return audit.Caller{User: userName, RequestID: rand.Text()}
}

func newOperator() revocation.Operator {
	return revocation.Operator{Caller: newCaller(), Source: auditSource}
}

// auditCommand writes the line of an action that has happened. The command must have called Audit.Probe before it.
func auditCommand(service *app.Service, action string, attrs ...slog.Attr) error {
	service.Audit.Append(newCaller(), audit.Event{Action: action, Source: auditSource}, attrs...)
	return service.Audit.Sync()
}

type periodFlags struct {
	program.ConfigFlag
	ledger.Period
}

func (f periodFlags) withPeriod(ctx context.Context, run func(*app.Service, ledger.Period) error) error {
	return withService(ctx, f.Config, func(service *app.Service) error {
		period, err := f.Resolve(service.Config().Calendar)
		if err != nil {
			return err
		}
		return run(service, period)
	})
}

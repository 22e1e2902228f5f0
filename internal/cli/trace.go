package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/program"
)

type traceCommand struct {
	Logs []string `arg:"" optional:"" name:"log" help:"Search these log files of the APIs instead of the history database. Files named *.gz are decompressed."`

	ID   string `placeholder:"UUID" help:"A verification id, in place of a number. With no history database, its calls are listed."`
	Name string `help:"Add the column same_name, which says whether each request had this name. It needs the history database."`
	CSV  bool   `help:"Write CSV."`

	numberFlags
	program.ConfigFlag
}

var auditColumns = []string{
	"time", "action", "who", "user", "address", "forwarded_for", "check", "source", "reference", "purpose", "verification_id",
}

type numberFlags struct {
	Phone    string `help:"A mobile number. If no number is given, one is read from a prompt, which keeps it out of the shell's history."`
	IDNumber string `name:"id-number" help:"An ID number. If both numbers are given, each applies separately."`
}

func (c *traceCommand) Run(ctx context.Context) error {
	if c.Logs != nil {
		return c.traceLogs(ctx)
	}
	return withService(ctx, c.Config, func(service *app.Service) error {
		if service.Archive == nil && (c.ID == "" || c.Name != "") {
			return fmt.Errorf("name the log files to search, or else %w", archive.ErrNoDatabase)
		}
		query, err := c.readQuery(ctx)
		if err != nil {
			return err
		}
		if service.Archive == nil {
			return c.traceLedger(ctx, service, state.ID(query.IDs[0]))
		}
		return c.traceHistory(ctx, service, query)
	})
}

func (c *traceCommand) readQuery(ctx context.Context) (query archive.Query, err error) {
	id, isID := state.ParseID(strings.TrimSpace(c.ID))
	switch {
	case c.ID == "":
		query.Numbers, err = c.readNumbers(ctx)
	case c.Phone+c.IDNumber != "":
		err = errors.New("--id cannot be combined with --phone or --id-number")
	case !isID:
		err = errors.New("--id must be a verification id, which is a UUID")
	default:
		query.IDs = []string{string(id)}
	}
	if err == nil && c.Name != "" {
		query.Numbers.Name, err = identity.FieldName.Parse(c.Name, time.Now())
	}
	return query, err
}

func (c *traceCommand) traceLogs(ctx context.Context) error {
	if c.ID+c.Name != "" {
		return errors.New("--id and --name cannot be used with log files")
	}
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	numbers, err := c.readNumbers(ctx)
	if err != nil {
		return err
	}
	trace := audit.NewTrace(keyring.New(cfg.Secret, cfg.PreviousSecret), numbers)
	for _, path := range c.Logs {
		if err := readLog(ctx, trace, path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if !trace.HasAuditLines {
		return errors.New("no audit line was recognised in these files, so they prove nothing: " +
			"give the standard error of the APIs, as they wrote it or as Docker or `journalctl -o json` wraps it")
	}

	rows := [][]string{auditColumns}
	for _, line := range trace.Found {
		rows = append(rows, []string{
			formatTimestamp(line.Time, cfg.Calendar), line.Action, line.Who, line.User, line.Address, line.ForwardedFor, line.Check, line.Source,
			line.Reference, line.Purpose, line.Verification,
		})
	}
	if err := printRows(rows, c.CSV); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Found %d of the %d audit lines that refer to an identity.\n", len(trace.Found), trace.SearchedCount)
	if trace.OtherSecretCount > 0 {
		return fmt.Errorf("%d more were written under another secret and could not be searched: set previous_secret to that secret and rerun",
			trace.OtherSecretCount)
	}
	return nil
}

// readNumbers returns an identity that has a phone number, an ID number or both, and no name.
func (f numberFlags) readNumbers(ctx context.Context) (numbers identity.Identity, err error) {
	input := map[identity.Field]string{identity.FieldPhone: f.Phone, identity.FieldIDNumber: f.IDNumber}
	if f.Phone+f.IDNumber == "" {
		line, err := readLineOrObject(ctx, "Phone or ID number: ", input)
		if err != nil {
			return numbers, err
		}
		if input[identity.FieldPhone]+input[identity.FieldIDNumber] == "" {
			field, number, err := identity.ParseNumber(line, time.Now())
			return numbers.With(field, number), err
		}
	}
	for _, field := range []identity.Field{identity.FieldPhone, identity.FieldIDNumber} {
		if input[field] != "" {
			number, parseErr := field.Parse(input[field], time.Now())
			numbers = numbers.With(field, number)
			err = errors.Join(err, parseErr)
		}
	}
	return numbers, err
}

func readLog(ctx context.Context, trace *audit.Trace, path string) error {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return err
	}
	defer file.Close()
	var log io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		log, err = gzip.NewReader(file)
		if err != nil {
			return err
		}
	}
	return trace.Read(ctx, log)
}

// Package program has the code that the three commands share: flags, signals, logging and exit codes.
package program

import (
	"context"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/verifyonce/verifyonce/internal/logwriter"
)

// flushTimeout is how long an exiting process waits for its buffered log lines to be written.
const flushTimeout = 2 * time.Second

// version is set by the linker in release builds.
var version string

// Version returns the release version, or else the module version that the Go toolchain recorded.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// VersionFlag adds --version.
type VersionFlag struct {
	Version kong.VersionFlag `help:"Print the version."`
}

// ConfigFlag adds --config.
type ConfigFlag struct {
	Config string `short:"c" default:"verifyonce.yaml" env:"VERIFYONCE_CONFIG" placeholder:"FILE" help:"The config file (default: ${default})."`
}

// WatchConfigFlag adds --watch-config.
type WatchConfigFlag struct {
	WatchConfig bool `help:"Reload when the config file, a secret file that it refers to, or the TLS certificate changes."`
}

// Main parses the command line into root, and calls the chosen command's Run with a context.
// The first SIGINT or SIGTERM ends that context; a second kills the process.
func Main(name, description string, root any) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	slog.SetDefault(slog.New(logwriter.New(os.Stderr, func(output io.Writer) slog.Handler { return slog.NewJSONHandler(output, nil) })))
	log.SetOutput(redactingWriter{output: log.Writer()})

	parsed := kong.Parse(root, kong.Name(name), kong.Description(description), kong.ShortUsageOnError(),
		kong.Vars{"version": name + " " + Version()}, kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	err := parsed.Run()

	// The final error goes through the log writer, so that it follows the buffered lines and a blocked output cannot prevent the exit.
	writer := logwriter.HandlerOf(slog.Default()).Writer
	flushLog := func() { _ = writer.Flush(flushTimeout) } // There is nowhere to report its error.
	parsed.Stderr = writer
	parsed.Exit = func(code int) {
		flushLog()
		os.Exit(code)
	}
	parsed.FatalIfErrorf(err)
	flushLog()
}

// IgnoreBrokenPipe is for a long-running command, which must outlive the reader of its output. Any other command exits on SIGPIPE.
func IgnoreBrokenPipe() { signal.Ignore(syscall.SIGPIPE) }

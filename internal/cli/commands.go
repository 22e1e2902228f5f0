// Package cli holds the subcommands of verifyonce.
package cli

import (
	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/program"
)

// Commands is the command line.
type Commands struct {
	program.VersionFlag

	Demo       demoCommand       `cmd:"" help:"Run the API, a worker and the console in one process, with a simulated vendor and no Redis."`
	Init       initCommand       `cmd:"" help:"Write a config file with newly generated secrets."`
	Doctor     doctorCommand     `cmd:"" help:"Check the config, Redis, the database and the vendors. It makes no billed call."`
	Notify     notifyCommand     `cmd:"" help:"Test the notification channels that receive alerts."`
	Recover    recoverCommand    `cmd:"" help:"Resume service after Redis has lost data, and restore that data from the history database."`
	Vendor     vendorCommand     `cmd:"" help:"Test a vendor's entry in the config without calling the vendor."`
	Simulate   simulateCommand   `cmd:"" help:"Run the simulated vendor."`
	Check      checkCommand      `cmd:"" help:"Verify one identity (phone number, ID number and name)."`
	File       fileCommand       `cmd:"" help:"Verify every row of a CSV, Excel or JSON Lines file."`
	Import     importCommand     `cmd:"" help:"Import results that were paid for elsewhere, so that they are reused."`
	Savings    savingsCommand    `cmd:"" help:"Estimate the savings from a log of past vendor calls. It needs no server."`
	Usage      usageCommand      `cmd:"" help:"Show the totals of requests, billed calls and savings."`
	Ledger     ledgerCommand     `cmd:"" help:"Export the ledger, which lists every vendor call, as CSV or JSON Lines."`
	Reconcile  reconcileCommand  `cmd:"" help:"Compare a vendor's invoice with the ledger, and correct the ledger."`
	Forget     forgetCommand     `cmd:"" help:"Erase the stored data of one identity, or of a phone or ID number."`
	Invalidate invalidateCommand `cmd:"" help:"Stop reusing wrong results, and notify the clients that have received them."`
	Unblock    unblockCommand    `cmd:"" help:"Reset today's limits.guesses count for a phone or ID number. It erases no results."`
	Password   passwordCommand   `cmd:"" help:"Generate the password_hash of a console user."`
	Cancel     cancelCommand     `cmd:"" help:"Cancel all of a client's open verifications."`
	Trace      traceCommand      `cmd:"" help:"List the requests for a phone or ID number, with client, purpose and result."`

	DetachDatabase detachDatabaseCommand `cmd:"" help:"Detach Redis from its history database, to use another database or none."`
}

type apiFlags struct {
	URL string `env:"VERIFYONCE_URL" default:"http://127.0.0.1:8080" help:"The base URL of the API."`
	Key string `env:"VERIFYONCE_KEY" required:"" help:"The client's API key. Prefer the environment variable, since ps shows flags."`
}

func (f apiFlags) newClient() *client.Client { return client.New(f.URL, f.Key) }

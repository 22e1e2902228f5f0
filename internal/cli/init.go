package cli

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/program"
)

type initCommand struct {
	program.ConfigFlag

	Redis  string `default:"redis://127.0.0.1:6379/0" help:"The value of redis.url in the new config."`
	Vendor string `default:"http://127.0.0.1:9000/" help:"The vendor's endpoint in the new config. The default is that of 'verifyonce simulate'."`
}

const configTemplate = `# This file holds secrets. Any value may come from the environment instead, as ${NAME}.
redis:
  url: %q

# Every request and call, for proof, invoices and recovery. The file is beside this one. For several hosts, use mysql://.
database: {url: "sqlite:verifyonce.db"}

# Back this up. Without it, stored results cannot be found and every identity is billed again.
secret: %q

admin:
  password: %q # The user is "admin".
  # users: [{name: ops1, password_hash: "from: verifyonce password", role: staff, client: default}] # For the console.

clients:
  - name: default
    key: %q
    # budget: {daily: "100.00"} # This client's own limit, for when several clients share a vendor's budget.

results: # How long a verdict is reused for free. Longer saves more, but detects later that a phone number has a new owner.
  match: 7d
  mismatch: 1d # Short, since people correct their records.

vendors: # Tried in order. docs/vendors.md has one for Tencent, Alibaba, Juhe and marketplace sellers.
  - name: main
    kind: generic
    endpoint: %q
    price: "0.30"
    rate: {limit: 50, window: 1s}
    # checks: {id_name: {price: "0.20"}, phone_name: {price: "0.25"}} # The two-field checks, if you buy them.
    budget:
      daily: "300.00" # No call is made once this is spent. Single requests then fail, and batches wait for tomorrow.
      reserve: "60.00" # The part of the daily budget that only single requests may use, not batches or files.
`

func newSecret() string {
	var secret keyring.Secret
	rand.Read(secret[:])
	return base64.StdEncoding.EncodeToString(secret[:])
}

func (c *initCommand) Run() error {
	file, err := os.OpenFile(c.Config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and its secret must not be lost: move the file, or choose another name with --config", c.Config)
	}
	if err != nil {
		return err
	}
	key := rand.Text()
	_, err = fmt.Fprintf(file, configTemplate, c.Redis, newSecret(), rand.Text(), key, c.Vendor)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s. Start api and worker with it, and call the API with this key:\n", c.Config)
	fmt.Printf("export VERIFYONCE_KEY=%s\n", key)
	return nil
}

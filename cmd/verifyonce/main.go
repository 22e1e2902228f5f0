// Command verifyonce is the command line: demo, set-up, checks, files and reports.
package main

import (
	"github.com/verifyonce/verifyonce/internal/cli"
	"github.com/verifyonce/verifyonce/internal/program"
)

func main() {
	program.Main("verifyonce", "Verify that a phone number, an ID number and a name match, and pay once for each identity.", &cli.Commands{})
}

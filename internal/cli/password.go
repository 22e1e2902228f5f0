package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/verifyonce/verifyonce/internal/users"
)

type passwordCommand struct{}

func (passwordCommand) Run(ctx context.Context) error {
	password, err := readPassword(ctx, "Password: ")
	if err == nil && isTerminal(os.Stdin) {
		if repeated, _ := readPassword(ctx, "Repeat the password: "); repeated != password {
			err = errors.New("the two passwords differ")
		}
	}
	if err != nil {
		return err
	}
	hash, err := users.HashPassword(password)
	if err != nil {
		return err
	}
	fmt.Println(hash)
	return nil
}

// readPassword reads one line without echo, and keeps its spaces.
func readPassword(ctx context.Context, prompt string) (string, error) {
	if !isTerminal(os.Stdin) {
		line, _ := stdin.ReadString('\n') // EOF is treated as an empty line.
		return strings.TrimRight(line, "\r\n"), ctx.Err()
	}
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // There is no way to handle a failed restore.
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword(prompt)
	if err != nil {
		return "", errInterrupted
	}
	return line, nil
}

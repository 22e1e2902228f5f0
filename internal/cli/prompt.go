package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/verifyonce/verifyonce/identity"
)

var stdin = bufio.NewReader(io.LimitReader(os.Stdin, 64<<10))

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// readLine reads one line, and prints prompt only on a terminal. It returns errInterrupted if ctx ends.
func readLine(ctx context.Context, prompt string) (string, error) {
	if isTerminal(os.Stdin) {
		fmt.Fprint(os.Stderr, prompt)
	}
	lines := make(chan string, 1)
	go func() {
		line, _ := stdin.ReadString('\n') // EOF is treated as an empty line.
		lines <- strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	}()
	select {
	case line := <-lines:
		return line, nil
	case <-ctx.Done():
		return "", errInterrupted
	}
}

// confirm returns an error that starts with errorPrefix, unless isConfirmed is set or the user confirms.
func confirm(ctx context.Context, isConfirmed bool, errorPrefix string) error {
	if isConfirmed {
		return nil
	}
	if !isTerminal(os.Stdin) {
		return errors.New(errorPrefix + ": standard input is not a terminal, so add --yes to confirm")
	}
	line, err := readLine(ctx, "Continue? [y/N] ")
	if err != nil || !slices.Contains([]string{"y", "yes", "是"}, strings.ToLower(line)) {
		return errors.New(errorPrefix)
	}
	return nil
}

var errInterrupted = errors.New("interrupted")

type identityFlags struct {
	Check    identity.Check `default:"phone_id_name" help:"Which fields are given: phone_id_name, id_name or phone_name."`
	Phone    string         `help:"The mobile number. If omitted, it is read from standard input, not saved in shell history."`
	IDNumber string         `name:"id-number" help:"The ID number. If omitted, it is read from standard input."`
	Name     string         `help:"The name. If omitted, it is read from standard input."`
}

// readMissingFields reads the fields that no flag sets from standard input: one value on each line, or one JSON object.
func (f identityFlags) readMissingFields(ctx context.Context, fields ...identity.Field) (map[identity.Field]string, error) {
	input := map[identity.Field]string{identity.FieldPhone: f.Phone, identity.FieldIDNumber: f.IDNumber, identity.FieldName: f.Name}
	for _, field := range fields {
		if input[field] != "" {
			continue
		}
		line, err := readLineOrObject(ctx, strings.ToUpper(field.Label()[:1])+field.Label()[1:]+": ", input)
		if err != nil {
			return nil, err
		}
		input[field] = cmp.Or(input[field], line)
	}
	return input, nil
}

// readLineOrObject returns an empty line if standard input has a JSON object, and stores that object's fields in input.
func readLineOrObject(ctx context.Context, prompt string, input map[identity.Field]string) (line string, _ error) {
	line, err := readLine(ctx, prompt)
	if err == nil && strings.HasPrefix(line, "{") {
		return "", readObject(io.MultiReader(strings.NewReader(line), stdin), input)
	}
	return line, err
}

func (f identityFlags) readIdentity(ctx context.Context) (identity.Identity, error) {
	input, err := f.readFields(ctx)
	if err != nil {
		return identity.Identity{}, err
	}
	return f.Check.Parse(input, time.Now())
}

// readFields returns a getter for the unparsed fields of the check.
func (f identityFlags) readFields(ctx context.Context) (func(identity.Field) string, error) {
	check := f.Check
	input, err := f.readMissingFields(ctx, check.Fields()...)
	if err != nil {
		return nil, err
	}
	for _, field := range identity.Fields() {
		if input[field] != "" && !check.Uses(field) {
			return nil, fmt.Errorf("the check %s has no %s: leave it out", check, field.Label())
		}
	}
	return func(field identity.Field) string { return input[field] }, nil
}

// readObject overwrites the fields of input that the JSON object in reader has, and ignores the object's other keys.
func readObject(reader io.Reader, input map[identity.Field]string) error {
	var object map[string]json.RawMessage
	err := json.NewDecoder(reader).Decode(&object)
	for key, value := range object {
		field := identity.Field(strings.ToLower(key))
		if text, isField := input[field]; isField {
			err = errors.Join(err, json.Unmarshal(value, &text))
			input[field] = text
		}
	}
	if err != nil {
		return errors.New("standard input must have a line for each field, or be a JSON object whose phone, id_number and name are strings")
	}
	return nil
}

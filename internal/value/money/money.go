// Package money holds exact amounts of the one currency in which vendors are priced.
package money

import (
	"errors"

	"github.com/shopspring/decimal"
)

// Amount counts millionths, so that Redis can add amounts as integers.
type Amount int64

const decimalPlaces = 6

// maxAmount, in millionths, is well within the integers that Redis scripts can compare exactly as doubles.
var maxAmount = decimal.New(1, 9)

// Parse reads a decimal such as "0.30".
func Parse(text string) (Amount, error) {
	value, err := decimal.NewFromString(text)
	if err != nil || value.Exponent() < -decimalPlaces || value.Exponent() > 0 || value.IsNegative() || value.GreaterThan(maxAmount) {
		return 0, errors.New(`must be an amount such as "0.30", with at most 6 decimals, up to 1000000000`)
	}
	return Amount(value.Shift(decimalPlaces).IntPart()), nil
}

// Times returns the amount multiplied by n.
func (a Amount) Times(n int64) Amount { return a * Amount(n) }

// Float returns an approximation, which is for charts and metrics only.
func (a Amount) Float() float64 { return decimal.New(int64(a), -decimalPlaces).InexactFloat64() }

// String formats the amount with two decimal places, or with as many as it needs to be exact.
func (a Amount) String() string {
	value := decimal.New(int64(a), -decimalPlaces)
	if value.Equal(value.Round(2)) {
		return value.StringFixed(2)
	}
	return value.String()
}

// MarshalText implements encoding.TextMarshaler.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Amount) UnmarshalText(text []byte) (err error) {
	*a, err = Parse(string(text))
	return err
}

package calllog

import (
	"errors"
	"regexp"
	"slices"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// simulatedHeader matches the field with which the API and verified files mark a verdict of the simulator.
var simulatedHeader = regexp.MustCompile(`^(simulated|模拟结果)\d*$`)

var errSimulated = errors.New("the verdict is marked as simulated, so it says nothing about the identity")

func (l *Log) isSimulated(row sheet.Row) bool {
	return slices.ContainsFunc(l.simulatedColumns, func(column sheet.Column) bool {
		word := normalizeWord(row.Text(column))
		return word == "1" || slices.Contains(yesWords, word)
	})
}

package systemtest

import (
	"os"
	"strings"

	"github.com/stretchr/testify/require"
)

// UseDefaultCalendar removes the calendar that Prepare sets near midnight. It is for tests that read local times and have no budgets.
func (s *System) UseDefaultCalendar() {
	s.t.Helper()
	text, err := os.ReadFile(s.ConfigPath)
	require.NoError(s.t, err)
	if strings.Contains(string(text), "\ncalendar: ") {
		s.EditConfig("\ncalendar: ", "\n# calendar: ")
	}
}

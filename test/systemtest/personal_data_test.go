package systemtest_test

import (
	"net/url"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestFindPersonalData_FindsEveryFieldOfASimulatedIdentity(t *testing.T) {
	t.Parallel()
	const harmless = `{"time":"2027-01-01T00:00:00.199138000Z"}` + "\n"
	require.Empty(t, systemtest.FindPersonalData(harmless))
	for _, subject := range systemtest.NewRequests(0, 20) {
		for _, field := range []string{
			subject.Phone, subject.IDNumber, subject.Name, url.QueryEscape(subject.Name), strconv.QuoteToASCII(subject.Name),
		} {
			require.NotEmpty(t, systemtest.FindPersonalData(harmless+"cause="+field), field)
		}
	}
}

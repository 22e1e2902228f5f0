package console

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/i18n"
)

func TestParseLanguage_ReadsOnlyTheStartOfALongList(t *testing.T) {
	t.Parallel()
	filler := strings.Repeat("fr;q=0.1,", 1500)
	require.Equal(t, i18n.MatchLanguage("zh-CN"), parseLanguage("zh-CN,"+filler))
	require.Equal(t, i18n.MatchLanguage("en"), parseLanguage("en;q=0.5,"+filler+"zh-CN"))
	require.Equal(t, i18n.MatchLanguage(""), parseLanguage(strings.Repeat("z", 1000)))
}

func TestFormatError_NamesTheStoreThatIsUnavailable(t *testing.T) {
	t.Parallel()
	connectionErr := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	require.Contains(t, formatError(i18n.English, connectionErr), "Redis cannot be reached")
	for _, err := range []error{errors.Join(&archive.Error{}, connectionErr), archive.ErrBacklogFull} {
		require.Contains(t, formatError(i18n.English, err), "The history database cannot be used")
	}
}

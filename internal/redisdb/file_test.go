package redisdb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFileTracker_DistinguishesFirstRewriteFromLaterOnes(t *testing.T) {
	t.Parallel()
	const (
		disabled  = "enabled:0"
		idle      = "enabled:1 rewrite_in_progress:0 rewrite_scheduled:0"
		rewriting = "enabled:1 rewrite_in_progress:1 rewrite_scheduled:0"
		scheduled = "enabled:1 rewrite_in_progress:0 rewrite_scheduled:1"
		automatic = rewriting + " base_size:50000000 current_size:100000000"
	)
	for name, test := range map[string]struct {
		observations []string
		expected     bool
	}{
		"first rewrite":           {[]string{idle, disabled, scheduled, rewriting}, false},
		"first rewrite has ended": {[]string{disabled, rewriting, idle}, true},
		"first rewrite is large":  {[]string{disabled, automatic}, false},
		"later rewrite":           {[]string{idle, scheduled, rewriting}, true},
		"unknown rewrite":         {[]string{rewriting}, false},
		"automatic rewrite":       {[]string{automatic}, true},
	} {
		var tracker fileTracker
		var hasFile bool
		for _, fields := range test.observations {
			hasFile = tracker.observe(parseInfo(strings.ReplaceAll("aof_"+fields, " ", "\r\naof_")))
		}
		require.Equal(t, test.expected, hasFile, name)
	}
}

package redisdb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFileState_HoldsWriteOnlyAfterBufferIsFlushed(t *testing.T) {
	t.Parallel()
	file := func(lines string) fileState { return parseInfo(strings.ReplaceAll("aof_"+lines, " ", "\r\naof_")).file }
	written := file("pending_bio_fsync:1 base_size:10 current_size:100 buffer_length:20")
	for later, expected := range map[string]bool{
		"pending_bio_fsync:1 base_size:10 current_size:100 buffer_length:20":                       false,
		"pending_bio_fsync:1 base_size:10 current_size:119 buffer_length:1":                        false,
		"pending_bio_fsync:1 base_size:10 current_size:120 buffer_length:500":                      true,
		"pending_bio_fsync:1 base_size:10 current_size:120 buffer_length:0":                        true,
		"pending_bio_fsync:0 base_size:10 current_size:100 buffer_length:20":                       true,
		"pending_bio_fsync:0 base_size:10 current_size:100 buffer_length:20 last_write_status:err": false,
		"pending_bio_fsync:1 base_size:150 current_size:150 buffer_length:20":                      false,
		"enabled:1": false,
	} {
		require.Equal(t, expected, file(later).holds(written), later)
	}
}

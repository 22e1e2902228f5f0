package admission_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// replyError is an error that Redis has sent.
type replyError string

func (e replyError) Error() string { return string(e) }

func (replyError) RedisError() {}

func TestClassify_AssignsACodeToEachError(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		err      error
		expected admission.Code
	}{
		"unknown error":      {errors.New("decode the state: unexpected type"), admission.Internal},
		"script error":       {replyError("ERR user_script:1: attempt to index a nil value"), admission.Internal},
		"wrong key type":     {replyError("WRONGTYPE Operation against a key holding the wrong kind of value"), admission.Internal},
		"Redis is loading":   {replyError("LOADING Redis is loading the dataset in memory"), admission.Unavailable},
		"connection refused": {&net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}, admission.Unavailable},
		"pool timeout":       {redis.ErrPoolTimeout, admission.Unavailable},
		"timeout":            {context.DeadlineExceeded, admission.Unavailable},
		"cancellation":       {context.Canceled, admission.Unavailable},
		"data loss":          {redisdb.ErrDataLost, admission.Unavailable},
		"already classified": {&admission.Error{Code: admission.QuotaExceeded}, admission.QuotaExceeded},
		"validation error":   {admission.NewInvalid(context.DeadlineExceeded), admission.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, err := range []error{testCase.err, fmt.Errorf("admit: %w", testCase.err)} {
				classified := admission.Classify(err)
				require.Equal(t, testCase.expected, classified.Code)
				require.Equal(t, testCase.expected == admission.Unavailable, classified.Reason != "", "only Unavailable has a Reason")
			}
		})
	}
}

func TestClassify_NilHasNoCode(t *testing.T) {
	t.Parallel()
	require.Zero(t, admission.Classify(nil))
	require.NoError(t, admission.NewInvalid(nil))
}

func TestClassify_KeepsTheCauseOutOfTheReason(t *testing.T) {
	t.Parallel()
	cause := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{Port: 6379}, Err: syscall.ECONNREFUSED}
	classified := admission.Classify(cause)
	require.Equal(t, redisdb.ErrUnreachable, classified.Reason)
	require.ErrorIs(t, &classified, cause)
}

package redisdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// UnavailableError says why Redis cannot be used. It contains no address or secret, so anyone may see it.
type UnavailableError string

func (e UnavailableError) Error() string { return string(e) }

const (
	// ErrDataLost stops all work, because every identity would be billed again and every budget spent twice.
	ErrDataLost UnavailableError = "Redis has lost data: it was emptied, swapped or rolled back. " +
		"Nothing is spent until an operator runs verifyonce recover; restore Redis first if you can"

	// ErrUnreachable stands for a connection error, a timeout or a failover in progress.
	ErrUnreachable UnavailableError = "Redis is unreachable"

	errNotResumed    UnavailableError = "Redis has been recovered, but this process cannot resume yet: see its log"
	errLoading       UnavailableError = "Redis is still loading its data"
	errIsReplica     UnavailableError = "Redis is a replica: point redis.url at the primary"
	errOutOfMemory   UnavailableError = "Redis is at its memory limit"
	errCannotPersist UnavailableError = "Redis rejects writes because it cannot save to its disk"
	errForbidden     UnavailableError = "Redis rejects the credentials in redis.url or forbids a command: run verifyonce doctor"
	errNotReplicated UnavailableError = "a Redis replica did not confirm a write in time"
	errFirstRewrite  UnavailableError = "Redis may have no usable append-only file until its current rewrite ends: wait for the rewrite"
	errNotOnDisk     UnavailableError = "Redis did not get a write into its append-only file in time: " +
		"its disk is too slow or is failing, or INFO does not report on the file (see redis.persistence)"
)

// errorsByCode maps the error codes by which Redis reports its own condition. In a script's error, the code is not the first word.
var errorsByCode = map[string]UnavailableError{
	"LOADING":     errLoading,
	"OOM":         errOutOfMemory,
	"MISCONF":     errCannotPersist,
	"NOREPLICAS":  errNotReplicated,
	"NOPERM":      errForbidden,
	"NOAUTH":      errForbidden,
	"WRONGPASS":   errForbidden,
	"READONLY":    ErrUnreachable,
	"MASTERDOWN":  ErrUnreachable,
	"CLUSTERDOWN": ErrUnreachable,
	"TRYAGAIN":    ErrUnreachable,
	"MOVED":       ErrUnreachable,
	"ASK":         ErrUnreachable,
	"BUSY":        ErrUnreachable,
	"UNBLOCKED":   ErrUnreachable,
}

// Diagnose reports whether err means that Redis is unavailable, and why. A bug, such as an error in a script, does not.
func Diagnose(err error) (_ UnavailableError, unavailable bool) {
	if known, ok := errors.AsType[UnavailableError](err); ok {
		return known, true
	}
	if reply, ok := errors.AsType[redis.Error](err); ok {
		return diagnoseReply(reply.Error())
	}
	if isConnectionError(err) {
		return ErrUnreachable, true
	}
	return "", false
}

func diagnoseReply(message string) (_ UnavailableError, unavailable bool) {
	for word := range strings.FieldsSeq(message) {
		if known, ok := errorsByCode[strings.TrimPrefix(word, "-")]; ok {
			return known, true
		}
	}
	if strings.Contains(message, "max number of clients") {
		return "Redis has reached its maxclients limit", true
	}
	return "", false
}

func isConnectionError(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	isCause := func(cause error) bool { return errors.Is(err, cause) }
	if slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded}, isCause) {
		return true
	}
	// go-redis has no type for its own errors, such as an exhausted pool or unreachable sentinels.
	for ; err != nil; err = errors.Unwrap(err) {
		if strings.HasPrefix(err.Error(), "redis: ") {
			return true
		}
	}
	return false
}

// isErrorReply distinguishes an error that Redis sent from a broken connection.
func isErrorReply(err error) bool {
	_, sent := errors.AsType[redis.Error](err)
	return sent
}

// nameForbiddenCommand adds the command's name to a permission error, because Redis's own message may lack it.
func nameForbiddenCommand(command string, err error) error {
	if redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command") {
		return fmt.Errorf("%w (%w)", UnavailableError("Redis forbids "+command+": allow it for this user"), err)
	}
	return err
}

package upgrade

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// A dump is text with one Redis command on each line, and each word quoted as in Go.
// Unlike an RDB file, it loads into any Redis version, and its times can be shifted.

// storedKey is the content of one key.
type storedKey struct {
	commands  [][]string // They recreate its value.
	expiresAt time.Time  // Zero if it has no TTL.
}

func readKeys(t *testing.T, node *redis.Client) map[string]storedKey {
	t.Helper()
	names, err := node.Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	keys := map[string]storedKey{}
	for _, name := range names {
		key := storedKey{commands: readCommands(t.Context(), node, name)}
		if ttl := node.PTTL(t.Context(), name).Val(); ttl > 0 {
			key.expiresAt = time.Now().Add(ttl)
		}
		keys[name] = key
	}
	return keys
}

func readCommands(ctx context.Context, node *redis.Client, key string) (commands [][]string) {
	var words []string
	switch node.Type(ctx, key).Val() {
	case "string":
		words = []string{"SET", key, node.Get(ctx, key).Val()}
	case "hash":
		words = appendFields([]string{"HSET", key}, node.HGetAll(ctx, key).Val())
	case "list":
		words = append([]string{"RPUSH", key}, node.LRange(ctx, key, 0, -1).Val()...)
	case "set":
		words = append([]string{"SADD", key}, slices.Sorted(slices.Values(node.SMembers(ctx, key).Val()))...)
	case "zset":
		words = []string{"ZADD", key}
		for _, entry := range node.ZRangeWithScores(ctx, key, 0, -1).Val() {
			words = append(words, strconv.FormatFloat(entry.Score, 'f', -1, 64), entry.Member.(string))
		}
	case "stream":
		for _, message := range node.XRange(ctx, key, "-", "+").Val() {
			fields := map[string]string{}
			for name, value := range message.Values {
				fields[name] = value.(string)
			}
			commands = append(commands, appendFields([]string{"XADD", key, message.ID}, fields))
		}
		return commands
	default: // It has just expired.
		return nil
	}
	return [][]string{words}
}

func appendFields(words []string, fields map[string]string) []string {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		words = append(words, name, fields[name])
	}
	return words
}

func formatDump(keys map[string]storedKey) string {
	var dump strings.Builder
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		commands := keys[name].commands
		if expiresAt := keys[name].expiresAt; !expiresAt.IsZero() {
			commands = append(commands, []string{"PEXPIREAT", name, strconv.FormatInt(expiresAt.UnixMilli(), 10)})
		}
		for _, command := range commands {
			quoted := make([]string, len(command))
			for index, word := range command {
				quoted[index] = strconv.QuoteToASCII(word)
			}
			dump.WriteString(strings.Join(quoted, " ") + "\n")
		}
	}
	return dump.String()
}

var quotedWord = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func loadDump(t *testing.T, client redis.UniversalClient, dump string) {
	t.Helper()
	pipeline := client.Pipeline()
	for line := range strings.Lines(dump) {
		var words []any
		for _, quoted := range quotedWord.FindAllString(line, -1) {
			word, err := strconv.Unquote(quoted)
			require.NoError(t, err)
			words = append(words, word)
		}
		pipeline.Do(t.Context(), words...)
	}
	_, err := pipeline.Exec(t.Context())
	require.NoError(t, err)
}

// timeShift moves the times in a recording to the present.
type timeShift struct {
	offset      time.Duration
	recordedDay calendar.Day
	today       calendar.Day
	zone        *time.Location
}

// timePattern matches Unix milliseconds, RFC 3339 times, days and months.
var timePattern = regexp.MustCompile(`\b\d{13}\b|\b\d{4}-\d\d(-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?)?\b`)

func (s timeShift) apply(text string) string {
	return timePattern.ReplaceAllStringFunc(text, func(match string) string {
		if millis, err := strconv.ParseInt(match, 10, 64); err == nil {
			return strconv.FormatInt(millis+s.offset.Milliseconds(), 10)
		}
		if parsed, err := time.Parse(time.RFC3339, match); err == nil {
			zone := s.zone
			if strings.HasSuffix(match, "Z") {
				zone = time.UTC
			}
			return parsed.Add(s.offset).In(zone).Format("2006-01-02T15:04:05.000Z07:00")
		}
		switch match {
		case string(s.recordedDay):
			return string(s.today)
		case s.recordedDay.Month():
			return s.today.Month()
		}
		return match
	})
}

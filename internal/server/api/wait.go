package api

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/admission"
)

const maxWaitSeconds = 60

// setWaitHeaders reports whether the wait preference was applied. RFC 7240 allows a server to ignore it.
func (c call) setWaitHeaders(wait admission.Wait) {
	switch wait {
	case admission.Waited:
		c.writer.Header().Set("Preference-Applied", "wait="+strconv.Itoa(int(c.preferredWait().Seconds())))
	case admission.LongPollLimitReached:
		c.writer.Header().Set("Retry-After", "1")
	}
}

// preferredWait returns the first wait preference in the Prefer header, or 0 if it is absent or malformed.
func (c call) preferredWait() time.Duration {
	for _, line := range c.Header.Values("Prefer") {
		for preference := range strings.SplitSeq(line, ",") {
			preference, _, _ = strings.Cut(preference, ";")
			name, value, _ := strings.Cut(preference, "=")
			if !strings.EqualFold(strings.TrimSpace(name), "wait") {
				continue
			}
			seconds, err := strconv.Atoi(strings.Trim(value, ` "`))
			if err != nil && !errors.Is(err, strconv.ErrRange) {
				return 0
			}
			return time.Duration(max(0, min(seconds, maxWaitSeconds))) * time.Second
		}
	}
	return 0
}

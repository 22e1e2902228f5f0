package state

import "time"

// Timestamp is a time on Redis's clock, in Unix milliseconds. Zero means that it is not set.
type Timestamp int64

// TimestampOf converts t. The zero time becomes the zero Timestamp.
func TimestampOf(t time.Time) Timestamp {
	if t.IsZero() {
		return 0
	}
	return Timestamp(t.UnixMilli())
}

// Time is the inverse of TimestampOf. The result is in UTC.
func (t Timestamp) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Add returns the timestamp that is duration later.
func (t Timestamp) Add(duration time.Duration) Timestamp {
	return t + Timestamp(duration.Milliseconds())
}

// Sub returns the duration since earlier.
func (t Timestamp) Sub(earlier Timestamp) time.Duration {
	return time.Duration(t-earlier) * time.Millisecond
}

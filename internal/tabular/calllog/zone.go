package calllog

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

const (
	maxOffsetHours = 14

	offsetPattern = `[-+]\d\d?(?::?\d\d)?`
	regionPattern = `(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|Etc|US)/[\w/+-]+`
	chinaPattern  = `北京|中国|东八区|beijing|china`
)

var (
	zoneOffset = regexp.MustCompile(`(?i)^(?:UTC|GMT)? ?([-+])(\d\d?)(?::?([0-5]\d))?$`)
	regionName = regexp.MustCompile(`^` + regionPattern + `$`)
	chinaName  = regexp.MustCompile(`(?i)^(` + chinaPattern + `)(标准)?(时间)?( standard)?( time)?$`)

	// zoneMention finds a zone that parseZone can read within a header or a title.
	zoneMention = regexp.MustCompile(regionPattern + `|(?i:UTC|GMT)(?: ?` + offsetPattern + `)?|[-+]\d\d:?\d\d\b|(?i:` + chinaPattern + `)`)

	// ambiguousMention finds a zone that parseZone cannot read. Alibaba's gmt_create and gmt_modified usually hold local times.
	ambiguousMention = regexp.MustCompile(`(?i)(?:^|[^a-z])(gmt_?(?:create|modif)|` +
		`(?:[ecmp][sd]?t|[ijkb]st|(?:hk|sg|ic)t|[cew]es?t|ae[sd]t|msk)(?:$|[^a-z]))|` +
		`(pacific|eastern|central|mountain|美[东西国]|太平洋|[东西].区|东京|日本|伦敦|纽约|格林|世界时)`)

	// falseMention finds the letters of UTC or GMT within other words, such as outcome.
	falseMention = regexp.MustCompile(`(?i)outc|(in|out)putc|mgmt`)

	titleMention = regexp.MustCompile(`(?i)\b(UTC|GMT)\b|time ?zone|时区`)
)

// parseZone reads an offset, UTC, China's time or an IANA name. It returns nil for anything else, such as an abbreviation.
func parseZone(name string) *time.Location {
	switch strings.ToUpper(name) {
	case "Z", "UT", "UTC", "GMT":
		return time.UTC
	}
	offset := zoneOffset.FindStringSubmatch(name)
	switch {
	case offset != nil && parseDigits(offset[2]) <= maxOffsetHours:
		seconds := parseDigits(offset[2])*3600 + parseDigits(offset[3])*60
		if offset[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(name, seconds)
	case chinaName.MatchString(name):
		name = "Asia/Shanghai"
	case !regionName.MatchString(name):
		return nil
	}
	zone, _ := time.LoadLocation(name)
	return zone
}

// parseDigits returns 0 for an empty string.
func parseDigits(digits string) int {
	if digits == "" {
		return 0
	}
	number, _ := strconv.Atoi(digits)
	return number
}

// findColumnZone returns the zone that a header names, or else defaultZone.
func findColumnZone(header string, titles []string, defaultZone *time.Location) (*time.Location, error) {
	zone, isAmbiguous := findMentionedZone(header, defaultZone)
	if isAmbiguous {
		return nil, fmt.Errorf("the time zone in the header %q is ambiguous: give it with --time-zone, such as UTC or Asia/Shanghai", header)
	}
	if zone != nil {
		return zone, nil
	}
	for _, title := range titles { // It may be the zone of the column, or only of a time in the title.
		if !titleMention.MatchString(title) {
			continue
		}
		zone, _ = findMentionedZone(title, defaultZone)
		if zone == nil || getCurrentOffset(zone) != getCurrentOffset(defaultZone) {
			return nil, errZoneInTitle
		}
	}
	return defaultZone, nil
}

// findMentionedZone returns nil if text names no zone. An abbreviation is ambiguous unless defaultZone uses it.
func findMentionedZone(text string, defaultZone *time.Location) (_ *time.Location, isAmbiguous bool) {
	text = falseMention.ReplaceAllString(width.Fold.String(text), " ")
	ambiguous := ambiguousMention.FindStringSubmatch(text)
	mentions := zoneMention.FindAllString(text, -1)
	if len(mentions) > 0 && (ambiguous == nil || !strings.HasPrefix(strings.ToLower(ambiguous[1]), "gmt")) {
		zone := parseZone(mentions[0])
		return zone, zone == nil
	}
	if ambiguous == nil {
		return nil, false
	}
	abbreviation, _ := time.Now().In(defaultZone).Zone()
	if strings.HasPrefix(cmp.Or(ambiguous[1], ambiguous[2]), abbreviation) {
		return defaultZone, false
	}
	return nil, true
}

func getCurrentOffset(zone *time.Location) int {
	_, offset := time.Now().In(zone).Zone()
	return offset
}

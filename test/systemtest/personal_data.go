package systemtest

import (
	"regexp"
	"slices"
	"strings"
)

var (
	personalDataPattern = regexp.MustCompile(`\b(1380|199\d)\d{7}\b|119999\d{11}|测[甲乙丙丁戊己庚辛壬癸]|\\u6d4b|%E6%B5%8B`)

	// Every match contains one of these. They are a prefilter: under the race detector, the pattern alone takes seconds on a log.
	personalDataPrefixes = []string{"1380", "199", "测", `\u6d4b`, "%E6%B5%8B"}
)

// FindPersonalData returns the first field of a simulated identity that occurs in text, or "" if there is none.
func FindPersonalData(text string) string {
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(personalDataPrefixes, func(prefix string) bool { return strings.Contains(line, prefix) }) {
			continue
		}
		if found := personalDataPattern.FindString(line); found != "" {
			return found
		}
	}
	return ""
}

package calllog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// checkWords start the header of a verdict or time column.
const checkWords = `(三要素|二要素|实名)?(核验|验证|校验|认证|比对|核查|查询|调用|请求)`

// questionHeader matches the header of a column whose cells are yes or no.
const questionHeader = `(` + checkWords + `)?是否(` + checkWords + `)?(一致|通过|匹配|相符)|is(match(ed)?|consistent)|match(ed)?`

// verdictHeaders are in order of preference.
var verdictHeaders = compileHeaders(
	`verdict|`+checkWords+`(结果|结论)|是否一致|verif(y|ication)result`, `结果|结论|result|outcome`, checkWords+`状态`,
	questionHeader+`|(三要素|二要素|实名|匹配)(结果|结论)|(核驗|驗證|認證|比對)?結果|(check|match|auth)result`,
	`(返回|响应)结果|结果(描述|说明)|resmsg|result(desc|description|msg|message)`)

var (
	yesWords = []string{"是", "yes", "y", "true"}
	noWords  = []string{"否", "no", "n", "false"}
)

func compileHeaders(patterns ...string) (compiled []*regexp.Regexp) {
	for _, pattern := range patterns {
		compiled = append(compiled, regexp.MustCompile(`^(`+pattern+`)$`))
	}
	return compiled
}

// verdictReader reads a table's verdict column.
type verdictReader struct {
	column     sheet.Column
	check      identity.Check
	userWords  map[string]outcome.Verdict // From --verdicts, normalised.
	isQuestion bool                       // The header is a questionHeader.
	cache      map[string]outcome.Verdict // By cell text, since a table has few. An unknown verdict is empty.
}

// newVerdictReader returns nil if the table has no verdict column, and none is required.
func newVerdictReader(table *sheet.Table, options Options, isRequired bool) (*verdictReader, error) {
	r := &verdictReader{check: options.Check, userWords: map[string]outcome.Verdict{}, cache: map[string]outcome.Verdict{}}
	for word, verdict := range options.Verdicts {
		if !slices.Contains(outcome.Verdicts[:], verdict) {
			return nil, fmt.Errorf("--verdicts: %q must be match, mismatch, no_record or unsupported", verdict)
		}
		r.userWords[normalizeWord(word)] = verdict
	}

	extra := sheet.Extra{Label: "verdict", Flag: "--verdict-column", Choice: options.VerdictColumn, Headers: verdictHeaders}
	extra.Optional = !isRequired && len(options.Verdicts) == 0
	if extra.Optional { // For an import, words such as 通过 under an unknown header could be the result of something else.
		extra.MatchesCell = func(cell string) bool { return parseSentence(normalizeWord(cell), options.Check) != "" }
	}
	column, err := table.Find(extra)
	if column == nil {
		return nil, err
	}
	r.column = *column
	r.isQuestion = compileHeaders(questionHeader)[0].MatchString(sheet.NormalizeHeader(column.Header))
	return r, nil
}

var wordSeparators = strings.NewReplacer(" ", "", "_", "", "\t", "", "\u00a0", "", "\r", "", "\n", "")

func normalizeWord(word string) string {
	return strings.Trim(wordSeparators.Replace(strings.ToLower(width.Fold.String(word))), "'`\"=")
}

// readVerdict returns no verdict and no error for an empty cell.
func (r *verdictReader) readVerdict(cell string) (outcome.Verdict, error) {
	const maxCacheSize = 1000
	verdict, isCached := r.cache[cell]
	if verdict != "" {
		return verdict, nil
	}
	word := normalizeWord(cell)
	if !isCached {
		verdict = r.parseWord(word)
		if len(r.cache) < maxCacheSize {
			r.cache[strings.Clone(cell)] = verdict
		}
	}
	if verdict == "" && word != "" {
		return "", fmt.Errorf("the verdict %.10q is not known: if it is one, say which with --verdicts=WORD=match, =mismatch or =no_record", word)
	}
	return verdict, nil
}

func (r *verdictReader) parseWord(word string) outcome.Verdict {
	switch {
	case r.userWords[word] != "":
		return r.userWords[word]
	case r.isQuestion && slices.Contains(yesWords, word):
		return outcome.Match
	case r.isQuestion && slices.Contains(noWords, word):
		return outcome.Mismatch
	}
	return parseSentence(word, r.check)
}

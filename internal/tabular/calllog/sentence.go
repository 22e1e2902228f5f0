package calllog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// fieldWords are how a vendor's sentence names each field.
var fieldWords = map[identity.Field]*regexp.Regexp{
	identity.FieldPhone:    regexp.MustCompile(`手机(号码?)?|phone(number)?|mobile(number)?`),
	identity.FieldIDNumber: regexp.MustCompile(`(身份证|证件)(号码?)?|id(card|number)?`),
	identity.FieldName:     regexp.MustCompile(`姓名|name`),
}

// subjectWords may precede a conclusion without changing it.
var subjectWords = `(` + fieldWords[identity.FieldPhone].String() + `|` + fieldWords[identity.FieldIDNumber].String() + `|姓名|name|` +
	`[三二两23]要素|三者|运营商|实名|身份|核验|验证|校验|认证|比对|核查|查询|核驗|驗證|認證|比對|信息|资料|資料|结果|結果|其他|但是?|[和与及均都、/+]|` +
	`verify|verification|identity|information|result|other|and)*`

// conclusions have no numbers, truth values or words for success and failure, which mean different things in different systems.
var conclusions = map[outcome.Verdict]*regexp.Regexp{
	outcome.Match: compileClause(`(完全|全部)?(一致|匹配|相符)|匹配成功|通[过過]|match(ed|es)?|consistent|pass(ed)?`),
	outcome.Mismatch: compileClause(
		`不(一致|匹配|相符|符)|[不未]通[过過]|mismatch(ed)?|unmatched|(in|not)consistent|(do(es)?)?not?match(ed)?`),
	outcome.NoRecord: compileClause(
		`(证件)?(查|库中?)?(无|没有)(此(身份证|手机号)?|相关)?记录|查无此[人号]|查无|库中无此号|库无|未查询?[得到](记录)?|查?無[記紀]錄|norecords?(found)?|(record)?notfound`),
	outcome.Unsupported: compileClause(`暂?不支持((的|该|此)?号段)?|该?号段暂?不支持|unsupported|notsupported`),
}

var (
	neutralClause  = compileClause(`(查询|调用|请求)?成功|已实名|`)
	clauseEnd      = regexp.MustCompile(`[,;:.!。()]+`)
	failedCheck    = regexp.MustCompile(`[不未]通[过過]`)
	threeFieldWord = regexp.MustCompile(`[三3]要素|三者`)
	twoFieldWord   = regexp.MustCompile(`[二两2]要素`)
)

func compileClause(conclusion string) *regexp.Regexp {
	return regexp.MustCompile(`^` + subjectWords + `(` + conclusion + `)$`)
}

// parseSentence returns the verdict that normalised text gives for a check. It is empty if any word is unknown,
// or if the text is about other fields than the check's.
func parseSentence(text string, check identity.Check) outcome.Verdict {
	const maxLength = 200
	if len(text) > maxLength {
		return ""
	}
	var verdicts []outcome.Verdict
	for _, clause := range clauseEnd.Split(text, -1) {
		index := slices.IndexFunc(outcome.Verdicts[:], func(verdict outcome.Verdict) bool { return conclusions[verdict].MatchString(clause) })
		if index >= 0 {
			verdicts = append(verdicts, outcome.Verdicts[index])
		} else if !neutralClause.MatchString(clause) {
			return ""
		}
	}
	slices.Sort(verdicts)
	verdicts = slices.Compact(verdicts)

	fields := findNamedFields(text)
	isPartialMatch := slices.Equal(verdicts, []outcome.Verdict{outcome.Match, outcome.Mismatch}) && len(fields) > 0
	switch {
	case isPartialMatch && isMismatchOfCheck(text, fields, check): // Such as 姓名一致,身份证号不一致.
		return outcome.Mismatch
	case len(verdicts) != 1,
		verdicts[0] == outcome.Match && !isMatchOfCheck(text, fields, check),
		verdicts[0] == outcome.Mismatch && !isMismatchOfCheck(text, fields, check):
		return ""
	}
	return verdicts[0]
}

func findNamedFields(text string) (fields []identity.Field) {
	text = strings.ReplaceAll(text, "identity", "")
	for field, words := range fieldWords {
		if words.MatchString(text) {
			fields = append(fields, field)
		}
	}
	return fields
}

// isMatchOfCheck reports whether a match covers every field of the check.
func isMatchOfCheck(text string, fields []identity.Field, check identity.Check) bool {
	if threeFieldWord.MatchString(text) {
		return true
	}
	if len(fields) == 0 {
		return check != identity.PhoneIDName || !twoFieldWord.MatchString(text)
	}
	return !slices.ContainsFunc(check.Fields(), func(field identity.Field) bool { return !slices.Contains(fields, field) })
}

// isMismatchOfCheck reports whether a mismatch lies within the check's fields.
func isMismatchOfCheck(text string, fields []identity.Field, check identity.Check) bool {
	if len(fields) == 1 && failedCheck.MatchString(text) && !threeFieldWord.MatchString(text) { // 姓名校验不通过 rejects a malformed name.
		return false
	}
	hasOtherField := slices.ContainsFunc(fields, func(field identity.Field) bool { return !check.Uses(field) })
	return check == identity.PhoneIDName || (!hasOtherField && !threeFieldWord.MatchString(text))
}

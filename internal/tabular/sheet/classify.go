package sheet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/verifyonce/verifyonce/identity"
)

// vocabulary has the patterns that recognise a field's column by its normalised header.
type vocabulary struct {
	flag           string         // The command-line flag that selects the column.
	example        string         // A header that error messages suggest.
	words          *regexp.Regexp // The names of the field, the longest first.
	genericWords   *regexp.Regexp // The names that match only if the adjacent words are known: "product name" does not match.
	fallbackHeader string         // A header that matches only if no other column does.
}

var vocabularies = map[identity.Field]vocabulary{
	identity.FieldPhone: {
		flag: "--phone-column", example: "手机号码", genericWords: regexp.MustCompile(`^tel$`),
		words: regexp.MustCompile(`(手机|手機|电话|電話)(号码|號碼|号|號)?|联系方式|聯絡方式|(联系|本人|预留)号码|(mobile|cell|tele)?phone|mobile|tel`),
	},
	identity.FieldIDNumber: {
		flag: "--id-column", example: "身份证号码", fallbackHeader: "id", genericWords: regexp.MustCompile(`^idno$`),
		words: regexp.MustCompile(
			`(身份证件?|身[份分]證)(号码|號碼|编号|号|號)?|证件号码?|證件號碼?|身份号码|id(card|number|no)|identity(card|number)|(national|resident|citizen)id`),
	},
	identity.FieldName: {
		flag: "--name-column", example: "姓名", genericWords: regexp.MustCompile(`^(name|名字)$`),
		words: regexp.MustCompile(`姓名|名字|name`),
	},
}

var (
	// fillerPattern matches the words that identify neither a field nor an owner.
	fillerPattern = regexp.MustCompile(`^(q|第)\d+题?|\d|请问?|输入|填写|提供|留下|[您你我的是]|本人|个人|私人|真实|真實|中文|什么|多少|备用|常用|其他|` +
		`what(is|s)|please|enter|your|full|real|legal|contact|primary|secondary|backup|number|no$`)

	// nonFieldPattern matches a header that only mentions a field, such as 是否有手机 (has a phone?).
	nonFieldPattern = regexp.MustCompile(`是否|有无|上传|照片|附件|复印件|[正反]面|脱敏|加密|md5|sha256|username`)

	// selfPattern matches the words that refer to the row's subject.
	selfPattern = regexp.MustCompile(`本人|您|你|your`)

	// thirdPartyPattern matches the other people, and the landlines, that a row may have besides its subject.
	thirdPartyPattern = regexp.MustCompile(`紧急|緊急|联系人|聯絡人|家长|家長|父母|父亲|母亲|爸爸|妈妈|配偶|丈夫|妻子|子女|孩子|家属|亲属|监护|朋友|同事|房东|` +
		`老师|班主任|主管|领导|经理|业务员|销售|客服|顾问|经办|负责|审核|操作|录入|推荐|介绍|邀请|担保|保证人|代理|代办|` +
		`座机|(固定|办公室?|单位|公司|企业|门店|家庭|住宅)(联系)?电话|` +
		`emergency|contact(name|person)|parent|father|mother|spouse|guardian|nextofkin|manager|referrer|guarantor|agent|` +
		`(office|work|home|company)(phone|tel)`)

	// subjectPattern matches the usual subjects of a list. customerPattern matches those that are synonyms of "customer".
	customerPattern = regexp.MustCompile(`^(客户|用户|会员|顾客|customer|user|client|member)`)
	subjectPattern  = regexp.MustCompile(customerPattern.String() +
		`|^(员工|职工|学生|学员|考生|骑手|司机|申请人|借款人|持卡人|收款人|投保人|患者|employee|student|rider|driver|applicant|borrower)`)
	// rolePattern matches any other Chinese noun for a person, by its suffix.
	rolePattern = regexp.MustCompile(`^\p{Han}{1,4}?[人员者生师长方主手家]`)

	// notePattern matches text in brackets.
	notePattern = regexp.MustCompile(`\([^)]*\)|\[[^\]]*\]|【[^】]*】`)
)

// owner is the person whose data a column has, according to its header. The zero owner means that the header does not say.
type owner struct {
	word         string
	isThirdParty bool
}

// parseOwner returns the owner that words name. They are the part of a normalised header around the field's name.
func parseOwner(words string) owner {
	if word := thirdPartyPattern.FindString(words); word != "" {
		return owner{word, true}
	}
	words = fillerPattern.ReplaceAllString(words, "")
	if customerPattern.MatchString(words) {
		return owner{word: "客户"}
	}
	return owner{word: cmp.Or(subjectPattern.FindString(words), rolePattern.FindString(words))}
}

// columnClass is the field and the owner that a header gives its column.
type columnClass struct {
	field  identity.Field // Empty if the column has no field of an identity.
	owner  owner
	isSelf bool // The header matches selfPattern.

	isInherited bool // The owner was copied from a preceding column.
}

// classifyHeader classifies a column by its header. labels are the cells above or below the header, which may name the owner.
func classifyHeader(header string, labels ...string) (class columnClass) {
	const maxRoleLength = 7 // In characters. A longer qualifier is a sentence.
	header = width.Fold.String(header)
	notes := notePattern.FindAllString(header, -1)
	text := NormalizeHeader(header)
	if nonFieldPattern.MatchString(text) {
		return class
	}
	// A header in both languages, such as 姓名/Name, is read in Chinese.
	for _, spelling := range []string{strings.Map(dropLatin, text), text} {
		for _, field := range identity.Fields() {
			if owner, ok := vocabularies[field].matchHeader(spelling); ok && class.field == "" {
				class.field = field
				class.owner = owner
			}
		}
	}

	class.isSelf = selfPattern.MatchString(text)
	for i, qualifier := range slices.Concat(notes, labels) {
		qualifier = keepAlphanumeric(qualifier)
		class.isSelf = class.isSelf || selfPattern.MatchString(qualifier)
		namedOwner := parseOwner(qualifier)
		isThirdPartyNote := namedOwner.isThirdParty && i < len(notes)
		isPlausible := namedOwner.isThirdParty || utf8.RuneCountInString(qualifier) <= maxRoleLength
		if isThirdPartyNote || (class.owner == owner{} && isPlausible) {
			class.owner = namedOwner
		}
	}
	return class
}

// matchHeader reports whether a normalised header names the field, and returns the owner that it names.
func (v vocabulary) matchHeader(header string) (_ owner, ok bool) {
	bounds := v.words.FindStringIndex(header)
	if bounds == nil {
		return owner{}, false
	}
	before := header[:bounds[0]]
	word := header[bounds[0]:bounds[1]]
	after := fillerPattern.ReplaceAllString(header[bounds[1]:], "")
	namedOwner := parseOwner(before + after)
	if thirdParty := thirdPartyPattern.FindString(header); thirdParty != "" {
		namedOwner = owner{thirdParty, true}
	}
	isKnown := func(words string) bool {
		return words == "" || ((parseOwner(words) != owner{} || parseOwner(words+word).isThirdParty) && !containsFieldName(words))
	}
	return namedOwner, isKnown(after) && (!v.genericWords.MatchString(word) || isKnown(fillerPattern.ReplaceAllString(before, "")))
}

func containsFieldName(words string) bool {
	for _, v := range vocabularies {
		if v.words.MatchString(words) {
			return true
		}
	}
	return false
}

// NormalizeHeader returns header in lower case and half width, without bracketed notes, spaces or punctuation.
// The patterns of Extra.Headers match this form.
func NormalizeHeader(header string) string {
	return keepAlphanumeric(notePattern.ReplaceAllString(width.Fold.String(header), ""))
}

func keepAlphanumeric(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

func dropLatin(r rune) rune {
	if r >= 'a' && r <= 'z' {
		return -1
	}
	return r
}

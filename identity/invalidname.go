package identity

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// placeholders are the values that programs, forms and staff enter for a missing name. Each must match the whole name.
var placeholders = slices.Sorted(strings.FieldsSeq(`
	NA NAN NAT NIL N/A N.A \N EMPTY BLANK UNKNOWN MISSING ANONYMOUS TBD TRUE FALSE NAME XX XXX DBNULL SYSTEM.DBNULL
	NULLVALUE NOVALUE NODATA NONAME NOTSET NOTAVAILABLE NOTAPPLICABLE NOTPROVIDED OBJECTOBJECT NP.NAN PD.NA
	DELETED DELETEDUSER DELETEDACCOUNT USERDELETED ACCOUNTDELETED REMOVED REDACTED MASKED WITHHELD ENCRYPTED PLACEHOLDER
	UNNAMED UNSPECIFIED NOTSPECIFIED NOTFOUND UNKNOWNUSER ANONYMOUSUSER WECHATUSER USERNAME FULLNAME YOURNAME FIRSTNAMELASTNAME
	佚名 查无此人 无此人
	空 空值 空白 为空 无 無 暂无 暫無 没有 无数据 暂无数据 无姓名 无名氏 未知 不详 不詳 缺失 匿名 匿名用户 微信用户 跳过 同上
	未填 未填写 未填寫 未提供 未录入 未登记 未设置 未实名 未认证 未作答 未命名 未定义 待定 待补 待补充 待确认 已删除 已注销 姓名 合计 总计 小计`))

// nullNamePattern matches the placeholders that are a name in no language, also where a program has joined one to a first or last name.
var nullNamePattern = regexp.MustCompile(`^(NULL|NONE|UNDEFINED)+$|^\p{Han}+(NULL|UNDEFINED)$|^(NULL|UNDEFINED)\p{Han}+$`)

// A status message, such as 该用户已注销, consists of statusTerms and statusQualifiers, and has at least one of the former.
// A qualifier alone, such as 游客, could be a name.
const (
	statusTerms = `用户|用戶|客户|客戶|会员|會員|账号|帐号|帳號|账户|帐户|姓名|名字|名称|昵称|信息|数据|记录|注销|註銷|删除|刪除|注册|实名|實名|认证|認證|` +
		`填写|填寫|输入|輸入|提供|录入|登记|设置|授权|获取|绑定|脱敏|隐藏|隱藏|加密|屏蔽|保密|匿名|未知|不存在|失效|冻结|禁用|停用`
	statusQualifiers = `[该該此已未暂暫无無不请請被待的新]|尚未|没有|已经|默认|真实|微信|支付宝|抖音|淘宝|手机|普通|临时|测试|游客|系统|查询|查无|` +
		`公开|完善|为空|不详|缺失|失败|过期|封禁|隐私|保护`
	statusWords = `(` + statusTerms + `|` + statusQualifiers + `)*`
)

var statusMessage = regexp.MustCompile(`^` + statusWords + `(` + statusTerms + `)` + statusWords + `$`)

// isStatusMessage first checks the characters, because matching is slow.
func isStatusMessage(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !statusCharacters[r] }) && statusMessage.MatchString(text)
}

var statusCharacters = func() map[rune]bool {
	characters := map[rune]bool{}
	for _, r := range statusWords {
		characters[r] = true
	}
	return characters
}()

// isPlaceholder takes a name in upper case. Spaces are significant in a short name, because NA N could be real.
func isPlaceholder(name string) bool {
	const maxShortWordLength = 4
	word := strings.Trim(name, " ()[]<>{}【】〔〕#-_.。")
	if len(word) > maxShortWordLength {
		word = strings.ReplaceAll(word, " ", "")
	}
	_, isListed := slices.BinarySearch(placeholders, word)
	if isListed || isStatusMessage(word) {
		return true
	}
	return strings.ContainsFunc(word, unicode.IsUpper) && nullNamePattern.MatchString(word) // Matching is slow, and most names are all Han.
}

// maskPattern matches a name in capitals whose characters were replaced by 某, X or a shape. One 某 or 〇 within a name can be real,
// and so can the word XXX, which some passports print for a missing given name.
var maskPattern = regexp.MustCompile(`某某|某[甲乙丙丁]?$|^某|〇〇|口口|[×□■○●]{2}|\p{Han}×|` +
	`\p{Han}(( ?X)+|OO+)( ?\p{Han}|$)|^(X ?)+\p{Han}|^X[X ]+$|[A-WYZ]XXX`)

var maskCharacters = []rune("某〇口×□■○●X")

// isMasked first looks for one of maskCharacters, because matching is slow.
func isMasked(name string) bool {
	hasMaskCharacter := strings.ContainsFunc(name, func(r rune) bool { return slices.Contains(maskCharacters, r) })
	return (hasMaskCharacter || strings.Contains(name, "OO")) && maskPattern.MatchString(name)
}

// isOnlyAName allows any script's letters, and the punctuation that names have in the positions where they have it.
func isOnlyAName(name []rune) bool {
	for i, r := range name {
		if isHan(r) {
			continue
		}
		before, after := findNeighbours(name, i)
		switch {
		case unicode.In(r, unicode.Me, unicode.Other_Default_Ignorable_Code_Point): // An enclosing mark, or a blank that is classed as a letter.
			return false
		case isLetter(r), r == ' ', r == middleDot, r == tibetanDot:
		case strings.ContainsRune(".,'", r):
			if before == 0 || isHan(before) {
				return false
			}
		case unicode.Is(unicode.Pd, r):
			if !isLetter(after) || (!isLetter(before) && before != '.') {
				return false
			}
		default:
			return false
		}
	}
	return true
}

const tibetanDot = '\u0f0b'

// isLetter includes marks, and excludes the dots that Unicode classifies as letters.
func isLetter(r rune) bool {
	return isHan(r) || ((unicode.IsLetter(r) || unicode.IsMark(r)) && !strings.ContainsRune(separatorLookalikes, r))
}

package calllog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestParseSentence_ReturnsTheVerdictForTheCheck(t *testing.T) {
	t.Parallel()
	for check, sentencesByVerdict := range map[identity.Check]map[outcome.Verdict]string{
		identity.PhoneIDName: {
			outcome.Match: "一致| 三要素核验一致|认证通过|ＭＡＴＣＨ|'match|三要素身份验证一致|认证信息匹配|校验一致。|查询成功，信息一致|运营商三要素一致|" +
				"手机号、姓名、身份证号均一致|核验结果：一致|驗證通過|verify consistent|Identity matched|完全匹配",
			outcome.Mismatch: "不一致|信息不一致|姓名与身份证号不匹配|认证未通过|Not Match|No match|三要素身份验证不一致|认证信息不匹配|二要素不一致|其他不一致|" +
				"手机号已实名，手机号和证件号一致，姓名不一致|手机号已实名，但是身份证和姓名均与实名信息不一致|不一致(姓名)|PhoneNameMismatch|name does not match",
			outcome.NoRecord:    "查无记录|no_record|Not Found|证件库中无此身份证记录|未查询到记录|运营商无记录|No record found",
			outcome.Unsupported: "不支持的号段|暂不支持该号段|not supported",
			"": "0|4|true|是|失败|成功|认证成功|认证失败|查询成功|部分一致|不完全一致|基本不通过吧|rematch|是否一致|无法确认是否一致|姓名一致|姓名和身份证号一致|" +
				"二要素一致|姓名校验不通过|请求未通过|一致，不一致|一致，查无记录|人脸比对一致|invalid|name matched|未实名",
		},
		identity.IDName: {
			outcome.Match:    "姓名和身份证号一致|二要素一致|三要素一致",
			outcome.Mismatch: "姓名和身份证号不一致|不一致",
			"":               "手机号不一致|三要素不一致|手机号和姓名一致",
		},
	} {
		for expected, sentences := range sentencesByVerdict {
			for sentence := range strings.SplitSeq(sentences, "|") {
				assert.Equal(t, expected, parseSentence(normalizeWord(sentence), check), "%s: %s", check, sentence)
			}
		}
	}
}

package identity_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"pgregory.net/rapid"

	"github.com/verifyonce/verifyonce/identity"
)

func TestName_LookalikesAreFolded(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldName, map[string][]string{
		"测金文":   {"测\u2fa6\u2f42", "测 \u2fa6 文", "测金文\ufe0f", "测\ufe0e金文", "测金\U000e0100文", "\ufe0f测金文", "测金文 \ufe0f"},
		"黄青龙":   {"\u2ee9\u2ed8\u2ef0"},
		"测甲·乙丙": {"测甲\u318d乙丙", "测甲\u119e乙丙", "测甲 \u1427 乙丙", "测甲\ua78f乙丙", "测甲\ufe52乙丙", "测甲\u2024乙丙", "测甲\u02d9乙丙", "测甲•\ufe0f乙丙"},
		"O'TESTA, ANN": {
			"O’TESTA, ANN", "o‘testa, ann", "O\u02bcTESTA, ANN", "O`TESTA, ANN", "O´TESTA, ANN", "O′TESTA, ANN", "O＇TESTA，\u3000ANN",
		},
		"ANN-TESTA":   {"ANN\u2010TESTA", "ANN\u2011TESTA", "ANN–TESTA", "ANN—TESTA", "ANN\u2212TESTA"},
		"ANN·TESTA":   {"ANN•TESTA", "ANN ・ TESTA", "ANN\u318dTESTA"},
		"SOFIA TESTA": {"So\ufb01a Testa"},
	})
}

func TestName_AmbiguousLookalikesAreRejected(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldName, map[string][]string{
		"!bad_character": {
			"测\u2e81", "测\u2f3e", "测甲\u0336乙", "\u0301测甲", "测甲乙\u2139\ufe0f", "\U0001d400\U0001d40d\U0001d40d", "T\u0415STA, ANN", "\u0391NN TESTA",
			"测ー", "测カ文", "测ㄧ文", "测ㅡ", "测\u0425\u0425",
		},
		"!not_only_a_name": {"测甲\u318d", "测甲\u318d\u318d乙", "测甲\u02bc乙"},
	})
	for _, name := range []string{"测甲●乙丙", "测甲 ○ 乙丙", "测甲。乙丙", "测甲丶乙丙", "测甲°乙丙", "测甲⚫\ufe0f乙丙"} {
		_, err := identity.FieldName.Parse(name, now)
		require.ErrorContains(t, err, "use ·", name)
	}
}

func TestName_MasksAndStatusMessagesAreRejected(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldName, map[string][]string{
		"!masked": {
			"测某某", "测某", "欧阳某", "某某某", "某先生", "测某甲", "测XX", "测x", "测ｘｘ", "测X乙", "测 X X", "XX乙", "测××", "测×乙", "测〇〇", "测○○", "测OO",
			"测口口", "测□□", "XXXX", "xxx xxx", "ANXXXX",
		},
		"!placeholder": {
			"用户已注销", "已注销用户", "该账号已注销", "用戶已註銷", "用户不存在", "未知用户", "未实名认证", "暂未填写", "请输入真实姓名", "已脱敏", "保密", "支付宝用户",
			"默认昵称", "（信息已隐藏）", "查无此人", "Deleted User", "[REDACTED]", "first name last name",
		},
	})
}

func TestName_GarbledTextIsRejected(t *testing.T) {
	t.Parallel()
	convert := func(transform func(string) (string, error), text string) string {
		converted, err := transform(text)
		require.NoError(t, err)
		return converted
	}
	toGBK := func(name string) string { return convert(simplifiedchinese.GBK.NewEncoder().String, name) }
	readAs := func(wrong encoding.Encoding, bytes string) string { return convert(wrong.NewDecoder().String, bytes) }

	garbled := []string{"锟斤拷锟斤拷", "测锟斤拷", "烫烫烫", "屯屯屯", readAs(charmap.Windows1252, "Müller"), readAs(charmap.Windows1252, "José")}
	for _, name := range []string{"张试样", "周验文", "测甲", "王试", "欧阳测例", "阿测提·样例克", "张镕"} {
		garbled = append(garbled, readAs(charmap.ISO8859_1, toGBK(name)))
	}
	for _, name := range []string{"张试", "李样", "王试样", "欧阳测例", "\ufeff张试"} {
		garbled = append(garbled, strings.TrimSuffix(readAs(simplifiedchinese.GBK, name), "\ufffd"))
	}
	for _, name := range []string{"钱实", "郑伟", "谢伟", "叶平", "谢小", "魏伟", "陆伟", "钱小平"} { // Each is valid UTF-8 in GBK.
		garbled = append(garbled, toGBK(name))
	}
	requireParseResults(t, identity.FieldName, map[string][]string{"!character_lost": garbled})
}

func TestName_RealNamesKeepTheirForm(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"王先生", "李女士", "游客", "测试", "支付宝", "无名", "普通", "钱用户", "测某生", "曹锟", "测锟杰", "测屯", "丶测", "濮存试", "濮绘春", "澹台测", "鐘存寶",
		"测口", "测〇", "测\ue863", "\ue000测试", "测\u4dae", "测\uf92c", "\U00020164测例", "阿测提·样例克", "测XI", "测XU文", "测O", "测YÀN", "测É",
		"山测エリカ", "山测ハナ", "测ゆうこ", "金시험", "测试བཀྲ་ཤིས", "ᠮᠣᠩᠭ\u180bᠣᠯ", "بدر", "Ян", "иван", "Иван TESTA", "Νίκος", "राम",
		"XU XIXI", "MAXX TESTA", "TESTA, XXX", "TESTA X", "ÞÓRÐUR SÆÞÓRSSON", "ÞÓR", "JÄÄSKELÄINEN", "JOÃO CONCEIÇÃO", "MÄŠIAR", "ĐỖ ƯNG", "ÉÑO",
		"\u02bbIOLANI", "GAL·LA", "GROß",
	} {
		require.Equal(t, name, parseField(t, identity.FieldName, name))
	}
}

// The client of a file sends canonical names, which the API parses again.
func TestName_FoldingIsIdempotent(t *testing.T) {
	t.Parallel()
	alphabet := []rune("测某\u2fa6\u2ee9\ufe0f\u318d\u02bc\u2024\ufb01\u0301axoéÿµǿл .·•-–'’`\"")
	rapid.Check(t, func(t *rapid.T) {
		requireIdempotentParse(t, sample.Phone, sample.IDNumber, rapid.StringOfN(rapid.RuneFrom(alphabet), 1, 6, -1).Draw(t, "name"))
	})
}

func TestParseForErasure_ReturnsTheFormsOfEveryRelease(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string][]string{
		"测 甲":          {"测甲"},
		"o’testa":      {"O'TESTA", "O’TESTA"},
		"测\u2fa6":      {"测\u2fa6", "测金"},
		"\u2fa6\u2f42": {"金文"},
		"测xx":          {"测XX"},
		"ÕÅÊÔÑé":       {"ÕÅÊÔÑÉ"},
		"'测甲":          {"'测甲", "测甲"},
		"测甲(离职)":       {"测甲(离职)"},
	} {
		subjects, err := identity.PhoneIDName.ParseForErasure(sample.With(identity.FieldName, input).Get, now)
		require.NoError(t, err, input)
		require.Len(t, subjects, len(expected), input)
		for index, name := range expected {
			require.Equal(t, sample.With(identity.FieldName, name).Pack(), subjects[index].Pack())
		}
	}
	for field, input := range map[identity.Field]string{identity.FieldName: " ", identity.FieldPhone: "135"} {
		_, err := identity.PhoneIDName.ParseForErasure(sample.With(field, input).Get, now)
		require.ErrorContains(t, err, string(field))
	}
}

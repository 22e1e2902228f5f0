package identity_test

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/rangetable"
	"pgregory.net/rapid"

	"github.com/verifyonce/verifyonce/identity"
)

var (
	// It is already 2 March in China.
	now    = time.Date(2026, 3, 1, 17, 0, 0, 0, time.UTC)
	sample = identity.Identity{Phone: "13500002468", IDNumber: appendChecksum("42999919880315246"), Name: "钱试样"}
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func appendChecksum(digits string) string { return digits + string(identity.CheckCharacter(digits)) }

func parseIdentity(phone, idNumber, name string) (identity.Identity, error) {
	return identity.PhoneIDName.Parse(identity.Identity{Phone: phone, IDNumber: idNumber, Name: name}.Get, now)
}

// parseField parses one field with two valid ones, and returns its canonical form or "!" and the cause.
func parseField(t *testing.T, field identity.Field, input string) string {
	t.Helper()
	fields := sample.With(field, input)
	parsed, err := parseIdentity(fields.Phone, fields.IDNumber, fields.Name)
	if err == nil {
		return parsed.Get(field)
	}
	var errs identity.FieldErrors
	require.ErrorAs(t, err, &errs)
	require.Len(t, errs, 1)
	require.Equal(t, field, errs[0].Field)
	return "!" + errs[0].Code
}

func requireParseResults(t *testing.T, field identity.Field, inputsByExpected map[string][]string) {
	t.Helper()
	for expected, inputs := range inputsByExpected {
		for _, input := range inputs {
			require.Equal(t, expected, parseField(t, field, input), "%+q", input)
		}
	}
}

func TestPhone_IsFoldedOrRejected(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldPhone, map[string][]string{
		"13500002468": {
			"+86 135-0000-2468", "8613500002468", "(0086)135\u20130000\u20132468", "１３５００００２４６８", "135.0000.2468",
			"\u202a+86 13500002468\u202c", "'13500002468", `="13500002468"`, "13500002468.00", "1.3500002468e10", "8.613500002468E+12",
		},
		"18686000086":            {"18686000086"},
		"!digits_lost":           {"1.35E+10", "1.350000246E+10", "1.35000024685E+10"},
		"!empty":                 {"", " \u200b", "'"},
		"!wrong_length":          {"1350000246", "135000024680", "+86 1350000246", "013500002468"},
		"!not_a_mobile_number":   {"11500002468", "021-00002468"},
		"!not_a_mainland_number": {"+1 350 000 2468", "+852 0000 2468"},
		"!more_than_one_number":  {"13500002468, 13600002468", "13500002468 13600002468"},
		"!masked":                {"135＊＊＊＊2468"},
		"!bad_character":         {"135000024⑥8", "tel13500002468"},
		"!spreadsheet_error":     {"#REF!"},
	})
}

func TestPhone_ZeroFractionDoesNotCompleteAShortNumber(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldPhone, map[string][]string{
		"!wrong_length": {"1350000246.0", "135000024.00", "13500002.000"},
		"13524680000":   {"13524680000.0", "135.2468.0000", "1352468.0000"},
	})
}

func TestIDNumber_IsFoldedOrRejected(t *testing.T) {
	t.Parallel()
	const endsInX = "42999919880315004X"
	require.Equal(t, "11010519491231002X", appendChecksum("11010519491231002"), "the standard's own example")
	asOnlyInput := func(body string) []string { return []string{appendChecksum(body)} }
	requireParseResults(t, identity.FieldIDNumber, map[string][]string{
		sample.IDNumber:                     {"429999 19880315 " + sample.IDNumber[14:], "'" + sample.IDNumber + "\t", "429999880315246"},
		appendChecksum("83000019500101001"): asOnlyInput("83000019500101001"),
		appendChecksum("93399919700101001"): asOnlyInput("93399919700101001"),
		appendChecksum("42999920260302001"): asOnlyInput("42999920260302001"),
		"!birth_date_in_the_future":         asOnlyInput("42999920260303001"),
		"!impossible_birth_date":            {appendChecksum("42999919890229001"), appendChecksum("42999918991231001"), "429999880230246"},
		"!unknown_province":                 {appendChecksum("16999919880315246"), appendChecksum("99999919880315246")},
		"!checksum":                         {"429999198803152641"},
		"!digits_lost":                      {"429999198803152000", "4.29999E+17", "4.29999198803152460E+17", sample.IDNumber + ".0"},
		"!ambiguous":                        {"429999200503152", "429999880315997"},
		"!unsupported_document":             {"E00001234", "A000123(4)", "ZZZ110088031500"},
		"!wrong_length":                     {"42999919880315246", "42999988031524X"},
		"!bad_character":                    {"42999919880315X461"},
		endsInX:                             {endsInX[:17] + "x", endsInX[:17] + "×", endsInX[:17] + "ｘ", endsInX[:17] + "ⅹ", endsInX[:17] + "х"},
	})
}

func TestName_IsFoldedOrRejected(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldName, map[string][]string{
		"钱试":                 {"钱\u3000\u3000试", "\u200e钱 试\n", "'钱试", "`钱试\t", `="钱试"`, ` "钱试"`, "'钱试'", `'="'钱试"`, "＇钱试", "’钱试"},
		"试样尔·测买提":            {"试样尔∙测买提", "试样尔 ． 测买提", "试样尔･测买提", "试样尔· 测买提"},
		"钱\uf92c":            {"钱\uf92c"},
		"\U0002ebf0\ue815":   {"\U0002ebf0 \ue815"},
		"錢試樣":                {"錢試樣"},
		"钱试 YANG":            {"钱试 yang"},
		"D'MADE-UP, J. ZOË":  {" d'made-up,  J.  ZOË", "D'Made-Up, J. Zoe\u0308", "D'MADE-UP, J. Zoë"},
		"!too_long":          {strings.Repeat("试", 151)},
		"!no_letters":        {"12345", "—"},
		"!masked":            {"钱**"},
		"!character_lost":    {"钱试？", "钱\xff"},
		"!bad_character":     {"钱\x1b试"},
		"!spreadsheet_error": {"#NAME?", "#VALUE!"},
	})
}

// Results were stored under Unicode 15. If Go's newer tables changed a name, its identity would be paid for again.
func TestName_GainsNoLetterNewerThanUnicode15(t *testing.T) {
	t.Parallel()
	known := rangetable.Assigned("15.0.0")
	rangetable.Visit(unicode.Latin, func(letter rune) {
		if !unicode.Is(known, letter) || !unicode.IsLetter(letter) {
			return
		}
		for _, r := range parseField(t, identity.FieldName, "YANG"+string(letter)) {
			require.True(t, unicode.Is(known, r), "%U became %U", letter, r)
		}
	})
}

func TestName_PlaceholdersAndRemarksAreRejected(t *testing.T) {
	t.Parallel()
	requireParseResults(t, identity.FieldName, map[string][]string{
		"!placeholder": {
			"NULL", "null", "Ｎｕｌｌ", "(null)", "[NULL]", "<nil>", `\N`, "nan", "NaT", "None", "n/a", "N / A", "N.A.", "<NA>", "undefined", "'NULL",
			"null null", "undefinedundefined", "钱null", "[object Object]", "（空）", "(跳过)", "无", "未 填 写", "【未知】", "-无-",
		},
		"!not_only_a_name": {
			"钱试1", "钱试②", "user０１", "钱试😀", "钱试❤️", "钱试(离职)", "钱试【VIP】", "钱试 [2]", "钱试。", "钱试.", "钱试,孙试", "钱试、孙试", "钱试/孙试",
			"@钱试", "钱试-", "钱_试", "a@example.com", "=A1", "钱试\u3164",
		},
	})
	for _, name := range []string{
		"孙悟空", "钱无", "无试", "钱未知", "空试", "NAN LI", "NA NA", "NAN NAN", "MADE NULL", "NULLA", "NONEMAN", "钱〇试", "钱々",
		"钱\U000323b0", "钱YAN", "让-试尔·测特", "O'MADE, J.-P. JR.", "NGUYỄN THỬ", "مثال", "བཀྲ་ཤིས", "김시험",
	} {
		require.Equal(t, name, parseField(t, identity.FieldName, name))
	}
}

func TestMasked_HidesMostOfEachField(t *testing.T) {
	t.Parallel()
	require.Equal(t, "135******68", sample.Masked(identity.FieldPhone))
	require.Regexp(t, `^42\*{14}..$`, sample.Masked(identity.FieldIDNumber))
	require.Equal(t, "钱**", sample.Masked(identity.FieldName))
	require.Equal(t, "*", identity.Identity{Name: "钱"}.Masked(identity.FieldName))
	require.Empty(t, identity.Identity{}.Masked(identity.FieldPhone))
}

func TestParse_NamesEveryInvalidFieldAndQuotesNone(t *testing.T) {
	t.Parallel()
	_, err := parseIdentity("1350000246", "", "钱*")
	require.EqualError(t, err, "phone must have 11 digits; id_number is empty; name is masked: some characters are hidden")
}

func TestIdentity_IsHiddenFromFormattingAndLogs(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info(fmt.Sprintf("%v %+v", sample, &sample), "identity", sample)
	require.NotContains(t, out.String(), sample.Phone)
}

func TestPack_DistinguishesChecks(t *testing.T) {
	t.Parallel()
	other := sample
	other.Check = "another"
	require.NotEqual(t, sample.Pack(), other.Pack())
	require.Equal(t, other, identity.Unpack(other.Pack()))
}

func TestAs_SupportsOnlyChecksThatNeedNoOtherField(t *testing.T) {
	t.Parallel()
	restricted, ok := sample.As(identity.IDName)
	require.True(t, ok)
	require.Equal(t, identity.Identity{Check: identity.IDName, IDNumber: sample.IDNumber, Name: sample.Name}, restricted)
	_, ok = restricted.As(identity.PhoneName)
	require.False(t, ok)
}

func requireIdempotentParse(t require.TestingT, phone, idNumber, name string) {
	first, err := parseIdentity(phone, idNumber, name)
	if err != nil {
		return
	}
	second, err := parseIdentity(first.Phone, first.IDNumber, first.Name)
	require.NoError(t, err)
	require.Equal(t, first.Pack(), second.Pack())
	require.Equal(t, first, identity.Unpack(first.Pack()))
}

func TestParse_IsIdempotent(t *testing.T) {
	t.Parallel()
	noise := rapid.StringOfN(rapid.RuneFrom([]rune(" -\u200b\u3000\u202d")), 0, 2, -1)
	rapid.Check(t, func(t *rapid.T) {
		insertNoise := func(text string) string {
			offset := rapid.IntRange(0, len(text)).Draw(t, "offset")
			return text[:offset] + noise.Draw(t, "noise") + text[offset:]
		}
		phone := rapid.StringMatching(`(\+86)?1[3-9]\d{9}`).Draw(t, "phone")
		idNumber := appendChecksum(rapid.StringMatching(`42999919[3-9]\d0[1-9]1\d{4}`).Draw(t, "id"))
		name := "试" + rapid.StringOf(rapid.RuneFrom([]rune("钱\ue815aiZé\u0307 .·•．\u3000\u200b-'#"))).Draw(t, "name")
		phone = insertNoise(phone)
		idNumber = insertNoise(strings.ToLower(idNumber))
		_, err := parseIdentity(phone, idNumber, "试")
		require.NoError(t, err)
		requireIdempotentParse(t, phone, idNumber, name)
	})
}

func FuzzParse(f *testing.F) {
	f.Add("+86 135 0000 2468", "429999880315246", "试样尔 . 测买提")
	f.Add("1.3500002468E+10", `="42999919880315004x"`, "made up")
	f.Fuzz(func(t *testing.T, phone, idNumber, name string) { requireIdempotentParse(t, phone, idNumber, name) })
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		_, _ = parseIdentity(sample.Phone, sample.IDNumber, sample.Name)
	}
}

package sheet_test

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// writeFileWithHeaders writes a CSV file with the rows in headers, followed by a data row that has an ID number in every column.
func writeFileWithHeaders(t *testing.T, headers string) string {
	t.Helper()
	lines := strings.Split(headers, "\n")
	return saveFile(t, "in.csv", headers+"\n"+strings.Repeat(id1+",", strings.Count(lines[len(lines)-1], ","))+id1+"\n")
}

// findColumnLetters returns the letters of the phone, ID number and name columns.
func findColumnLetters(t *testing.T, path string, options sheet.Options) (letters string, _ error) {
	t.Helper()
	table, err := sheet.Open(path, options)
	if err != nil {
		return "", err
	}
	for _, column := range table.Origin().Columns {
		letters += column.Letter
	}
	require.NotContains(t, readRows(t, path, options), "|", "no header row may be read as a data row")
	return letters, nil
}

func TestOpen_FindsUnambiguousColumns(t *testing.T) {
	t.Parallel()
	for _, headers := range []string{
		"借款人姓名,借款人身份证号,借款人银行预留手机号",
		"法定代表人姓名,身份证号码,联系方式",
		"姓名,居民身份证号,骑手手机",
		"客户姓名,身份证,用户手机号,客户经理姓名",
		"Q1_您的姓名是？,第2题：请填写您的身份证号（字母X大写）,3.请输入您的手机号码【以便工作人员联系】",
		"（1）真实姓名,（2）证件号码,（3）本人实名手机号",
		"家长姓名,身份证号,手机号",
		"姓名(学生),身份证号(学生),手机号（必填）",
		"What is your name?,Your ID number,Your phone number",
		"customer_name,id_card_no,mobile_phone_no,username,product name,hotel",
		"骑手姓名 Rider name,身份证号 ID,手機號碼 Mobile",
		"姓名,身份证号,手机号,紧急联系人姓名,紧急联系人电话,固定电话",
		"姓名,身份证号,手机号,手机型号,身份证地址,姓名拼音,是否有手机,上传身份证",
		"姓名,证件及联系,,备注\n,身份证号,手机号,",
		"姓名,身份证号,手机号,成绩,\n,,,语文,数学",
		"姓名,身份证号,手机号\nName,ID number,Phone",
		"基本信息,,,紧急联系人,\n姓名,身份证号,手机号,姓名,电话",
		"姓名,身份证号,手机号,\n,,本人,家长",
		"姓名,资料,\n,证件,联系\n,身份证号,手机号",
		"家长会签到表,,\n制表人：某某,,联系电话：13800000009\n姓名,身份证号,本人手机号",
	} {
		letters, err := findColumnLetters(t, writeFileWithHeaders(t, headers), sheet.Options{})
		require.NoError(t, err, headers)
		require.Equal(t, "CBA", letters, headers)
	}
}

// Each error must name the columns, and the flags that it suggests must resolve it.
func TestOpen_RejectsAmbiguousColumns(t *testing.T) {
	t.Parallel()
	for headers, expectedLetters := range map[string]string{
		"姓名,身份证号,手机号,银行预留手机号":                 "CD",
		"姓名,身份证号,手机号1,手机号2":                   "CD",
		"name,id,phone,phone_2":               "CD",
		"姓名,身份证号,手机号,店长姓名":                    "AD",
		"姓名,身份证号,本人手机号,紧急联系人,关系,联系电话":         "CF",
		"学生姓名,身份证号,手机号,家长姓名":                  "AD",
		"姓名,身份证号,家长手机号":                       "ABC",
		"姓名,身份证号,手机号（配偶）":                     "ABC",
		"姓名,身份证号,店长电话":                        "ABC",
		"姓名,身份证号,紧急联系人,联系电话":                  "ABD",
		"姓名(甲方),身份证号(乙方),手机号":                 "ABC",
		"员工姓名,身份证号,客户手机号":                     "ABC",
		"学生,,家长\n姓名,身份证号,手机号":                 "ABC",
		"家长联系方式,,\n姓名,身份证号,家长手机号":             "ABC",
		"家长,,\n学生姓名,学生身份证号,手机号":               "ABC",
		"Student name,ID number,Parent phone": "ABC",
	} {
		path := writeFileWithHeaders(t, headers)
		_, err := findColumnLetters(t, path, sheet.Options{})
		require.Error(t, err, headers)
		var letters string
		for _, match := range regexp.MustCompile(`([A-F]) \("`).FindAllStringSubmatch(err.Error(), -1) {
			letters += match[1]
		}
		require.Equal(t, expectedLetters, letters, err)

		var options sheet.Options
		flags := map[string]*string{"phone": &options.PhoneColumn, "id": &options.IDColumn, "name": &options.NameColumn}
		for _, suggestion := range regexp.MustCompile(`--(\w+)-column ([A-F])?`).FindAllStringSubmatch(err.Error(), -1) {
			*flags[suggestion[1]] = cmp.Or(suggestion[2], expectedLetters[:1])
		}
		_, err = findColumnLetters(t, path, options)
		require.NoError(t, err, headers)
	}
}

func TestOpen_UsesColumnOptions(t *testing.T) {
	t.Parallel()
	_, err := findColumnLetters(t, writeFileWithHeaders(t, "姓名,身份证号,手机号,家长姓名,家长身份证号,家长手机号"), sheet.Options{NameColumn: "家长姓名"})
	require.ErrorContains(t, err, "more than one phone column", "the parent's name must not be combined with the student's numbers")

	for headers, options := range map[string]sheet.Options{
		"姓名,身份证号,":         {PhoneColumn: "C"},
		"名单,,\n谁,号,线":      {NameColumn: "A", IDColumn: "B", PhoneColumn: "3"},
		"谁,资料,\n,号,线":      {NameColumn: "A", IDColumn: "B", PhoneColumn: "C"},
		"姓名,资料,\n,身份证号,线路": {PhoneColumn: "线路"},
	} {
		letters, err := findColumnLetters(t, writeFileWithHeaders(t, headers), options)
		require.NoError(t, err, headers)
		require.Equal(t, "CBA", letters, headers)
	}
}

package sheet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

func TestPreview_OffersEveryColumnBelowLongTitles(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("note,", 70)
	content := strings.Repeat("title\n", 10) + padding + "name,phone,phone,id_number\n" + padding + "Someone,13800000001,13800000002,1\n"
	file := sheet.File{Name: "in.csv", Data: []byte(content)}
	_, err := file.Open(sheet.Options{})
	require.ErrorContains(t, err, `BT ("phone") and BU ("phone")`)

	table, err := file.Open(sheet.Options{PhoneColumn: "BU"})
	require.NoError(t, err)
	for _, preview := range []sheet.Preview{file.Preview(sheet.Options{}), table.Preview()} {
		require.Equal(t, []string{"BS", "BT", "BU", "BV"}, preview.Letters[70:])
		require.Equal(t, "phone", preview.Header(72))
		require.Equal(t, []string{"So*****", "138********", "138********", "*"}, preview.Rows[len(preview.Rows)-1][70:])
	}
}

func TestPreview_OffersAnEncodingOnlyForText(t *testing.T) {
	t.Parallel()
	for name, isText := range map[string]bool{"real-biff.xls": false, "html-table.xls": true} {
		file := sheet.File{Name: "testdata/" + name}
		table, err := file.Open(sheet.Options{})
		require.NoError(t, err)
		require.Equal(t, isText, table.Preview().IsText, name)
		require.Equal(t, isText, file.Preview(sheet.Options{}).IsText, name)
	}
}

func TestPreview_ShowsTheSheetWithTheIdentities(t *testing.T) {
	t.Parallel()
	book := excelize.NewFile()
	require.NoError(t, book.SetSheetRow("Sheet1", "A1", &[]string{"Cover", "a", "b", "c", "d", "e"}))
	_, err := book.NewSheet("List")
	require.NoError(t, err)
	require.NoError(t, book.SetSheetRow("List", "A1", &[]string{"name", "phone", "phone", "id_number"}))
	content, err := book.WriteToBuffer()
	require.NoError(t, err)

	file := sheet.File{Name: "in.xlsx", Data: content.Bytes()}
	require.Equal(t, "List", file.Preview(sheet.Options{}).Sheet)
	require.Equal(t, "Sheet1", file.Preview(sheet.Options{Sheet: "sheet1"}).Sheet)
}

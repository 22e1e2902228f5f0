package systemtest

import (
	"archive/zip"
	"bytes"
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// ListSampleFiles returns the paths of the sample spreadsheets, each of which has a quirk of real-world files.
func ListSampleFiles(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(redistest.Root(), "internal", "tabular", "sheet", "testdata", "[a-z]*"))
	require.NoError(t, err)
	return paths
}

// NewWorkbook returns an XLSX file whose only sheet is sheetXML. Style 1 is a border.
func NewWorkbook(t testing.TB, sheetXML string) []byte {
	t.Helper()
	file := excelize.NewFile()
	_, err := file.NewStyle(&excelize.Style{Border: []excelize.Border{{Type: "top", Style: 1}}})
	require.NoError(t, err)
	empty, err := file.WriteToBuffer()
	require.NoError(t, err)
	parts, err := zip.NewReader(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	require.NoError(t, err)

	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, part := range parts.File {
		if part.Name != "xl/worksheets/sheet1.xml" {
			require.NoError(t, archive.Copy(part))
			continue
		}
		sheet, err := archive.Create(part.Name)
		require.NoError(t, err)
		_, err = io.WriteString(sheet, sheetXML)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return out.Bytes()
}

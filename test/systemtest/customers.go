package systemtest

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/client"
)

// NewShuffledNumbers returns count numbers in a fixed random order. Each number below distinctCount occurs, and no other.
func NewShuffledNumbers(count, distinctCount int) []int {
	numbers := rand.New(rand.NewPCG(1, 2)).Perm(count)
	for i := range numbers {
		numbers[i] %= distinctCount
	}
	return numbers
}

// WriteCustomers writes a customer export in the format of path's extension, in which identities recur
// with different formatting. It returns the canonical request of each row.
func WriteCustomers(t testing.TB, path string, rowCount, identityCount int) (requests []client.Request) {
	t.Helper()
	table := [][]string{{"客户编号", "姓名", "手机号码", "身份证号码", "备注"}}
	occurrenceCounts := make([]int, identityCount)
	for i, number := range NewShuffledNumbers(rowCount, identityCount) {
		reformatted := ReformatRequest(NewRequest(number), occurrenceCounts[number]*(1+number%3))
		occurrenceCounts[number]++
		requests = append(requests, NewRequest(number))
		table = append(table, []string{strconv.Itoa(i + 1), reformatted.Name, reformatted.Phone, reformatted.IDNumber, "导出"})
	}

	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	switch filepath.Ext(path) {
	case ".xlsx":
		book := excelize.NewFile()
		for i, row := range table {
			err = errors.Join(err, book.SetSheetRow("Sheet1", "A"+strconv.Itoa(i+1), &row))
		}
		err = errors.Join(err, book.Write(file))
	case ".jsonl":
		for _, row := range table[1:] {
			err = errors.Join(err, json.NewEncoder(file).Encode(client.Request{Name: row[1], Phone: row[2], IDNumber: row[3]}))
		}
	default:
		err = csv.NewWriter(file).WriteAll(table)
	}
	require.NoError(t, err)
	return requests
}

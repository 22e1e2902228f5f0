//go:build tools

package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// newTwoListWorkbook has a cover and two lists. Column C is the identity's phone in the first list, and a contact's in the second.
func newTwoListWorkbook(t *testing.T, identityCount int) []byte {
	t.Helper()
	const otherPhone = "13900000000"
	first := [][]string{{"姓名", "手机号", "手机号", "身份证号"}}
	second := [][]string{{"姓名", "手机号", "紧急联系人电话", "身份证号"}}
	for _, request := range systemtest.NewRequests(0, identityCount) {
		first = append(first, []string{request.Name, otherPhone, request.Phone, request.IDNumber})
		second = append(second, []string{request.Name, request.Phone, otherPhone, request.IDNumber})
	}
	second = append(second, []string{second[1][0], "138", otherPhone, second[1][3]})

	book := excelize.NewFile()
	require.NoError(t, book.SetCellStr("Sheet1", "A1", "Cover"))
	for index, rows := range [][][]string{first, second} {
		name := fmt.Sprint("List", index+1)
		_, err := book.NewSheet(name)
		require.NoError(t, err)
		for rowIndex, row := range rows {
			require.NoError(t, book.SetSheetRow(name, fmt.Sprint("A", rowIndex+1), &row))
		}
	}
	content, err := book.WriteToBuffer()
	require.NoError(t, err)
	return content.Bytes()
}

// clickAgain sends the second click of a double click to an element of the page that the first has led to.
func (b *browser) clickAgain(selector string) {
	b.t.Helper()
	b.evaluate("window.isSubmitted = false, addEventListener('submit', () => window.isSubmitted = true, true)")
	b.evaluate(fmt.Sprintf("document.querySelector(%q).dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true, detail: 2}))",
		selector))
	require.Equal(b.t, "false", b.evaluate("window.isSubmitted"), selector)
}

func TestFilePage_ChooseColumnsConfirmCancelAndResume(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Orders: `budget: {daily: "0.90"}`}, 1, 1)
		b.signIn(s.APIs[0].AdminURL, "ops", systemtest.UserPassword)
		b.upload("lists.xlsx", newTwoListWorkbook(t, 8))
		chooseFileColumns(t, b)
		cancelAndResumeFile(t, s, b)

		b.open("/files")
		b.evaluate(`(() => {
			const files = new DataTransfer();
			files.items.add(new File(["name,phone,id_number\n"], "twice.csv"));
			document.querySelector("input[type=file]").files = files.files;
			document.getElementById("submit").click();
			setTimeout(() => document.getElementById("submit").click());
		})()`)
		b.waitForText("#file-name", "twice.csv")
		b.open("/files")
		require.Equal(t, 1, strings.Count(b.text("#jobs"), "twice.csv"))
		b.checkPage("files-after-double-click")
	})
}

func chooseFileColumns(t *testing.T, b *browser) {
	t.Helper()
	b.waitForText("#cause", "List1")
	require.Equal(t, "List1", b.evaluate("document.querySelector('[name=sheet]').value"))
	b.checkPage("file-unclear-column")
	b.fill("phone", "C")
	b.click("#reread")
	b.waitForText("#cost", "2.40")

	b.fill("phone", "B")
	b.waitForText("#job", "You have changed how the file is read. Press “Read it this way” to see the new cost.")
	require.Equal(t, "true", b.evaluate("document.getElementById('start').disabled"))
	b.checkPage("file-outdated")
	b.fill("phone", "C", "sheet", "List2")
	b.waitForText("#invalid-rows", "10")
	b.waitForText("footer", "verifyonce")
	require.Empty(t, b.evaluate("document.querySelector('[name=phone]').value"))
	b.waitForText("[data-field=phone] small", "Column %s", "B")
	b.waitForText("#payer", "orders")
	b.clickAgain("#start")
	b.checkPage("file-quote")
}

func cancelAndResumeFile(t *testing.T, s *systemtest.System, b *browser) {
	t.Helper()
	b.fill("reference", "two words")
	b.do(chromedp.Click(chromedp.CSS("#start")))
	redistest.WaitUntil(t, "the reference is rejected", func() bool { return b.text("#problem") != "" })
	b.fill("reference", "order-1")
	release := s.Vendor.BlockResponses()
	defer release()
	b.click("#start")
	b.clickAgain("#cancel")
	s.Vendor.Await(3)
	b.checkPage("file-started")

	require.NotEmpty(t, b.evaluate("document.getElementById('cancel').dataset.confirm ?? ''"))
	b.click("#cancel")
	b.waitForText("#status", b.lang.Code("cancelling"))
	b.checkPage("file-cancelling")
	release()
	b.waitForText("#progress", "%s of %s people are done.", "3", "8")
	b.waitForText("#download", "Download the results")
	b.checkPage("file-cancelled")

	s.EditConfig(`daily: "0.90"`, `daily: "9.00"`)
	s.Reload()
	b.click("#resume")
	b.waitForText("#status", b.lang.Code("done"))
	b.waitForText("#progress", "%s of %s people are done.", "8", "8")
	require.Len(t, s.Vendor.Calls(), 8)
	require.Equal(t, "order-1", s.ReadLedger()[0].Note.Reference())

	b.upload("again.xlsx", newTwoListWorkbook(t, 8))
	b.fill("sheet", "List2")
	b.waitForText("#cost", "0.00")
	_, log, exitCode := s.RunCLI("", "invalidate", "--vendor", "main", "--yes")
	require.Zero(t, exitCode, log)
	b.click("#start")
	b.waitForText("#status", "Ended, %s failed", "8")
	b.checkPage("file-failed")
	require.Len(t, s.Vendor.Calls(), 8)
}

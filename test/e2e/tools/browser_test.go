//go:build tools

package tools

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/test/redistest"
)

var screenshots = flag.String("screenshots", "", "the directory to save screenshots in")

// viewport is the language and the width in pixels of a browser.
type viewport struct {
	lang  i18n.Lang
	width int64
}

var viewports = []viewport{{i18n.English, 1200}, {i18n.Chinese, 375}, {i18n.Chinese, 1200}, {i18n.English, 375}}

func runInEachViewport(t *testing.T, test func(*testing.T, *browser)) {
	t.Parallel()
	for _, view := range viewports {
		t.Run(fmt.Sprint(view.lang, "-", view.width), func(t *testing.T) {
			t.Parallel()
			test(t, startBrowser(t, view))
		})
	}
}

type browser struct {
	viewport

	t         *testing.T
	tab       context.Context //nolint:containedctx // It is how chromedp names a tab.
	base      string
	downloads string

	mu     sync.Mutex
	errors []string // The errors that the browser's console has logged.
}

// startBrowser starts a Chromium that can resolve only loopback. chromedp adds --no-sandbox only for root.
func startBrowser(t *testing.T, view viewport) *browser {
	t.Helper()
	b := &browser{viewport: view, t: t, downloads: t.TempDir()}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*redistest.Timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("accept-lang", string(view.lang)),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	b.tab, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b.do(chromedp.EmulateViewport(view.width, 700))
	require.NoError(t, chromedp.Listen(b.tab, b.handleEvent))
	_, err := chromedp.CallBrowser(b.tab, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	require.NoError(t, err)
	return b
}

func (b *browser) handleEvent(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *log.EventEntryAdded:
		if event.Entry.Level == log.EntryLevelError {
			b.errors = append(b.errors, event.Entry.Text+" "+event.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, event.ExceptionDetails.Text)
	case *page.EventJavascriptDialogOpening:
		if event.Type != page.DialogTypeConfirm {
			b.errors = append(b.errors, "a script has opened a dialog")
		}
		//nolint:errcheck // If it fails, the dialog stays open and the test times out.
		go chromedp.Call(b.tab, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
	}
}

// takeErrors returns the errors that were logged since the last call.
func (b *browser) takeErrors() (errors []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	errors = b.errors
	b.errors = nil
	return errors
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, steps...))
}

func (b *browser) evaluate(expression string) string {
	text, _ := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")")) // It fails while a page is loading.
	return text
}

func (b *browser) text(selector string) string {
	return b.evaluate(fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))
}

// waitForText waits until the element at selector contains the translation of key, a key of the catalogue, with args.
func (b *browser) waitForText(selector, key string, args ...any) {
	b.t.Helper()
	expected := b.lang.T(key, args...)
	redistest.WaitUntil(b.t, selector+" shows "+expected, func() bool { return strings.Contains(b.text(selector), expected) })
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

func (b *browser) signIn(base, name, password string) {
	b.t.Helper()
	b.base = base
	b.open("/")
	b.waitForText("h2", "Sign in")
	b.fill("name", name, "password", password)
	b.click("#submit")
}

// fill sets the form's fields. fields has alternating names and values.
func (b *browser) fill(fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		require.Equal(b.t, "true", b.evaluate(fmt.Sprintf(
			`(e => { e.value = %q; return e.dispatchEvent(new Event("change", {bubbles: true})) })`+
				`(document.querySelector("input[name=%[2]s], select[name=%[2]s]"))`,
			fields[i+1], fields[i])), fields[i])
	}
}

// click waits for the response, which is a new page or an error above the same one.
func (b *browser) click(selector string) {
	b.t.Helper()
	redistest.WaitUntil(b.t, "the page has loaded", func() bool { return b.evaluate("document.readyState") == "complete" })
	b.evaluate(`document.querySelectorAll("body, #problem").forEach(element => element.isOld = true)`)
	b.do(chromedp.Click(chromedp.CSS(selector)))
	redistest.WaitUntil(b.t, selector+" leads to a page", func() bool {
		return b.evaluate(`document.readyState === "complete" &&
			[...document.querySelectorAll("body, #problem")].some(element => !element.isOld)`) == "true"
	})
}

func (b *browser) upload(name string, content []byte) {
	b.t.Helper()
	b.open("/files")
	path := writeFile(b.t, filepath.Join(b.t.TempDir(), name), string(content))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}))
	b.click("#submit")
}

func (b *browser) download(selector string) string {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
	var paths []string
	redistest.WaitUntil(b.t, "a file is downloaded", func() bool {
		paths, _ = filepath.Glob(filepath.Join(b.downloads, "*.csv"))
		return paths != nil
	})
	text, err := os.ReadFile(paths[0])
	require.NoError(b.t, errors.Join(err, os.Remove(paths[0])))
	return string(text)
}

// checkPage asserts that the page fits the viewport, that no user text became markup and that the browser logged no error.
func (b *browser) checkPage(name string) {
	b.t.Helper()
	require.Equal(b.t, "true", b.evaluate("document.documentElement.scrollWidth <= innerWidth"), "%s fits", name)
	require.Equal(b.t, "0", b.evaluate(`document.querySelectorAll("img, td b, dd b, .who i, main script").length`), name)
	require.Empty(b.t, b.takeErrors(), name)
	b.saveScreenshot(name)
}

func (b *browser) saveScreenshot(name string) {
	b.t.Helper()
	if *screenshots != "" {
		image, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprint(name, "-", b.lang, "-", b.width, ".png")), image, 0o600))
	}
}

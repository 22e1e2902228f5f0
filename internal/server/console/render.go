package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"mime"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/program"
)

//go:embed pages
var pageFiles embed.FS

type templateKey struct {
	name string
	lang i18n.Lang
}

var getTemplates = sync.OnceValue(func() map[templateKey]*template.Template {
	byKey := map[templateKey]*template.Template{}
	for _, lang := range i18n.Langs {
		frame := template.New("frame.html").Funcs(newTemplateFuncs(lang))
		frame = template.Must(frame.ParseFS(pageFiles, "pages/frame.html", "pages/parts.html"))
		frame = template.Must(frame.ParseFS(pageFiles, "pages/invoice.html"))
		for _, name := range []string{
			"message", "signin", "overview", "person", "files", "file", "find", "money", "reconcile", "invalidate", "queues",
		} {
			byKey[templateKey{name, lang}] = template.Must(template.Must(frame.Clone()).ParseFS(pageFiles, "pages/"+name+".html"))
		}
	}
	return byKey
})

func newTemplateFuncs(lang i18n.Lang) template.FuncMap {
	return template.FuncMap{
		"t":        lang.T,
		"code":     func(code any) string { return lang.Code(fmt.Sprint(code)) },
		"detail":   lang.Detail,
		"duration": func(duration time.Duration) string { return formatDuration(lang, duration) },
		"count":    func(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) },
		"fields":   identity.Fields,
		"version":  program.Version,
		"rowName":  func(table moneyTable, row moneyRow) string { return table.formatName(row, lang) },
		"explain": func(failure state.Failure) string {
			message, _ := failure.Explain()
			return lang.T(message)
		},
	}
}

func formatDuration(lang i18n.Lang, duration time.Duration) string {
	switch {
	case duration < 2*time.Minute:
		return lang.T("%d s", max(0, int(duration.Seconds())))
	case duration < 2*time.Hour:
		return lang.T("%d min", int(duration.Minutes()))
	case duration < 48*time.Hour:
		return lang.T("%d hours", int(duration.Hours()))
	}
	return lang.T("%d days", int(duration.Hours()/24))
}

// render executes a page's template inside frame.html. Its data is the request, or a struct that embeds it.
func (req *request) render(name string, data any) error {
	if req.Name != "" && req.Banners == nil {
		req.Banners = req.console.readBanners(req)
	}
	var html bytes.Buffer
	if err := getTemplates()[templateKey{name, req.Lang}].Execute(&html, data); err != nil {
		req.console.Log.Error("a page did not render", "page", name, "error", err)
		http.Error(req.writer, "The page could not be rendered.", http.StatusInternalServerError)
		return nil
	}
	req.writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	if (req.isRefresh() || req.isFromScript()) && req.status != http.StatusInternalServerError {
		req.status = http.StatusOK // The script shows the page's own message, so the browser need not log an error.
	}
	req.writer.WriteHeader(req.status)
	_, _ = html.WriteTo(req.writer) // It fails only if the browser has disconnected.
	return nil
}

// FormatTime formats a time in the configured time zone, with its offset.
func (req *request) FormatTime(t time.Time) string {
	return req.console.Calendar.In(t).Format(time.DateTime + " UTC-07:00")
}

// FormatTimeWithAge formats a time with its age.
func (req *request) FormatTimeWithAge(t time.Time) string {
	return req.Lang.T("%s ago, at %s", formatDuration(req.Lang, req.Now.Sub(t)), req.FormatTime(t))
}

// IsDemo reports whether this is the demo, whose data is simulated.
func (req *request) IsDemo() bool { return req.console.IsDemo }

// startCSVDownload sets the headers of a CSV file, and writes the byte order mark that Excel needs.
func (req *request) startCSVDownload(name string) {
	req.setDownloadHeaders(name, "text/csv; charset=utf-8")
	_, _ = io.WriteString(req.writer, excelcsv.BOM) // It fails only if the browser has disconnected.
}

// setDownloadHeaders sets the headers of a file download, and extends the write deadline for it.
func (req *request) setDownloadHeaders(name, contentType string) {
	_ = http.NewResponseController(req.writer).SetWriteDeadline(time.Now().Add(time.Hour))
	req.writer.Header().Set("Content-Type", contentType)
	req.writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

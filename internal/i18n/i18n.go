// Package i18n translates the text that staff read. The directory catalogue has one file of translations for each area.
//
// The English text in the source is the catalogue key. A test collects every key, and fails if one has no Chinese translation.
// A key that starts with = is a code. In a translation, %[2]s takes the second argument and allows others to be unused.
package i18n

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/language"

	"github.com/verifyonce/verifyonce/identity"
)

// Lang is a language that the catalogue has.
type Lang string

// The languages.
const (
	English Lang = "en"
	Chinese Lang = "zh"
)

// Langs lists every language.
var Langs = [...]Lang{English, Chinese}

var matcher = language.NewMatcher([]language.Tag{language.English, language.SimplifiedChinese, language.TraditionalChinese})

// MatchLanguage returns the language that best matches an Accept-Language header.
func MatchLanguage(acceptLanguage string) Lang {
	_, index := language.MatchStrings(matcher, acceptLanguage)
	return Langs[min(index, 1)] // Both Chinese scripts map to Chinese.
}

//go:embed catalogue/*.yaml
var catalogueFiles embed.FS

// getCatalogue returns the translations by language and key. It has English entries only for codes, and for messages whose key is
// worded for the command line.
var getCatalogue = sync.OnceValue(func() map[Lang]map[string]string {
	merged := map[Lang]map[string]string{English: {}, Chinese: {}}
	for _, texts := range readCatalogueFiles() {
		for lang, translations := range texts {
			maps.Copy(merged[lang], translations)
		}
	}
	return merged
})

// readCatalogueFiles panics on an error, because the files are compiled in.
func readCatalogueFiles() []map[Lang]map[string]string {
	entries, _ := catalogueFiles.ReadDir("catalogue")
	files := make([]map[Lang]map[string]string, len(entries))
	for index, entry := range entries {
		content, _ := catalogueFiles.ReadFile("catalogue/" + entry.Name())
		if err := yaml.Unmarshal(content, &files[index]); err != nil {
			panic(fmt.Errorf("catalogue/%s: %w", entry.Name(), err))
		}
	}
	return files
}

// Text is English that is to be translated where it is shown.
type Text string

// T translates format, and formats it with args. Arguments that are Text or errors are translated too.
func (l Lang) T(format string, args ...any) string {
	if translated, ok := getCatalogue()[l][format]; ok {
		format = translated
	}
	if len(args) == 0 || !strings.Contains(format, "%") {
		return format
	}
	translatedArgs := make([]any, len(args))
	for index, arg := range args {
		switch arg := arg.(type) {
		case Text:
			translatedArgs[index] = l.T(string(arg))
		case error:
			translatedArgs[index] = l.Error(arg)
		default:
			translatedArgs[index] = arg
		}
	}
	return fmt.Sprintf(strings.ReplaceAll(format, "%w", "%v"), translatedArgs...)
}

// Code returns the display name of a code, such as a verdict or a failure. It returns an unknown code unchanged.
func (l Lang) Code(code string) string {
	if name, ok := getCatalogue()[l]["="+code]; ok {
		return name
	}
	return code
}

// Cell is Code for a cell of an exported file. In English it returns the code unchanged, because programs parse it.
func (l Lang) Cell(code string) string {
	if l == English {
		return code
	}
	return l.Code(code)
}

// Detail returns the display name of a mismatch's detail. Details have their own keys, because some have the same code as a field.
func (l Lang) Detail(detail string) string {
	if name, ok := getCatalogue()[l]["=detail:"+detail]; ok {
		return name
	}
	return detail
}

// translatableError keeps the format and the arguments of an error, so that Lang.Error can translate them.
type translatableError struct {
	error

	format string
	args   []any
}

// Errorf is fmt.Errorf for an error that staff may read.
func Errorf(format string, args ...any) error {
	return &translatableError{error: fmt.Errorf(format, args...), format: format, args: args}
}

func (e *translatableError) Unwrap() error { return e.error }

// Error translates an error from Errorf, an identity.FieldErrors, or a joined error. For any other error, its text is the key.
func (l Lang) Error(err error) string {
	var parts []string
	switch err := err.(type) { //nolint:errorlint // Only the outermost error is matched, because each wrapper has its own text.
	case *translatableError:
		return l.T(err.format, err.args...)
	case identity.FieldErrors:
		for _, fieldErr := range err {
			parts = append(parts, l.T("%s %s", l.Code(string(fieldErr.Field)), Text(fieldErr.Message)))
		}
	case interface{ Unwrap() []error }:
		for _, wrapped := range err.Unwrap() {
			parts = append(parts, l.Error(wrapped))
		}
	default:
		if inner := errors.Unwrap(err); inner != nil && inner.Error() == err.Error() {
			return l.Error(inner)
		}
		if translated, ok := getCatalogue()[l][err.Error()]; ok {
			return translated
		}
		return err.Error()
	}
	return strings.Join(parts, l.T("; "))
}

// TranslateAll translates err into every language, for a message that is stored before its reader's language is known.
func TranslateAll(err error) map[Lang]string {
	texts := map[Lang]string{}
	for _, lang := range Langs {
		texts[lang] = lang.Error(err)
	}
	return texts
}

// Join joins errs, which must not be nil, into one translatable error whose text is on one line.
func Join(errs ...error) (joined error) {
	for _, err := range errs {
		if joined != nil {
			err = Errorf("%w; %w", joined, err)
		}
		joined = err
	}
	return joined
}

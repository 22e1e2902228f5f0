package i18n

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
)

var (
	templateKeyPattern = regexp.MustCompile(`[{(](t|code) ("(?:[^"\\]|\\.)*")`)
	prosePattern       = regexp.MustCompile(`[a-zA-Z] [a-zA-Z]`)

	// The constants of codeTypes are translated by Code, and those of textTypes by T.
	codeTypes = []string{"Verdict", "Kind", "Billing", "Status", "Failure", "Priority", "Check", "Field", "column"}
	textTypes = []string{"Text", "format"}

	// Every sentence in these files is shown on a page or in a result column.
	proseFiles = []string{"identity/errors.go", "identity/token.go", "identity/typedtoken.go", "dedupe/state/result.go"}

	// These keys are computed at run time, so collectKeys cannot find them in the source.
	dynamicKeys = []string{
		"=phone_id_name", "=month", "=daily", "=monthly", "=true", "=false", "phone", "ID number", "name",
		"=detail:name", "=detail:id_number", "=detail:name_and_id_number", "=detail:name_vs_id_number", "=detail:other",
	}
)

// collectKeys returns the catalogue keys that the project's Go files and templates use.
func collectKeys(t *testing.T) (keys []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(filepath.ToSlash(path), "../../")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"bin", "dist", ".git", "client", "vendorclient", "tasks", "internal/simulator"}, name):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			keys = append(keys, collectGoKeys(file, name)...)
			return err
		case strings.HasPrefix(name, "internal/server/console/pages/"):
			text, err := os.ReadFile(path)
			for _, match := range templateKeyPattern.FindAllStringSubmatch(string(text), -1) {
				key, _ := strconv.Unquote(match[2])
				if match[1] == "code" {
					key = "=" + key
				}
				keys = append(keys, key)
			}
			return err
		}
		return nil
	}))
	return slices.Compact(slices.Sorted(slices.Values(append(keys, dynamicKeys...))))
}

func collectGoKeys(file *ast.File, name string) (keys []string) {
	addLiterals := func(prefix string, nodes ...ast.Expr) {
		for _, node := range nodes {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING && literal.Value != `""` {
				key, _ := strconv.Unquote(literal.Value)
				keys = append(keys, prefix+key)
			}
		}
	}
	addLiteralsOfType := func(typeExpr ast.Expr, values []ast.Expr) {
		if slices.Contains(codeTypes, getTypeName(typeExpr)) {
			addLiterals("=", values...)
		} else if slices.Contains(textTypes, getTypeName(typeExpr)) {
			addLiterals("", values...)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			called := types.ExprString(node.Fun)
			if strings.HasSuffix(called, ".T") || called == "i18n.Errorf" || called == "Errorf" {
				addLiterals("", node.Args[0])
			}
		case *ast.ValueSpec:
			addLiteralsOfType(node.Type, node.Values)
		case *ast.CompositeLit:
			if list, ok := node.Type.(*ast.ArrayType); ok {
				addLiteralsOfType(list.Elt, node.Elts)
			}
		case *ast.BasicLit:
			isFormat := name == "internal/tabular/sheet/format.go" && regexp.MustCompile(`^"an? `).MatchString(node.Value)
			if isFormat || (slices.Contains(proseFiles, name) && prosePattern.MatchString(node.Value)) {
				addLiterals("", node)
			}
		}
		return true
	})
	return keys
}

func getTypeName(typeExpr ast.Expr) string {
	if typeExpr == nil {
		return ""
	}
	return strings.TrimPrefix(types.ExprString(typeExpr), "i18n.")
}

func TestCatalogue_HasNoMissingOrUnusedKey(t *testing.T) {
	t.Parallel()
	keys := collectKeys(t)
	missingKeys := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return getCatalogue()[Chinese][key] != "" })
	require.Empty(t, missingKeys, "these keys have no Chinese translation")
	for _, lang := range Langs {
		catalogueKeys := slices.Collect(maps.Keys(getCatalogue()[lang]))
		unusedKeys := slices.DeleteFunc(catalogueKeys, func(key string) bool { return slices.Contains(keys, key) })
		require.Empty(t, unusedKeys, "these catalogue keys are not used in the source")
	}
}

func TestTranslation_TakesTheArgumentsOfItsKeyAndNamesNoFlag(t *testing.T) {
	t.Parallel()
	samples := map[byte]any{'d': 1, 'f': 1.0, 's': "x", 'q': "x", 'w': Errorf("x")}
	for _, key := range collectKeys(t) {
		var args []any
		for _, verb := range regexp.MustCompile(`%[.\d]*[a-z]`).FindAllString(key, -1) {
			args = append(args, samples[verb[len(verb)-1]])
		}
		for _, lang := range Langs {
			require.NotRegexp(t, `%!|--[a-z]`, lang.T(key, args...), key)
		}
	}
}

func TestError_TranslatesWrappedErrors(t *testing.T) {
	t.Parallel()
	_, fieldErr := identity.FieldPhone.Parse("138", time.Now())
	err := Errorf("%s: %w", "100%.csv", Join(Errorf("is empty"), fieldErr))
	require.Equal(t, "100%.csv: is empty; phone must have 11 digits", err.Error())
	require.Equal(t, "100%.csv：内容为空；手机号必须是 11 位数字", Chinese.Error(err))
}

func TestMatchLanguage_FollowsAcceptLanguage(t *testing.T) {
	t.Parallel()
	for acceptLanguage, expected := range map[string]Lang{
		"": English, "zh-CN,zh;q=0.9,en;q=0.8": Chinese, "zh-TW": Chinese, "en-GB,zh;q=0.5": English, "de": English, "?": English,
	} {
		require.Equal(t, expected, MatchLanguage(acceptLanguage), acceptLanguage)
	}
}

func TestCatalogue_NoKeyIsInTwoFiles(t *testing.T) {
	t.Parallel()
	seen := map[[2]string]bool{}
	for _, texts := range readCatalogueFiles() {
		for lang, translations := range texts {
			for key := range translations {
				require.False(t, seen[[2]string{string(lang), key}], key)
				seen[[2]string{string(lang), key}] = true
			}
		}
	}
}

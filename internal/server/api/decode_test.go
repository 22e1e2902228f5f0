package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/admission"
)

const validItem = `{"phone":"13800000001","id_number":"119999196001010019","name":"测甲乙"}`

// decodeItems reads body both as a batch and as a single submission, which is the last item.
func decodeItems(body []byte) ([]admission.Item, error) {
	parsed, err := parseBody(http.Header{}, body)
	if err != nil {
		return nil, err
	}
	items, _, _ := readBatch(parsed, &Client{})
	return append(items, readItem(parsed, state.Request{}, &Client{})), nil
}

func TestParseBody_NamesTheCause(t *testing.T) {
	t.Parallel()
	const (
		gzipStart   = "\x1f\x8b\x08\x00"
		escapedItem = `{"name":"\u6d4b"}`
	)
	for _, test := range []struct{ header, body, expected string }{
		{"Content-Encoding: gzip", gzipStart, "compressed_body"},
		{"", gzipStart, "compressed_body"},
		{"Content-Encoding: deflate", "\x78\x9c\xab\x56", "compressed_body"},
		{"Content-Encoding: br", "\x0b\x01\x80{}\x03", "compressed_body"},
		{"Content-Encoding: UTF-8", "{\"name\":\"\xb2\xe2\"}", "not_utf8"},
		{"Content-Type: application/json; charset=GBK", "{\"name\":\"\xc7\xae\xca\xb5\"}", "declares a charset"},
		{`Content-Type: text/plain;CHARSET="gb2312";;`, validItem, "declares a charset"},
		{"Content-Type: application/json; charset=big5", validItem, "declares a charset"},
		{"", "{\x00}\x00", "not_utf8"},
		{"", "\xff\xfe{\x00}\x00", "not_utf8"},
		{"", " ", "it is empty"},
		{"", "phone=13800000001&name=a", "it is a form"},
		{"", "{'name': 'a'}", "syntax error near byte"},
		{"", `{"name": "a`, "it ends before"},
		{"", `"{}"`, "only once"},
		{"", "[" + validItem + "]", `{"items": [...]}`},
		{"", "{}\n{}", "more text follows"},
		{"", "null", "another JSON value"},

		{"Content-Type: application/json; charset=GBK", escapedItem, ""},
		{"Content-Type: application/json; charset=GBK", "\ufeff" + validItem, ""},
		{"Content-Type: application/json; charset=UTF8", validItem, ""},
		{"Content-Type: text/plain; charset=ISO-8859-1", validItem, ""},
		{"Content-Encoding: UTF-8", validItem, ""},
	} {
		name, value, _ := strings.Cut(test.header, ": ")
		_, err := parseBody(http.Header{name: {value}}, []byte(test.body))
		if test.expected == "" {
			require.NoError(t, err, test.header)
			continue
		}
		require.Error(t, err, "%q", test.body)
		rejection := toProblem(err)
		require.Contains(t, rejection.Code+" "+rejection.Detail, test.expected, "%q", test.body)
	}
}

// FuzzDecode checks that an accepted item has the identity that encoding/json reads from it.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		validItem, "\ufeff" + validItem, `{"items":[` + validItem + `,null,[],{"name":1}],"dry_run":true,"reference":"a","max_age":1e999}`,
		`{"check":"id_name","id_number":"119999196001010019","n\u0061me":"\ud840\udd64 o\u2019a","deadline":0.5,"notify":null}`,
		`{"check":"phone_name","phone":"1.3800000001E+10","name":"a","name":"\ud800"}`, `{"items":{"items":[[[[]]]]}}`, `[{}]`, `{"a":"\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		items, err := decodeItems(body)
		if err != nil {
			require.Equal(t, http.StatusBadRequest, toProblem(err).Status)
			return
		}
		require.LessOrEqual(t, len(items), client.MaxBatch+1)
		type fields map[identity.Field]json.RawMessage
		var single fields
		var batch struct{ Items []json.RawMessage }
		body = []byte(strings.TrimPrefix(string(body), "\ufeff"))
		require.NoError(t, json.Unmarshal(body, &single))
		_ = json.Unmarshal(body, &batch) // It fails only if there is no batch, and then items has the single submission alone.
		objects := slices.Concat(batch.Items[:len(items)-1], []json.RawMessage{body})
		for index, item := range items {
			if item.Err != nil {
				require.Equal(t, http.StatusUnprocessableEntity, toProblem(item.Err).Status)
				continue
			}
			var object fields
			require.NoError(t, json.Unmarshal(objects[index], &object))
			expected, err := item.Request.Identity.Check.Parse(func(field identity.Field) (text string) {
				require.NoError(t, json.Unmarshal(object[field], &text))
				return text
			}, time.Now())
			require.NoError(t, err)
			require.Equal(t, expected.Pack(), item.Request.Identity.Pack())
		}
	})
}

// newWorstCaseBodies returns bodies of about size bytes, by shape.
func newWorstCaseBodies(size int) map[string]string {
	repeat := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	items := strings.Repeat(validItem+",", size/(maxBatchBodyBytes/client.MaxBatch)-1) + validItem
	bodies := map[string]string{
		"nesting":         `{"items":[` + repeat("[") + `]}`,
		"nested items":    `{"items":[` + repeat(strings.Repeat("[", 1000)+strings.Repeat("]", 1000)+",") + `0]}`,
		"unknown fields":  `{` + repeat(`"a":0,`) + `"a":0}`,
		"repeated fields": `{` + repeat(`"check":"",`) + `"a":0}`,
		"elements":        `{"items":[` + repeat("0,") + `0]}`,
		"number":          `{"max_age":` + repeat("9") + `}`,
		"shared note":     `{"items":[` + items + `],"purpose":"a","reference":"` + repeat("a") + `"}`,
	}
	for shape, unit := range map[string]string{
		"escapes": `\u6d4b`, "wrappers": "'", "spaces": "测 . ", "marks": "a\u0301\u0323", "status words": "用户", "digits": "13800000001-",
	} {
		bodies[shape] = fmt.Sprintf(`{"phone":"%s","name":"%[1]s"}`, repeat(unit))
	}
	return bodies
}

func TestDecode_AllocationIsLinear(t *testing.T) { // Not parallel, because it measures the whole process.
	const (
		size            = 256 << 10
		maxBytesPerByte = 100
	)
	for shape, body := range newWorstCaseBodies(size) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = decodeItems([]byte(body))
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(maxBytesPerByte*len(body)), shape)
	}
}

// BenchmarkDecode has the same MB/s at both sizes if decoding is linear.
func BenchmarkDecode(b *testing.B) {
	for _, size := range []int{maxBatchBodyBytes / 8, maxBatchBodyBytes} {
		for shape, body := range newWorstCaseBodies(size) {
			b.Run(fmt.Sprint(shape, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					_, _ = decodeItems([]byte(body))
				}
			})
		}
	}
}

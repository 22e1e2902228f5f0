package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// decoder walks the YAML tree itself, because yaml's own decoding cannot expand ${NAME}
// in every kind of value, and its errors quote values, which may be secrets.
type decoder struct {
	lookupEnv func(string) (string, bool)
	readFile  func(path string) ([]byte, error)
	lines     map[string]int // By key path.
	values    []string       // Each as path=value.
	expanded  []string       // The value of each ${NAME} and ${file:PATH}.
	errs      []error
}

func newDecoder(lookupEnv func(string) (string, bool), readFile func(string) ([]byte, error)) *decoder {
	return &decoder{lookupEnv: lookupEnv, readFile: readFile, lines: map[string]int{}}
}

func (d *decoder) err() error { return errors.Join(d.errs...) }

// hasValue reports whether the file sets the key at path.
func (d *decoder) hasValue(path string) bool {
	return slices.ContainsFunc(d.values, func(value string) bool { return strings.HasPrefix(value, path+"=") })
}

// hasKey reports whether the file has the key at path, even with an empty value.
func (d *decoder) hasKey(path string) bool {
	_, found := d.lines[path]
	return found
}

// formatSections returns the value of Config.Sections.
func (d *decoder) formatSections() map[string]string {
	sections := map[string]string{}
	for _, value := range slices.Sorted(slices.Values(d.values)) {
		sections[value[:strings.IndexAny(value, ".[=")]] += value + "\n"
	}
	return sections
}

// report records err at a key path such as vendors[0].rate. It does nothing if err is nil.
func (d *decoder) report(path string, err error) {
	if err == nil {
		return
	}
	if line, ok := d.lines[path]; ok {
		path = fmt.Sprintf("line %d: %s", line, path)
	}
	d.errs = append(d.errs, fmt.Errorf("%s: %w", path, err))
}

// require reports message at path unless isValid is true.
func (d *decoder) require(isValid bool, path, message string) {
	if !isValid {
		d.report(path, errors.New(message))
	}
}

func (d *decoder) decodeDocument(text []byte, target *Config) {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		d.errs = append(d.errs, describeSyntaxError(err))
		return
	}
	documents = slices.DeleteFunc(documents, func(document yaml.Node) bool { return document.Content[0].Tag == "!!null" })
	if len(documents) > 1 {
		d.errs = append(d.errs, fmt.Errorf("line %d: the config must be one YAML document: remove this ---", documents[1].Line))
	} else if len(documents) == 1 {
		d.decode(documents[0].Content[0], reflect.ValueOf(target).Elem(), "")
	}
}

func describeSyntaxError(err error) error {
	loadError, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return err
	case loadError.Stage == yaml.ReaderStage:
		return fmt.Errorf("%s: save the config as UTF-8 text", loadError.Message)
	case loadError.Stage == yaml.ComposerStage: // Its message quotes the value.
		return fmt.Errorf("line %d: an alias has no anchor: a value that starts with * needs quotes", loadError.Mark.Line)
	}
	return fmt.Errorf(`line %d: %s (inside { } or [ ], put "${NAME}" in quotes)`, loadError.Mark.Line, loadError.Message)
}

func (d *decoder) decode(node *yaml.Node, target reflect.Value, path string) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	kind := target.Kind()
	switch {
	case node.Tag == "!!null":
	case !strings.HasPrefix(node.Tag, "!!"): // YAML took its first word for a tag, and would drop it.
		d.report(path, errors.New("starts with ! and so needs quotes"))
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(node, target.Elem(), path)
	case !isText && (kind == reflect.Struct || kind == reflect.Map):
		d.decodeKeys(node, target, path)
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
		for index, item := range node.Content {
			itemPath := fmt.Sprintf("%s[%d]", path, index)
			d.lines[itemPath] = item.Line
			d.decode(item, target.Index(index), itemPath)
		}
	case kind == reflect.Slice:
		d.report(path, errors.New("must be a list"))
	case node.Kind != yaml.ScalarNode:
		d.report(path, errors.New("must be a single value"))
	default:
		text, err := d.expand(node.Value)
		if err == nil {
			d.values = append(d.values, path+"="+text)
			err = setScalar(target, text)
		}
		d.report(path, err)
	}
}

func (d *decoder) decodeKeys(node *yaml.Node, target reflect.Value, parent string) {
	if node.Kind != yaml.MappingNode {
		d.report(parent, errors.New("must be a mapping of keys to values"))
		return
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		path := strings.TrimPrefix(parent+"."+key.Value, ".")
		isRepeated := d.hasKey(path)
		d.lines[path] = key.Line
		d.require(!isRepeated, path, "is given twice")

		if target.Kind() == reflect.Map {
			d.decodeEntry(key.Value, value, target, path)
		} else if field, knownKeys := findField(target, key.Value); field.IsValid() {
			d.decode(value, field, path)
		} else {
			d.report(path, fmt.Errorf("unknown key; the keys here are %s", strings.Join(knownKeys, ", ")))
		}
	}
}

func (d *decoder) decodeEntry(name string, node *yaml.Node, target reflect.Value, path string) {
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	key := reflect.New(target.Type().Key()).Elem()
	entry := reflect.New(target.Type().Elem()).Elem()
	d.report(path, setScalar(key, name))
	d.decode(node, entry, path)
	target.SetMapIndex(key, entry)
}

// findField returns the field whose yaml tag is key. If there is none, it returns the zero Value and the keys that structure has.
func findField(structure reflect.Value, key string) (_ reflect.Value, knownKeys []string) {
	for _, field := range reflect.VisibleFields(structure.Type()) {
		tag := field.Tag.Get("yaml")
		if tag == "" {
			continue
		}
		if tag == key {
			return structure.FieldByIndex(field.Index), nil
		}
		knownKeys = append(knownKeys, tag)
	}
	return reflect.Value{}, knownKeys
}

var referencePattern = regexp.MustCompile(`\$\{([A-Za-z_]\w*|file:[^}]*)\}`)

// expand replaces each ${NAME} and ${file:PATH} in text. The values themselves are not expanded.
func (d *decoder) expand(text string) (expanded string, err error) {
	expanded = referencePattern.ReplaceAllStringFunc(text, func(match string) string {
		value, resolveErr := d.resolveReference(match[len("${") : len(match)-len("}")])
		err = cmp.Or(err, resolveErr)
		d.expanded = append(d.expanded, value)
		return value
	})
	return expanded, err
}

func (d *decoder) resolveReference(name string) (string, error) {
	if path, isFile := strings.CutPrefix(name, "file:"); isFile {
		return d.readValue(strings.TrimSpace(path))
	}
	value, isSet := d.lookupEnv(name)
	if !isSet {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
}

// readValue returns a file's content without a byte order mark or trailing line breaks, which editors and echo add.
func (d *decoder) readValue(path string) (string, error) {
	if path == "" {
		return "", errors.New("${file:PATH} needs a path")
	}
	content, err := d.readFile(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	if value == "" {
		return "", fmt.Errorf("the file %s is empty", path)
	}
	return value, nil
}

func setScalar(target reflect.Value, text string) (err error) {
	expected := ""
	switch pointer := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return pointer.UnmarshalText([]byte(text))
	case *time.Duration:
		*pointer, err = parseDuration(text)
		expected = "a duration such as 30s, 10m, 12h or 7d"
	case *int:
		*pointer, err = strconv.Atoi(text)
		expected = "a whole number"
	case *bool:
		err = yaml.Unmarshal([]byte(text), pointer)
		expected = "true or false"
	default:
		target.SetString(text)
	}
	if err != nil {
		return errors.New("must be " + expected)
	}
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		dayCount, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(dayCount) * day, err
	}
	return time.ParseDuration(text)
}

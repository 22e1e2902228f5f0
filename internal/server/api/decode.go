package api

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

const (
	minMaxAgeSeconds   = 60 // With a smaller max_age, a client's own retry could be billed again.
	minDeadlineSeconds = 0.001
	maxDurationSeconds = 10 * 365 * 24 * 60 * 60
)

// fieldReader reads the fields of a JSON object, and collects the validation errors of all of them.
type fieldReader struct {
	names  []string
	values []gjson.Result
	errs   []client.FieldError
}

func newFieldReader(object gjson.Result, names ...string) *fieldReader {
	f := &fieldReader{names: names, values: make([]gjson.Result, len(names))}
	if !object.IsObject() {
		f.reject("item", "wrong_type", "must be a JSON object")
		return f
	}
	object.ForEach(func(name, value gjson.Result) bool {
		index := slices.Index(names, name.Str)
		switch {
		case index < 0:
			f.reject("body", "unknown_field", "has a field other than "+strings.Join(names, ", "))
		case f.values[index].Exists():
			f.reject(name.Str, "repeated", "is given twice")
		default:
			f.values[index] = value
		}
		return true
	})
	return f
}

func (f *fieldReader) hasRejected(field string) bool {
	return slices.ContainsFunc(f.errs, func(e client.FieldError) bool { return e.Field == field })
}

// reject records an error for field, unless it already has one.
func (f *fieldReader) reject(field, code, message string) {
	if !f.hasRejected(field) {
		f.errs = append(f.errs, client.FieldError{Field: field, Code: code, Message: message})
	}
}

// err returns a problem that lists the rejected fields, or nil if there are none.
func (f *fieldReader) err() error {
	if f.errs == nil {
		return nil
	}
	return newInvalidProblem(f.errs)
}

// getValue treats null as absent.
func (f *fieldReader) getValue(name string) (value gjson.Result, present bool) {
	value = f.values[slices.Index(f.names, name)]
	return value, value.Type != gjson.Null
}

func (f *fieldReader) readString(name string) string {
	value, present := f.getValue(name)
	if present && value.Type != gjson.String {
		f.reject(name, "wrong_type", "must be a JSON string") // A long JSON number may have lost digits in the sender's encoder.
	}
	return value.Str
}

// readBool returns fallback if the field is absent.
func (f *fieldReader) readBool(name string, fallback bool) bool {
	value, present := f.getValue(name)
	if !present {
		return fallback
	}
	if !value.IsBool() {
		f.reject(name, "wrong_type", "must be true or false")
	}
	return value.Type == gjson.True
}

func (f *fieldReader) readArray(name string) []gjson.Result {
	value, _ := f.getValue(name)
	if !value.IsArray() {
		f.reject(name, "wrong_type", "must be a JSON array")
		return nil
	}
	var elements []gjson.Result
	value.ForEach(func(_, element gjson.Result) bool {
		elements = append(elements, element)
		return len(elements) <= client.MaxBatch
	})
	if len(elements) > client.MaxBatch {
		f.reject(name, "too_many", fmt.Sprintf("has more than %d elements", client.MaxBatch))
	}
	return elements
}

// readSeconds returns fallback if the field is absent.
func (f *fieldReader) readSeconds(name string, minSeconds float64, fallback time.Duration) time.Duration {
	value, present := f.getValue(name)
	if !present {
		return fallback
	}
	if value.Type != gjson.Number || value.Num < minSeconds {
		f.reject(name, "out_of_range", fmt.Sprintf("must be a number of seconds, at least %g", minSeconds))
	}
	return time.Duration(min(value.Num, maxDurationSeconds) * float64(time.Second))
}

// validateNote rejects a reference or a purpose that is not a token, or that contains a number of one of identities.
func (f *fieldReader) validateNote(identities ...identity.Identity) {
	for _, name := range [...]string{"reference", "purpose"} {
		err := identity.CheckToken(f.readString(name), identities...)
		if errors.Is(err, identity.ErrPersonal) {
			f.reject(name, "personal_data", err.Error())
		} else if err != nil {
			f.reject(name, "not_a_token", err.Error())
		}
	}
}

// readGroup returns zero if the field is absent.
func (f *fieldReader) readGroup() state.Group {
	name := f.readString("group")
	if err := identity.CheckToken(name); err != nil {
		f.reject("group", "not_a_token", err.Error())
	}
	return state.NewGroup(name)
}

// readMaxCost returns no limit if the field is absent.
func (f *fieldReader) readMaxCost() state.CostLimit {
	if _, present := f.getValue("max_cost"); !present {
		return state.CostLimit{}
	}
	text := f.readString("max_cost")
	if !plainDecimal.MatchString(text) {
		f.reject("max_cost", "out_of_range", `must be a decimal amount such as "0.60", with at most 9 digits before the point and 6 after`)
		return state.CostLimit{}
	}
	amount, _ := money.Parse(text) // It accepts every plainDecimal.
	return state.LimitCost(amount)
}

var plainDecimal = regexp.MustCompile(`^\d{1,9}(\.\d{1,6})?$`)

var optionFields = []string{"check", "max_age", "notify", "deadline", "reference", "purpose", "group", "max_cost"}

// readOptions returns request with each of the optionFields that is present replaced.
func (f *fieldReader) readOptions(request state.Request, apiClient *Client) state.Request {
	if _, present := f.getValue("check"); present {
		if err := request.Identity.Check.UnmarshalText([]byte(f.readString("check"))); err != nil {
			f.reject("check", "unknown_check", err.Error())
		}
	}
	request.MaxAge = f.readSeconds("max_age", minMaxAgeSeconds, request.MaxAge)
	request.Deadline = f.readSeconds("deadline", minDeadlineSeconds, request.Deadline)
	reference, purpose := request.Note.Split()
	request.Note = note.New(cmp.Or(f.readString("reference"), reference), cmp.Or(f.readString("purpose"), purpose))
	request.Group = cmp.Or(f.readGroup(), request.Group)
	request.MaxCost = cmp.Or(f.readMaxCost(), request.MaxCost)
	request.Notify = f.readBool("notify", request.Notify)
	if request.Notify && !apiClient.HasWebhook {
		f.reject("notify", "no_webhook", "needs a webhook for this client in the server's config")
	}
	return request
}

var itemFields = func() (names []string) {
	for _, field := range identity.Fields() {
		names = append(names, string(field))
	}
	return append(names, optionFields...)
}()

// readItem reads one identity and its options. An option that object omits keeps its value in template.
func readItem(object gjson.Result, template state.Request, apiClient *Client) admission.Item {
	f := newFieldReader(object, itemFields...)
	if !object.IsObject() {
		return admission.Item{Err: admission.NewInvalid(f.err())}
	}
	request := f.readOptions(template, apiClient)
	if !f.hasRejected("check") {
		request.Identity = f.readIdentity(request.Identity.Check)
	}
	f.validateNote(request.Identity)
	return admission.Item{Request: request, Err: admission.NewInvalid(f.err())}
}

// readIdentity returns an identity with only its Check set if a field is invalid.
func (f *fieldReader) readIdentity(check identity.Check) identity.Identity {
	subject, err := check.Parse(func(field identity.Field) string { return f.readString(string(field)) }, time.Now())
	causes, _ := errors.AsType[identity.FieldErrors](err)
	for _, cause := range causes {
		f.reject(string(cause.Field), cause.Code, cause.Message)
	}
	for _, field := range identity.Fields() {
		if !check.Uses(field) && f.readString(string(field)) != "" {
			f.reject(string(field), "unused_field", "is not part of the check "+check.String()+": leave it out")
		}
	}
	return subject
}

// readBatch reads the items of a batch, each with its own error. The returned error rejects the whole batch.
func readBatch(body gjson.Result, apiClient *Client) (items []admission.Item, dryRun bool, _ error) {
	f := newFieldReader(body, append([]string{"items", "dry_run"}, optionFields...)...)
	objects := f.readArray("items")
	dryRun = f.readBool("dry_run", false)
	template := f.readOptions(state.Request{Priority: state.Bulk}, apiClient)
	f.validateNote() // This must precede the items, because each copies the note, which could be as long as the body.
	if f.err() != nil {
		return nil, false, f.err()
	}
	items = make([]admission.Item, len(objects))
	identities := make([]identity.Identity, len(objects))
	for i, object := range objects {
		items[i] = readItem(object, template, apiClient)
		identities[i] = items[i].Request.Identity
	}
	f.validateNote(identities...)
	return items, dryRun, f.err()
}

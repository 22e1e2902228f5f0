package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/httpbody"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

const (
	resultTimeout = 3 * time.Second // After that the page polls for the result.

	// minRecheckAge is the age below which "Check again" reuses a result, so that a second click costs nothing.
	minRecheckAge = time.Minute
)

type personPage struct {
	*request

	Check  identity.Check
	Errors map[string]string // By the name of an input.

	Result        *resultView
	MaskedSubject string // The identity that Result is for.
	WasStored     bool
	payer         string
}

// Price is what checking the result's identity again would cost.
func (p personPage) Price() money.Amount {
	return p.console.Config().EstimatePrice(p.payer, p.Result.Check, carrier.Parse(p.Result.Carrier))
}

// IsTooRecent reports whether checking again would only give the same result.
func (p personPage) IsTooRecent() bool { return p.Now.Sub(p.Result.FinishedAt) < minRecheckAge }

// showPerson shows the form, and the result that the URL names. It never shows a result without its masked identity.
func (c *console) showPerson(req *request) error {
	p := personPage{request: req, Check: req.Checks()[0]}
	id := req.queryValue("id")
	caller, err := req.resolvePayer(req.queryValue("client"))
	if id == "" || err != nil {
		return req.render("person", p)
	}
	maskedSubject, isValid := c.unsealToken(req.queryValue("subject"), "subject "+id)
	if !isValid {
		return req.redirect("/find?" + url.Values{"id": {id}}.Encode())
	}
	items, _, err := c.Admission.Find(req.ctx(), caller, []string{id}, 0)
	if err != nil {
		return err
	}
	if item := &items[0]; item.Err == nil {
		p.Check = item.Check
		item.Source = state.Source(req.queryValue("source"))
		p.setResult(item, caller.Client, maskedSubject)
	}
	return req.render("person", p)
}

// setResult gives the page a URL that shows the result again. Redis has no identity to mask by then, so the URL has it, encrypted.
func (p *personPage) setResult(item *admission.Item, client, maskedSubject string) {
	view, err := p.newResultView(item.Verification)
	if err != nil { // The result has just been read, and the next refresh compares it again.
		view = resultView{Verification: item.Verification}
	}
	p.Result = &view
	p.MaskedSubject = maskedSubject
	p.WasStored = item.Source == state.Stored
	p.payer = client

	token := p.queryValue("subject")
	if p.httpRequest.Method == http.MethodPost {
		token = p.console.sealToken(maskedSubject, "subject "+string(item.ID))
	}
	query := url.Values{"id": {string(item.ID)}, "source": {string(item.Source)}, "client": {client}, "subject": {token}}
	p.setURL("/person?"+query.Encode(), true)
}

func maskIdentity(subject identity.Identity) string {
	var fields []string
	for _, field := range slices.Backward(subject.Check.Fields()) { // The name comes first.
		fields = append(fields, subject.Masked(field))
	}
	return strings.Join(fields, " · ")
}

func (c *console) checkPerson(req *request) error {
	check, checkErr := req.resolveCheck(req.FormValue("check"))
	caller, payerErr := req.resolvePayer(req.FormValue("client"))
	p := personPage{request: req, Check: check, Errors: map[string]string{}}
	if err := cmp.Or(checkErr, payerErr); err != nil {
		req.ErrorMessage = req.Lang.Error(err)
		return req.render("person", p)
	}
	maxAge, err := p.resolveMaxAge()
	if err != nil {
		return err
	}

	items := []admission.Item{p.parseForm(maxAge)}
	c.Admission.Submit(req.ctx(), caller, items)
	c.Admission.Await(req.ctx(), caller, items, resultTimeout)
	if item := &items[0]; item.Err == nil {
		req.Now = time.Now()
		p.setResult(item, caller.Client, maskIdentity(item.Request.Identity))
	} else if len(p.Errors) == 0 {
		req.ErrorMessage = formatError(req.Lang, item.Err)
	}
	return req.render("person", p)
}

// resolveMaxAge reads "again", the id of the result to check again. Once that has been replaced, a repeated request costs nothing.
func (p personPage) resolveMaxAge() (time.Duration, error) {
	if p.FormValue("again") == "" {
		return 0, nil
	}
	if id, isID := state.ParseID(p.FormValue("again")); isID {
		reuse, err := p.console.Store.InspectReuse(p.ctx(), id)
		if err != nil || reuse.IsOutdated {
			return 0, err
		}
	}
	return minRecheckAge, nil
}

// parseForm returns the posted request, and adds each validation error to Errors.
func (p personPage) parseForm(maxAge time.Duration) admission.Item {
	subject, err := p.Check.Parse(func(field identity.Field) string { return p.FormValue(string(field)) }, time.Now())
	causes, _ := errors.AsType[identity.FieldErrors](err)
	for _, cause := range causes {
		p.Errors[string(cause.Field)] = p.Lang.Error(identity.FieldErrors{cause})
	}
	if httpbody.DeclaresOtherCharset(p.httpRequest.Header, p.FormValue(string(identity.FieldName))) {
		p.Errors[string(identity.FieldName)] = p.Lang.T("The form must be sent as UTF-8.")
		err = errors.New("the form declares a charset other than UTF-8")
	}
	parseToken := func(name string) string {
		text := strings.TrimSpace(p.FormValue(name))
		if tokenErr := identity.CheckTypedToken(text, p.Now, subject); tokenErr != nil {
			p.Errors[name] = p.Lang.T("%s %s", p.Lang.Code(name), tokenErr)
			err = tokenErr
		}
		return text
	}
	requestNote := note.New(parseToken("reference"), parseToken("purpose"))
	submitted := state.Request{Identity: subject, Priority: state.Interactive, Note: requestNote, MaxAge: maxAge}
	return admission.Item{Request: submitted, Err: admission.NewInvalid(err)}
}

package console

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/revocation"
)

const maxFoundCount = 50

type findPage struct {
	*request

	Searched     bool
	Found        []foundVerification
	OmittedCount int
	ByNumber     bool
}

type foundVerification struct {
	*dedupe.History

	View resultView

	// These come from the history database.
	Requests        []history.Action // Newest first.
	HasMoreRequests bool
	IsExpired       bool // Redis no longer has it.
	ErasedAt        time.Time
}

var (
	// idLikePattern matches text with the first groups of a UUID, or with more hex letters than a typo in a number would have.
	idLikePattern = regexp.MustCompile(`(?i)^\W*\w{7,9}-\w{3,5}-\w{3,5}-|[a-f].*[a-f]`)

	errMalformedID = i18n.Errorf("That is not a valid verification id. One has 36 characters: 0-9 and a-f, in five groups with hyphens.")
)

// parseSubject parses a verification id, or a phone or ID number. Its error describes the kind of value that input resembles.
func parseSubject(input string) (event audit.Event, field identity.Field, _ error) {
	if id, ok := state.ParseID(strings.TrimSpace(input)); ok {
		return audit.Event{Source: auditSource, Verification: string(id)}, "", nil
	}
	field, number, err := identity.ParseNumber(input, time.Now())
	switch {
	case err == nil:
		return audit.Event{Source: auditSource, Identity: identity.Identity{}.With(field, number)}, field, nil
	case !strings.ContainsFunc(input, unicode.IsDigit):
		return event, "", i18n.Errorf("Enter a verification id, a phone number or an ID number. Names cannot be searched for.")
	case idLikePattern.MatchString(input):
		return event, "", errMalformedID
	}
	return event, "", i18n.Errorf("That is no verification id, phone number or ID number: %s.", err)
}

func (c *console) findSubject(req *request) error {
	event, field, err := parseSubject(req.FormValue("subject"))
	if err != nil {
		req.ErrorMessage = req.Lang.Error(err)
		return req.render("find", findPage{request: req})
	}
	if field == "" {
		return req.redirect("/find?id=" + event.Verification)
	}
	event.Action = "find"
	err = c.Audit.Write(req.newCaller(), event)
	if err != nil {
		return err
	}
	ids, err := c.Store.FindByNumber(req.ctx(), field, event.Identity.Get(field))
	if err != nil {
		return err
	}
	return c.showFound(findPage{request: req, Searched: true, ByNumber: true}, ids, archive.Query{Numbers: event.Identity})
}

func (c *console) findByID(req *request) error {
	ids := state.ParseIDs(req.httpRequest.URL.Query()["id"])
	ids = ids[:min(len(ids), maxFoundCount)]
	if ids != nil {
		err := c.Audit.Write(req.newCaller(), audit.Event{Action: "look up", Source: auditSource, Verifications: audit.FormatIDs(ids)})
		if err != nil {
			return err
		}
	} else if req.queryValue("id") != "" {
		req.ErrorMessage = req.Lang.Error(errMalformedID)
	}
	return c.showFound(findPage{request: req, Searched: ids != nil}, ids, archive.Query{IDs: audit.FormatIDs(ids)})
}

// showFound renders the verifications with ids that Redis has, merged with the results of search in the history database.
func (c *console) showFound(p findPage, ids []state.ID, search archive.Query) error {
	found, err := p.readVerifications(ids)
	if err != nil {
		return err
	}
	found = p.addHistory(found, search)
	slices.SortFunc(found, func(a, b foundVerification) int { return b.CreatedAt.Compare(a.CreatedAt) })
	p.OmittedCount = max(0, len(found)-maxFoundCount)

	query := url.Values{}
	isLive := false
	for _, verification := range found[:len(found)-p.OmittedCount] {
		if !verification.IsExpired {
			verification.View, err = p.newResultView(verification.Verification)
			if err != nil {
				return err
			}
		}
		p.Found = append(p.Found, verification)
		query.Add("id", string(verification.ID))
		isLive = isLive || verification.IsOpen()
	}
	if !p.ByNumber && p.Found == nil {
		query["id"] = search.IDs // So that the link survives a language switch or a sign-in.
	}
	p.setURL("/find?"+query.Encode(), isLive)
	return p.render("find", p)
}

// readVerifications returns the verifications with ids that Redis has, and that the principal may see.
func (p findPage) readVerifications(ids []state.ID) (found []foundVerification, _ error) {
	for _, id := range ids {
		current, err := p.console.Store.Inspect(p.ctx(), id)
		if err != nil {
			return nil, err
		}
		if current == nil {
			continue
		}
		current.Requesters = slices.DeleteFunc(current.Requesters, func(requester state.Requester) bool {
			return !p.canSeeClient(requester.Client)
		})
		if p.IsAdmin() || len(current.Requesters) > 0 {
			found = append(found, foundVerification{History: current})
		}
	}
	return found, nil
}

// FormatPayer returns the client that has paid for call. It hides the name of another client from staff.
func (p findPage) FormatPayer(call ledger.Call) string {
	if p.canSeeClient(call.Client) {
		return call.Client
	}
	return p.Lang.T("another client")
}

func (c *console) eraseSubject(req *request) error {
	event, _, err := parseSubject(req.FormValue("subject"))
	if err != nil {
		return req.redirect("/find")
	}
	subject := revocation.Subject{Identity: event.Identity, ID: state.ID(event.Verification)}
	erased, err := c.Revocation.Erase(context.WithoutCancel(req.ctx()), req.newOperator(), subject)
	if err != nil {
		return err
	}
	req.Notice = req.Lang.T("Verifications erased: %d. Today's guesses are reset. The ledger and the totals stay; they name no person.",
		len(erased))
	return req.render("find", findPage{request: req})
}

func (c *console) unblockNumber(req *request) error {
	field, number, err := identity.ParseNumber(req.FormValue("subject"), req.Now)
	if err != nil {
		return req.redirect("/find")
	}
	if err := c.Revocation.Unblock(req.ctx(), req.newOperator(), field, number); err != nil {
		return err
	}
	req.Notice = req.Lang.T("Today's guesses at this number are reset for every client. No result was erased.")
	return req.render("find", findPage{request: req})
}

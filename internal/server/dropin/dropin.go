// Package dropin serves the official SDKs of Tencent and Alibaba in their own protocols, whichever vendor is called.
//
// A request's query may hold personal data, so nothing here logs or quotes any of it.
package dropin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/cloudapi"
	"github.com/verifyonce/verifyonce/internal/httpbody"
	"github.com/verifyonce/verifyonce/vendorclient"
)

const (
	maxBodyBytes = 16 << 10

	// defaultDeadline applies to a client without defaults.deadline. These protocols cannot cancel or poll,
	// so a caller that stops retrying is assumed not to need the result.
	defaultDeadline = time.Minute
)

// Handler serves the SDKs' requests at the path "/".
type Handler struct {
	Admission *admission.Service
	Audit     *audit.Log
	Secrets   map[string][]string // By client name, which is the SDK's key id.
	Wait      time.Duration       // How long to wait for a verdict. Zero selects a timeout by SDK.
	Observe   func(route string, status int, duration time.Duration)
	Next      http.Handler // Serves every other request.
}

// dialect is one cloud's request and response format.
type dialect struct {
	kind          vendorclient.Kind
	getTimeout    func(*http.Request) time.Duration // Returns a timeout below the default timeout of the caller's SDK.
	isEncrypted   func(cloudapi.Request) bool       // Reports whether the identity's fields are encrypted or hashed.
	writeResponse func(http.ResponseWriter, call, reply)
}

var dialects = map[cloudapi.Cloud]dialect{cloudapi.Tencent: tencent, cloudapi.Alibaba: alibaba}

// call is one request from an SDK.
type call struct {
	cloudapi.Request

	requestID string
	action    vendorclient.Action // It is set once the request is authenticated.
	header    http.Header
	body      []byte
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/" {
		h.Next.ServeHTTP(w, r)
		return
	}
	started := time.Now()
	body, bodyErr := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	request, ok := cloudapi.Parse(r, body)
	if !ok {
		h.Next.ServeHTTP(w, r)
		return
	}

	c := call{Request: request, requestID: uuid.NewString(), header: r.Header, body: body}
	dialect := dialects[request.Cloud]
	var result reply
	if bodyErr != nil {
		result = newBodyErrorReply(bodyErr)
	} else {
		result = h.handleCall(r, &c, dialect)
	}
	w.Header().Set("Cache-Control", "no-store")
	if result.SimulatedFor != "" {
		w.Header().Set("X-Verifyonce-Simulated", "true")
	}
	dialect.writeResponse(w, c, result)
	h.Observe(string(request.Cloud), result.rejection.httpStatus(), time.Since(started))
}

func (h Handler) handleCall(r *http.Request, c *call, dialect dialect) reply {
	caller := audit.NewCaller(r, c.requestID)
	if h.Secrets[c.KeyID] != nil { // An unknown key id is not audited, because it could be a secret that was configured as the id.
		caller.Client = c.KeyID
	}
	if rejected, ok := h.authenticate(caller, c.Request); !ok {
		return rejected
	}
	action, isKnown := dialect.kind.FindAction(c.Action)
	if !isKnown {
		return newRejection(unknownAction, "verifyonce serves only these actions: "+strings.Join(dialect.kind.ListActions(), ", ")+".")
	}
	if c.Version != action.Version {
		return newRejection(unknownVersion, "The version must be "+action.Version+".")
	}
	c.action = action

	subject, err := c.parseIdentity(dialect)
	deadline := cmp.Or(h.Admission.Settings().Defaults[caller.Client].Deadline, defaultDeadline)
	items := []admission.Item{{
		Request: state.Request{Identity: subject, Priority: state.Interactive, Deadline: deadline},
		Err:     admission.NewInvalid(err),
	}}
	respondBy := time.Now().Add(cmp.Or(h.Wait, dialect.getTimeout(r))) // The SDK's timeout also runs during Submit.
	h.Admission.Submit(r.Context(), caller, items)
	h.Admission.Await(r.Context(), caller, items, max(0, time.Until(respondBy)))
	return newReply(items[0])
}

// authenticate checks the key id, the signature and the timestamp. If one is wrong, it audits and returns the rejection.
func (h Handler) authenticate(caller audit.Caller, request cloudapi.Request) (rejected reply, ok bool) {
	switch {
	case caller.Client == "":
		h.Audit.RecordRejection(caller, "unknown_key")
		return newRejection(unknownKey, "The key id must be the name of a client in the config of verifyonce."), false
	case !slices.ContainsFunc(h.Secrets[caller.Client], request.IsSignedWith):
		h.Audit.RecordRejection(caller, "wrong_signature")
		// Alibaba's V1 SDK for Python crashes unless this message has a colon.
		const message = "The signature is wrong: the secret must be the client's key, and a proxy must keep the Host header."
		return newRejection(wrongSignature, message), false
	case !request.IsRecent(time.Now()):
		h.Audit.RecordRejection(caller, "old_timestamp")
		message := fmt.Sprintf("The timestamp is more than %s from the server's clock.", request.Cloud.MaxClockSkew())
		return newRejection(expiredTimestamp, message), false
	}
	return reply{}, true
}

// parseIdentity returns the requested identity. Its error is a reply, and the identity is then still returned for the audit log.
func (c call) parseIdentity(dialect dialect) (identity.Identity, error) {
	subject, parseErr := c.action.Check.Parse(c.getField, time.Now())
	switch {
	case dialect.isEncrypted(c.Request):
		return subject, newRejection(encryptedFields, "verifyonce cannot read encrypted or hashed fields: send them plain, over HTTPS.")
	case httpbody.IsCompressed(c.header, c.body):
		return subject, newRejection(invalidInput, "The body is compressed. Send it with no Content-Encoding.")
	case httpbody.DeclaresOtherCharset(c.header, c.getField(identity.FieldName)):
		return subject, newFieldRejection(identity.FieldName, "Content-Type declares a charset other than UTF-8: send UTF-8.")
	}
	for _, name := range c.action.FieldNames {
		if len(c.Params[name]) > 1 {
			return subject, newRejection(invalidInput, name+" is given twice.")
		}
	}
	fieldErrors, ok := errors.AsType[identity.FieldErrors](parseErr)
	if !ok {
		return subject, parseErr
	}
	first := fieldErrors[0]
	name := c.action.FieldNames[first.Field]
	if !c.Params.Has(name) {
		return subject, newRejection(missingField, name+" must be given, as a string.")
	}
	return subject, newFieldRejection(first.Field, name+" "+first.Message+".")
}

func (c call) getField(field identity.Field) string { return c.Params.Get(c.action.FieldNames[field]) }

// requestsDetail reports whether the response to a mismatch must name the field that is wrong.
func (c call) requestsDetail() bool {
	return c.action.Detailed || (c.action.ModeField != "" && c.Params.Get(c.action.ModeField) == "1")
}

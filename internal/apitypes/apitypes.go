// Package apitypes converts between internal types and those of the public API.
package apitypes

import (
	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
)

// ToAPIVerification converts a stored verification. The source is empty except in the response to a submission.
func ToAPIVerification(verification state.Verification, source state.Source) client.Verification {
	converted := client.Verification{
		ID:            string(verification.ID),
		Status:        client.Status(verification.Status),
		Verdict:       client.Verdict(verification.Verdict),
		Detail:        verification.Detail,
		Carrier:       verification.Carrier,
		Vendor:        verification.Vendor,
		Source:        client.Source(source),
		CreatedAt:     verification.CreatedAt,
		FinishedAt:    verification.FinishedAt,
		InvalidatedAt: verification.InvalidatedAt,
		Simulated:     verification.SimulatedFor != "",
	}
	if verification.Status != "" {
		converted.Check = client.Check(verification.Check.String())
	}
	if verification.Failure != "" {
		message, retryable := verification.Failure.Explain()
		converted.Error = &client.Failure{Code: string(verification.Failure), Message: message, Retryable: retryable}
		if retryable {
			converted.Error.RetryAt = verification.RetryAt
		}
	}
	return converted
}

// ToAPIRequest returns an API request to verify subject.
func ToAPIRequest(subject identity.Identity) client.Request {
	return client.Request{Phone: subject.Phone, IDNumber: subject.IDNumber, Name: subject.Name, Check: client.Check(subject.Check)}
}

// ToIdentity is the inverse of ToAPIRequest, so the request's fields must be canonical already.
func ToIdentity(request client.Request) identity.Identity {
	return identity.Identity{Check: identity.Check(request.Check), Phone: request.Phone, IDNumber: request.IDNumber, Name: request.Name}
}

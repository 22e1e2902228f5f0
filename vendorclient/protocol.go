package vendorclient

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/url"
	"time"

	"github.com/google/uuid"

	"github.com/verifyonce/verifyonce/identity"
)

// Kind names a protocol.
type Kind string

// The protocols.
const (
	Generic  Kind = "generic"
	Tencent  Kind = "tencent"
	Alibaba  Kind = "alibaba"
	Dytnsapi Kind = "dytnsapi"
)

// protocols has every supported protocol. Each is defined in its own file.
var protocols = map[Kind]protocol{Generic: generic, Tencent: tencent, Alibaba: alibaba, Dytnsapi: dytnsapi}

type protocol struct {
	endpoint  string // Empty if the config must give one.
	version   string
	validate  func(Config) error
	newSender func(Config, product, *url.URL, *transport) sender
	products  map[identity.Check]product
}

// product is one check as a protocol offers it.
type product struct {
	action         string
	detailedAction string                    // Replaces action if Config.Detailed is set.
	modeField      string                    // The parameter that is "1" if Config.Detailed is set, and "0" otherwise.
	fieldNames     map[identity.Field]string // A field that is absent keeps its name in the API.
	rate           int                       // The vendor's default limit, in calls per second.
	reply          ReplyMapping
	codes          []Rule
}

// sender builds a request and passes it to the transport, which records the outcome.
type sender func(ctx context.Context, input callInput) error

// callInput has the values that differ between two calls of one client.
type callInput struct {
	subject        identity.Identity
	fields         map[string]string // The fields of subject, under the vendor's names. The sender may add to them.
	idempotencyKey string
	time           time.Time
	nonce, uuid    string
}

func (p product) newCallInput(subject identity.Identity, idempotencyKey string) callInput {
	fields := map[string]string{}
	for _, field := range subject.Check.Fields() {
		fields[cmp.Or(p.fieldNames[field], string(field))] = subject.Get(field)
	}
	id := uuid.New()
	return callInput{
		subject: subject, fields: fields, idempotencyKey: idempotencyKey, time: time.Now(), nonce: hex.EncodeToString(id[:]), uuid: id.String(),
	}
}

// DefaultRate returns the vendor's default limit for check, in calls per second.
func (k Kind) DefaultRate(check identity.Check) int { return protocols[k].products[check].rate }

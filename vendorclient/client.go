// Package vendorclient makes one call to one vendor, and classifies the response by its meaning and its billing.
//
// A protocol consists of a sender and, for each check that it supports, a table of codes. All protocols
// use the same transport, which never resends a request, and the same rules to classify a reply.
package vendorclient

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Client calls one vendor for one check. It is safe for concurrent use.
type Client struct {
	*origin

	config  Config
	product product // With the config's mapping applied.
	send    sender
}

// origin is the state that all clients of one host and port share.
type origin struct {
	transport *transport
	detector  serverTypeDetector
}

// New returns a client for each config, which must have its defaults and be valid.
func New(configs ...Config) (clients []*Client, _ error) {
	origins := map[string]*origin{}
	for _, config := range configs {
		endpoint, err := url.Parse(config.Endpoint)
		if err != nil {
			return nil, fmt.Errorf("endpoint of a %s vendor is not a URL", config.Kind)
		}
		if origins[endpoint.Host] == nil {
			origins[endpoint.Host] = &origin{transport: newTransport()}
		}
		shared := origins[endpoint.Host]
		product := config.resolveProduct()
		send := protocols[config.Kind].newSender(config, product, endpoint, shared.transport)
		clients = append(clients, &Client{origin: shared, config: config, product: product, send: send})
	}
	return clients, nil
}

// resolveProduct returns the config's check as its vendor offers it, with the mapping applied.
func (c Config) resolveProduct() product {
	product := c.Mapping.applyTo(protocols[c.Kind].products[c.Check])
	if c.Detailed {
		product.action = cmp.Or(product.detailedAction, product.action)
	}
	return product
}

// Call sends one request. It ignores the cancellation of ctx and obeys only the config's timeout, because a request
// that has been sent may be billed. idempotencyKey must be the same for every call of one verification.
func (c *Client) Call(ctx context.Context, subject identity.Identity, idempotencyKey string) outcome.Response {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.config.Timeout)
	defer cancel()
	ctx, exchange := withExchange(ctx)
	// The errors of SDKs, templates and net/http can quote the request or a secret. The exchange records the outcome instead.
	_ = c.send(ctx, c.product.newCallInput(subject, idempotencyKey))

	switch {
	case !exchange.connected.Load():
		return outcome.Response{Kind: outcome.Unavailable, Billing: outcome.Free, Code: "not sent: " + exchange.describeFailure()}
	case exchange.status == 0:
		return outcome.Response{Kind: outcome.Unknown, Billing: outcome.InDoubt, Code: "no answer: " + exchange.describeFailure()}
	}
	response := c.classifyExchange(exchange, subject)
	_, isVerdict := response.Kind.Verdict()
	c.detector.recordResponse(exchange.header, isVerdict)
	return response
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

type vendorCommand struct {
	Test vendorTestCommand `cmd:"" help:"Show the request that a vendor would be sent, and how a saved response is classified. It makes no call."`
}

type vendorTestCommand struct {
	program.ConfigFlag
	savedResponseFlags

	Vendor string         `arg:"" optional:"" help:"The vendor's name in the config. It may be left out if there is only one."`
	Check  identity.Check `default:"phone_id_name" help:"The check: phone_id_name, id_name or phone_name."`

	Phone       string    `help:"Replaces the made-up phone number."`
	IDNumber    string    `name:"id-number" help:"Replaces the made-up ID number."`
	Name        string    `help:"Replaces the made-up name."`
	Time        time.Time `placeholder:"TIME" help:"Sign at this RFC 3339 time, to reproduce a seller's example (not for kinds tencent and alibaba)."`
	Nonce       string    `help:"Sign with this nonce (not for kinds tencent and alibaba)."`
	ShowSecrets bool      `help:"Do not mask secrets. The output then contains valid credentials."`
}

func (c *vendorTestCommand) Run(ctx context.Context) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	offer, err := c.findOffer(cfg)
	if err != nil {
		return err
	}
	subject, err := c.parseIdentity()
	if err != nil {
		return err
	}
	saved, err := c.readResponse()
	if err != nil {
		return err
	}

	displayed := offer.ClientConfig
	if !c.ShowSecrets {
		displayed = displayed.MaskSecrets(cfg.ExpandedValues)
	}
	clients, err := vendorclient.New(displayed, offer.ClientConfig)
	if err != nil {
		return err
	}
	previewClient := clients[0]
	classifyingClient := clients[1]
	request, err := previewClient.PreviewRequest(ctx, subject, vendorclient.PreviewOptions{Time: c.Time, Nonce: c.Nonce})
	if err != nil {
		return err
	}
	fmt.Printf("The %s request for vendor %s, which was not sent:\n\n%s\n", c.Check, offer.Vendor, request)
	if !c.ShowSecrets {
		fmt.Printf("Each secret is replaced by %s, also within signatures. --show-secrets gives the real request.\n", vendorclient.Mask)
	}
	if c.Response == "" {
		fmt.Println("--response FILE shows how a saved response is classified.")
		return nil
	}
	printClassification(classifyingClient.Classify(subject, saved.status, saved.header, saved.body))
	return nil
}

func (c *vendorTestCommand) findOffer(cfg *config.Config) (*config.Offer, error) {
	var names []string
	for _, vendor := range cfg.Vendors {
		names = append(names, vendor.Name)
	}
	name := cmp.Or(c.Vendor, names[0])
	if c.Vendor == "" && len(names) > 1 {
		return nil, fmt.Errorf("name the vendor to test: the config has %s", strings.Join(names, ", "))
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("there is no vendor %q: the config has %s", name, strings.Join(names, ", "))
	}
	index := slices.IndexFunc(cfg.Offers, func(offer config.Offer) bool { return offer.Vendor == name && offer.Check == c.Check })
	if index < 0 {
		return nil, fmt.Errorf("vendor %s is not configured for the check %s: choose another with --check", name, c.Check)
	}
	return &cfg.Offers[index], nil
}

func (c *vendorTestCommand) parseIdentity() (identity.Identity, error) {
	given := identity.Identity{Phone: c.Phone, IDNumber: c.IDNumber, Name: c.Name}
	sample := vendorclient.SampleIdentity(c.Check)
	return c.Check.Parse(func(field identity.Field) string { return cmp.Or(given.Get(field), sample.Get(field)) }, time.Now())
}

func printClassification(response outcome.Response) {
	fmt.Print("\nThe saved response:\n\n")
	for _, row := range []struct{ label, value string }{
		{"code", response.Code}, {"means", string(response.Kind)}, {"billing", string(response.Billing)},
		{"detail", response.Detail}, {"carrier", response.Carrier}, {"request_id", response.RequestID},
	} {
		fmt.Printf("%-12s%s\n", row.label+":", cmp.Or(row.value, "(none)"))
	}
	if response.Kind == outcome.Unknown {
		fmt.Println("\nThe meaning of this code is not known. Check the paths in mapping.reply.code, or add an entry to mapping.codes.")
	}
}

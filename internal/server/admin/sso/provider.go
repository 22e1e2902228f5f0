package sso

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/users"
)

var httpClient = &http.Client{Timeout: 10 * time.Second}

// provider is the result of discovery, with our settings for it.
type provider struct {
	*oidc.Provider

	config *users.OIDC
}

// discover caches nothing, so that a user learns of an outage on our page. Concurrent sign-ins share one request.
func (f *Flow) discover(ctx context.Context, config *users.OIDC) (provider, error) {
	discovered, err, _ := f.discoveries.Do(config.Issuer, func() (any, error) {
		return oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), httpClient), config.Issuer)
	})
	if err != nil {
		return provider{}, fmt.Errorf("%w: discover admin.oidc.issuer: %.300s", ErrProviderUnavailable, err.Error())
	}
	return provider{Provider: discovered.(*oidc.Provider), config: config}, nil
}

// CheckProvider returns an error if the provider's metadata cannot be read, or names another issuer.
func CheckProvider(ctx context.Context, config *users.OIDC) error {
	_, err := new(Flow).discover(ctx, config)
	return err
}

func (p provider) newClient(redirectURL string) *oauth2.Config {
	return &oauth2.Config{
		ClientID:     p.config.ClientID,
		ClientSecret: p.config.ClientSecret,
		Endpoint:     p.Endpoint(),
		RedirectURL:  redirectURL,
		Scopes:       p.selectScopes(),
	}
}

// selectScopes requests groups only from a provider that lists it, because some need that scope and others reject it.
func (p provider) selectScopes() []string {
	scopes := p.config.Scopes
	if scopes == nil {
		scopes = []string{"profile", "email"}
		var metadata struct {
			Scopes []string `json:"scopes_supported"`
		}
		if p.Claims(&metadata) == nil && slices.Contains(metadata.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if slices.Contains(scopes, oidc.ScopeOpenID) {
		return scopes
	}
	return append([]string{oidc.ScopeOpenID}, scopes...)
}

// redeemCode exchanges an authorization code for an ID token, and verifies that. Its error wraps an Error.
func (p provider) redeemCode(ctx context.Context, code string, pending pendingSignIn) (admin.OIDCUser, error) {
	ctx = oidc.ClientContext(ctx, httpClient)
	token, err := p.newClient(pending.redirectURL).Exchange(ctx, code, oauth2.VerifierOption(pending.verifier))
	if err != nil {
		return admin.OIDCUser{}, classifyExchangeError(err)
	}
	rawIDToken, _ := token.Extra("id_token").(string)
	idToken, err := p.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, rawIDToken)
	switch {
	case err != nil:
		return admin.OIDCUser{}, fmt.Errorf("%w: %w", ErrInvalidToken, err)
	case idToken.Nonce != pending.nonce:
		return admin.OIDCUser{}, fmt.Errorf("%w: the nonce is not that of this sign-in", ErrInvalidToken)
	case idToken.Subject == "":
		return admin.OIDCUser{}, fmt.Errorf("%w: the claim sub is missing", ErrInvalidToken)
	}

	var payload json.RawMessage
	_ = idToken.Claims(&payload) // Verify has parsed it.
	claims := claimSets{payload}
	// Some providers put the profile and the groups only in their UserInfo response.
	if p.UserInfoEndpoint() != "" && (claims.findName(p.config) == "" || !claims.findGroups(p.config).Exists()) {
		userInfo, err := p.fetchUserInfo(ctx, token, idToken.Subject)
		if err != nil {
			return admin.OIDCUser{}, err
		}
		claims = append(claims, userInfo)
	}
	return claims.toUser(p.config, idToken.Subject), nil
}

// classifyExchangeError omits the response's body, which may repeat our request and its secret.
func classifyExchangeError(err error) error {
	rejection, hasResponse := errors.AsType[*oauth2.RetrieveError](err)
	if !hasResponse {
		return fmt.Errorf("%w: %w", ErrProviderUnavailable, err)
	}
	failure := ErrDenied
	if rejection.Response.StatusCode >= http.StatusInternalServerError {
		failure = ErrProviderUnavailable
	}
	return fmt.Errorf("%w: the token endpoint returned HTTP %d with the error %.64q",
		failure, rejection.Response.StatusCode, rejection.ErrorCode)
}

func (p provider) fetchUserInfo(ctx context.Context, token *oauth2.Token, subject string) (payload json.RawMessage, _ error) {
	userInfo, err := p.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, fmt.Errorf("%w: fetch UserInfo: %.300s", ErrProviderUnavailable, err.Error())
	}
	if userInfo.Subject != subject {
		return nil, fmt.Errorf("%w: UserInfo has a different sub than the ID token", ErrInvalidToken)
	}
	_ = userInfo.Claims(&payload) // UserInfo has parsed it.
	return payload, nil
}

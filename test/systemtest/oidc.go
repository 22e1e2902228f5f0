package systemtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
)

// The console's credentials at an OIDCProvider.
const (
	OIDCClientID     = "console"
	OIDCClientSecret = "oidc-secret-0123456789"
)

// Claims are the members of a JSON object.
type Claims map[string]any

// OIDCAccount is the user that an OIDCProvider signs in, and the faults that it injects.
type OIDCAccount struct {
	IDToken  Claims // They are added to the standard claims, or replace them.
	UserInfo Claims
	Denied   bool // The authorization endpoint returns access_denied.
	WrongKey bool // The ID token is signed with a key that is not published.
}

// OIDCProvider is a mock OpenID Connect provider that requires PKCE and the client's secret.
type OIDCProvider struct {
	URL         string
	Unavailable atomic.Bool // Every endpoint returns HTTP 503.

	key, wrongKey *ecdsa.PrivateKey

	mu      sync.Mutex
	account OIDCAccount
	grants  map[string]url.Values // The authorization requests, by their unused codes.
}

// StartOIDCProvider starts a provider on loopback.
func StartOIDCProvider(t testing.TB) *OIDCProvider {
	t.Helper()
	p := &OIDCProvider{key: generateKey(t), wrongKey: generateKey(t), grants: map[string]url.Values{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", p.serveDiscovery)
	mux.Handle("GET /keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "1", Algorithm: oidc.ES256}}})
	mux.HandleFunc("GET /authorize", p.serveAuthorization)
	mux.HandleFunc("POST /token", p.serveToken)
	mux.HandleFunc("GET /userinfo", p.serveUserInfo)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Unavailable.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func generateKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

// FormatConfig returns keys for Setup.Admin. They map the group "it" to admin, "support" to staff of orders, and "accounts" to finance.
func (p *OIDCProvider) FormatConfig() string {
	return fmt.Sprintf(`oidc: {issuer: %q, client_id: %s, client_secret: %s,
  groups: [{name: it, role: admin}, {name: support, role: staff, client: orders}, {name: accounts, role: finance}]}`,
		p.URL, OIDCClientID, OIDCClientSecret)
}

// SetAccount sets the account of the following sign-ins.
func (p *OIDCProvider) SetAccount(account OIDCAccount) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.account = account
}

// SetUser is SetAccount for a user whose ID token is valid.
func (p *OIDCProvider) SetUser(name string, groups ...string) {
	p.SetAccount(OIDCAccount{IDToken: Claims{"preferred_username": name, "groups": groups}})
}

func writeClaims(w http.ResponseWriter, status int, claims Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(claims)
}

func (p *OIDCProvider) serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	writeClaims(w, http.StatusOK, Claims{
		"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
		"userinfo_endpoint": p.URL + "/userinfo", "scopes_supported": []string{"openid", "profile", "email", "groups"},
		"id_token_signing_alg_values_supported": []string{oidc.ES256},
	})
}

func (p *OIDCProvider) serveAuthorization(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("client_id") != OIDCClientID || query.Get("response_type") != "code" || query.Get("scope") != "openid profile email groups" ||
		query.Get("code_challenge_method") != "S256" || query.Get("state") == "" || query.Get("nonce") == "" {
		http.Error(w, "invalid authorization request", http.StatusBadRequest)
		return
	}
	response := url.Values{"state": {query.Get("state")}}
	if p.account.Denied {
		response.Set("error", "access_denied")
	} else {
		response.Set("code", rand.Text())
		p.grants[response.Get("code")] = query
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+response.Encode(), http.StatusFound)
}

func (p *OIDCProvider) serveToken(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != OIDCClientID || secret != OIDCClientSecret {
		writeClaims(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	grant := p.grants[r.PostFormValue("code")]
	delete(p.grants, r.PostFormValue("code"))
	challenge := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
	if base64.RawURLEncoding.EncodeToString(challenge[:]) != grant.Get("code_challenge") ||
		r.PostFormValue("redirect_uri") != grant.Get("redirect_uri") {
		writeClaims(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	claims := Claims{
		"iss": p.URL, "aud": OIDCClientID, "sub": "subject-1", "nonce": grant.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(claims, p.account.IDToken)
	payload, _ := json.Marshal(claims)
	key := p.key
	if p.account.WrongKey {
		key = p.wrongKey
	}
	writeClaims(w, http.StatusOK, Claims{
		"token_type": "Bearer", "access_token": "access-token", "id_token": oidctest.SignIDToken(key, "1", oidc.ES256, string(payload)),
	})
}

func (p *OIDCProvider) serveUserInfo(w http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.Header.Get("Authorization"), " access-token") {
		writeClaims(w, http.StatusUnauthorized, Claims{"error": "invalid_token"})
		return
	}
	claims := Claims{"sub": "subject-1"}
	maps.Copy(claims, p.account.UserInfo)
	writeClaims(w, http.StatusOK, claims)
}

// GetUntil is Get, but it returns the first redirect to stopPath instead of following it.
func (s *Session) GetUntil(path, stopPath string) *url.URL {
	s.t.Helper()
	var target *url.URL
	stoppingClient := &http.Client{Jar: s.http.Jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path != stopPath {
			return nil
		}
		target = next.URL
		return http.ErrUseLastResponse
	}}
	fetchWith(s.t.Context(), s.t, stoppingClient, http.MethodGet, s.Base+path, "", "Accept", "text/html")
	require.NotNil(s.t, target, "no redirect to %s", stopPath)
	return target
}

package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/test/redistest"
)

type fixture struct {
	*admin.Authenticator
	*redistest.Clock

	config *users.Config
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	ring := keyring.New(keyring.Secret{1}, keyring.Secret{})
	getKeyring := func() *keyring.Keyring { return ring }
	config := &users.Config{Password: "the right password", IdleTimeout: time.Hour}
	auditLog := audit.New(slog.New(slog.DiscardHandler), getKeyring)
	authenticator := admin.NewAuthenticator(conn, func() users.Config { return *config }, getKeyring, auditLog)
	return fixture{Authenticator: authenticator, Clock: redis.SetClock(conn), config: config}
}

// signIn returns a request that has the session cookie, if the sign-in has set one.
func (f fixture) signIn(address, password string) (*http.Request, error) {
	request := httptest.NewRequest("GET", "/", nil)
	response := httptest.NewRecorder()
	request.RemoteAddr = address + ":1"
	err := f.SignIn(response, request, users.AdminName, password)
	request.Header.Set("Cookie", response.Header().Get("Set-Cookie"))
	return request, err
}

func TestSignIn_BackoffDoublesAfterFiveFailuresFromOneAddress(t *testing.T) {
	f := newFixture(t)
	var waits []time.Duration
	for guess := 0; guess < 8; {
		_, err := f.signIn("127.0.0.2", fmt.Sprint("guess ", guess))
		if throttled, ok := errors.AsType[*admin.ThrottledError](err); ok {
			waits = append(waits, throttled.Wait)
			f.Advance(throttled.Wait)
			continue
		}
		require.ErrorIs(t, err, admin.ErrWrongPassword)
		guess++
	}
	require.Equal(t, []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second}, waits)
	_, err := f.signIn("127.0.0.3", f.config.Password)
	require.NoError(t, err)
}

func TestAuthenticate_OnlyAUserActionExtendsTheSession(t *testing.T) {
	f := newFixture(t)
	request, err := f.signIn("127.0.0.2", f.config.Password)
	require.NoError(t, err)
	for _, isUserAction := range []bool{true, false} {
		f.Advance(40 * time.Minute)
		principal, err := f.Authenticate(request, isUserAction)
		require.NoError(t, err)
		require.Equal(t, users.Admin, principal.Role)
	}
	f.Advance(40 * time.Minute)
	_, err = f.Authenticate(request, true)
	require.ErrorIs(t, err, admin.ErrAnonymous)
}

func TestAuthenticate_PasswordChangeEndsTheSession(t *testing.T) {
	f := newFixture(t)
	request, err := f.signIn("127.0.0.2", f.config.Password)
	require.NoError(t, err)
	f.config.Password = "another password"
	_, err = f.Authenticate(request, true)
	require.ErrorIs(t, err, admin.ErrAnonymous)
}

func TestSignIn_EveryFailureTakesTheDelayEvenIfTheClientDisconnects(t *testing.T) {
	f := newFixture(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("a user's password"), bcrypt.MinCost)
	require.NoError(t, err)
	f.config.Users = []users.User{{Name: "ops", PasswordHash: string(hash)}}
	for _, name := range []string{"ops", "unknown", users.AdminName} {
		ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
		startedAt := time.Now()
		err := f.SignIn(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, "POST", "/", nil), name, "a guess")
		cancel()
		require.ErrorIs(t, err, admin.ErrWrongPassword, name)
		require.GreaterOrEqual(t, time.Since(startedAt), time.Second, name)
	}
}

func TestSignIn_AWrongPasswordWorksOnceItIsConfigured(t *testing.T) {
	f := newFixture(t)
	_, err := f.signIn("127.0.0.2", "the next password")
	require.ErrorIs(t, err, admin.ErrWrongPassword)
	f.config.Password = "the next password"
	_, err = f.signIn("127.0.0.2", "the next password")
	require.NoError(t, err)
}

package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"math"
	"net/netip"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/users"
)

// failureDelay is the duration of a failed attempt. It is far longer than hashing, so it hides whether a hash was computed.
const failureDelay = time.Second

// ErrWrongPassword means that the name is unknown or the password is wrong. It does not reveal which.
var ErrWrongPassword = errors.New("the name or the password is wrong")

// ThrottledError means that too many recent attempts have failed. The next attempt is allowed after Wait.
type ThrottledError struct{ Wait time.Duration }

func (*ThrottledError) Error() string { return "too many attempts to sign in have failed" }

// Seconds returns Wait, rounded up.
func (e *ThrottledError) Seconds() int { return int(math.Ceil(e.Wait.Seconds())) }

// account is what an attempt tries to authenticate as: a user, an unknown name or the metrics token.
type account struct {
	user           users.User
	isKnown        bool
	label          string // Distinguishes its failures from those of other accounts.
	plainSecret    string // Of a known account that has no password hash.
	rejectionCause string // For the audit line of a wrong secret.
}

// attempt is one account and password from one address. Its keys are keyed digests.
type attempt struct {
	account

	password string

	addressKey     string
	nameKey        string
	passwordKey    string
	credentialsKey string // Of the name and the password. It changes with the account's configured secret.
}

func (a *Authenticator) newAttempt(address string, target account, password string) attempt {
	ring := a.keyring()
	nameKey := ring.Digest(target.label)
	passwordKey := ring.Digest("password " + password)
	return attempt{
		account:        target,
		password:       password,
		addressKey:     ring.Digest("address " + groupAddress(address)),
		nameKey:        nameKey,
		passwordKey:    passwordKey,
		credentialsKey: ring.Digest(nameKey + passwordKey + target.user.PasswordHash + target.plainSecret),
	}
}

// groupAddress returns the /64 prefix of an IPv6 address, because one host may use all of it, and any other address unchanged.
func groupAddress(address string) string {
	parsed, _ := netip.ParseAddr(address)
	if !parsed.Is6() {
		return address
	}
	return netip.PrefixFrom(parsed, 64).Masked().String()
}

// checkPassword returns the user with name and password.
func (a *Authenticator) checkPassword(ctx context.Context, caller audit.Caller, name, password string) (users.User, error) {
	config := a.config()
	target := account{label: "name " + name, rejectionCause: "wrong_password"}
	target.user, target.isKnown = config.Find(name)
	if target.user.Name == users.AdminName {
		target.plainSecret = config.Password
	}
	caller.User = target.user.Name
	return a.checkCredentials(ctx, caller, target, password)
}

// checkToken returns the scraper if token is admin.metrics_token.
func (a *Authenticator) checkToken(ctx context.Context, caller audit.Caller, token string) (users.User, error) {
	return a.checkCredentials(ctx, caller, account{
		user:           users.User{Name: "metrics", Role: users.Scraper},
		isKnown:        true,
		label:          "token",
		plainSecret:    a.config().MetricsToken,
		rejectionCause: "wrong_token",
	}, token)
}

// checkCredentials returns the user of target if password is its secret. It throttles failures, and audits a rejection.
func (a *Authenticator) checkCredentials(ctx context.Context, caller audit.Caller, target account, password string) (users.User, error) {
	current := a.newAttempt(caller.Address, target, password)
	err := a.runSerially(ctx, current)
	switch {
	case err == nil:
		return current.user, nil
	case errors.Is(err, ErrWrongPassword):
		a.audit.RecordRejection(caller, target.rejectionCause)
	default:
		a.audit.RecordRejection(caller, "too_many_failures")
	}
	return users.User{}, err
}

// runSerially runs an attempt after those from its address that have the same password or the same name. Concurrent guesses are
// therefore throttled like sequential ones, and no attempt waits for a failure with another name and another password.
func (a *Authenticator) runSerially(ctx context.Context, current attempt) error {
	failed := false
	for _, key := range []string{current.passwordKey, current.nameKey} {
		unlock, failuresAhead, err := a.locks.lock(ctx, current.addressKey+key)
		if err != nil {
			return &ThrottledError{Wait: failureDelay}
		}
		defer func() { unlock(failed) }()
		if failuresAhead >= failuresBeforeBackoff {
			return &ThrottledError{Wait: failureDelay}
		}
	}

	ctx = context.WithoutCancel(ctx) // A client must not avoid the count or the delay by disconnecting.
	history := a.failures.read(ctx, current)
	startedAt := time.Now()
	err := a.checkUnlessThrottled(ctx, current, history)
	if err == nil || (history.rejectsWithoutHashing() && !history.isFull()) {
		return err
	}
	failed = true
	time.Sleep(failureDelay - time.Since(startedAt)%failureDelay)
	if history.isFull() { // Only known names are still counted, so all rejections must look the same.
		return &ThrottledError{Wait: failureDelay}
	}
	return err
}

func (a *Authenticator) checkUnlessThrottled(ctx context.Context, current attempt, history failureHistory) error {
	if history.remainingBackoff() > 0 {
		return &ThrottledError{Wait: history.remainingBackoff()}
	}
	if !history.isRepeat() && a.matchesPassword(ctx, current) {
		a.failures.recordSuccess(ctx, current, history)
		return nil
	}
	a.failures.recordFailure(ctx, current, history)
	return ErrWrongPassword
}

// matchesPassword computes one hash at a time, and queues at most one for each name, whatever the number of addresses.
// An unknown name waits in the same queue but is not hashed, so such attempts delay no user.
func (a *Authenticator) matchesPassword(ctx context.Context, current attempt) bool {
	if current.isKnown && current.user.PasswordHash == "" {
		return matchesSecret(current.password, current.plainSecret)
	}
	for _, key := range []string{current.nameKey, "hashing"} {
		unlock, _, err := a.locks.lock(ctx, key)
		if err != nil {
			return false
		}
		defer unlock(false)
	}
	return current.isKnown && bcrypt.CompareHashAndPassword([]byte(current.user.PasswordHash), []byte(current.password)) == nil
}

// matchesSecret compares in constant time. An empty secret matches nothing.
func matchesSecret(given, secret string) bool {
	givenHash := sha256.Sum256([]byte(given))
	secretHash := sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(givenHash[:], secretHash[:]) == 1 && secret != ""
}

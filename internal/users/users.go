// Package users is the admin section of the config: who may use an admin listener, and in which role.
package users

import (
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"
)

// Role determines which pages and endpoints a user may use.
type Role string

// The roles.
const (
	Staff   Role = "staff"
	Finance Role = "finance"
	Admin   Role = "admin"

	Scraper Role = "scraper" // The role of admin.metrics_token. No user has it.
)

// AdminName is the user whose password is admin.password.
const AdminName = "admin"

// User is an account that may sign in to the console.
type User struct {
	Name         string `yaml:"name"`
	PasswordHash string `yaml:"password_hash"`
	Role         Role   `yaml:"role"`
	Client       string `yaml:"client"` // The client that pays for the user's requests.
}

// Config has the credentials and the session settings of the admin listeners.
type Config struct {
	Password     string        `yaml:"password"`
	MetricsToken string        `yaml:"metrics_token"`
	Users        []User        `yaml:"users"`
	IdleTimeout  time.Duration `yaml:"idle_timeout"`

	OIDC             *OIDC `yaml:"oidc"`
	DisablePasswords bool  `yaml:"disable_passwords"` // At the sign-in form and as HTTP Basic.
}

// Validate returns the first validation error. Package config checks the name, and that the client exists.
func (u User) Validate() error {
	if _, err := bcrypt.Cost([]byte(u.PasswordHash)); err != nil {
		return errors.New("password_hash must be one that `verifyonce password` has made")
	}
	return validateRole(u.Role, u.Client)
}

func validateRole(role Role, client string) error {
	switch {
	case role != Staff && role != Finance && role != Admin:
		return errors.New("role must be staff, finance or admin")
	case role == Staff && client == "":
		return errors.New("staff need a client, which they spend as")
	}
	return nil
}

// HashPassword returns the bcrypt hash of password, for the config key password_hash.
func HashPassword(password string) (string, error) {
	if utf8.RuneCountInString(password) < 8 || len(password) > 72 {
		return "", errors.New("a password must have at least 8 characters, and at most 72 bytes")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// Find returns the user with name, which may be the built-in admin. No user is known while passwords are disabled.
func (c Config) Find(name string) (_ User, isKnown bool) {
	if c.DisablePasswords {
		return User{}, false
	}
	if index := slices.IndexFunc(c.Users, func(user User) bool { return user.Name == name }); index >= 0 {
		return c.Users[index], true
	}
	if name == AdminName {
		return User{Name: AdminName, Role: Admin}, true
	}
	return User{}, false
}

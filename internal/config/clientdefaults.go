package config

import (
	"time"

	"github.com/verifyonce/verifyonce/identity"
)

// ClientDefaults are a client's values for the fields that a request omits.
type ClientDefaults struct {
	Purpose  string        `yaml:"purpose"`
	Deadline time.Duration `yaml:"deadline"`
}

func (c ClientDefaults) validate(d *decoder, path string) {
	d.report(path+".purpose", identity.CheckTypedToken(c.Purpose, time.Now()))
	d.require(!d.hasValue(path+".deadline") || c.Deadline >= time.Second, path+".deadline", "must be at least 1s")
}

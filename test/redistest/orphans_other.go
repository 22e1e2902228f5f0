//go:build !linux

package redistest

import "syscall"

// killOnParentExit returns nil, because only Linux has Pdeathsig. Other systems rely on the tests' cleanup functions.
func killOnParentExit() *syscall.SysProcAttr { return nil }

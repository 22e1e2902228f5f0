package redistest

import "syscall"

// killOnParentExit makes the kernel send SIGKILL to the child when the test binary exits.
func killOnParentExit() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

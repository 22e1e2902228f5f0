// Package redistest starts real processes, Redis servers and proxies on loopback. Everything that it starts ends with the test.
// Unlike systemtest, it does not import the programs' packages, so a unit test that needs Redis links quickly.
package redistest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Timeout bounds every wait. It is long, so that only a real hang fails a test on a busy machine.
const Timeout = 90 * time.Second

// WaitUntil polls condition until it is true. After Timeout it fails the test, with description in the message.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(25 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(Timeout); !condition(); <-ticker.C {
		require.True(t, time.Now().Before(deadline), "timed out waiting until %s", description)
	}
}

// Root returns the repository's root directory.
var Root = sync.OnceValue(func() string {
	goMod, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(string(goMod))
})

// Process is a program that can be stopped and started again. All of its runs share one log.
type Process struct {
	t         testing.TB
	args      []string
	readyText string
	logPath   string
	pipe      *logPipe // Nil if the program writes to logPath itself.
	cmd       *exec.Cmd
	exited    chan struct{}
}

// StartProcess runs the command args, and waits until its output contains readyText.
func StartProcess(t testing.TB, readyText string, args ...string) *Process {
	t.Helper()
	p := newProcess(t, readyText, args)
	p.Start()
	return p
}

func newProcess(t testing.TB, readyText string, args []string) *Process {
	p := &Process{t: t, args: args, readyText: readyText, logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		if t.Failed() {
			t.Logf("%v logged:\n%s", args, log[max(0, len(log)-2000):])
		} else {
			require.NotContains(t, log, "DATA RACE")
		}
	})
	return p
}

func openLogFile(t testing.TB, path string) *os.File {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	return file
}

func (p *Process) openOutput() *os.File {
	if p.pipe != nil {
		return p.pipe.openWriter()
	}
	return openLogFile(p.t, p.logPath)
}

// Start runs the program again.
func (p *Process) Start() {
	p.t.Helper()
	require.True(p.t, p.TryStart(), "%v exited: %s", p.args, p.Log())
}

// TryStart runs the program again, and reports whether it became ready before it exited.
func (p *Process) TryStart() (ready bool) {
	p.t.Helper()
	log := p.openOutput()
	defer log.Close()
	logOffset := len(p.Log())

	cmd := Command(p.args...)
	exited := make(chan struct{})
	cmd.Stdout = log
	cmd.Stderr = log
	require.NoError(p.t, cmd.Start())
	p.cmd = cmd
	p.exited = exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	WaitUntil(p.t, fmt.Sprint(p.args, " is ready"), func() bool {
		hasExited := !p.Running()
		text, _ := os.ReadFile(p.logPath)
		ready = bytes.Contains(text[logOffset:], []byte(p.readyText))
		return ready || hasExited
	})
	return ready
}

// Command returns a command that cannot outlive the test binary.
func Command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = killOnParentExit()
	return cmd
}

// Running reports whether the program has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID returns the process id of the current run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal. After SIGSTOP it waits until the program is frozen, because on a busy machine that takes a while.
func (p *Process) Signal(signal syscall.Signal) {
	if p.cmd.Process.Signal(signal) != nil || signal != syscall.SIGSTOP {
		return
	}
	WaitUntil(p.t, "the process is frozen", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID())) // Only Linux has it.
		return err != nil || bytes.Contains(status, []byte(") T "))
	})
}

// Kill sends SIGKILL, and waits for the process to exit.
func (p *Process) Kill() {
	if p.Running() {
		p.Signal(syscall.SIGKILL)
		<-p.exited
	}
}

// Terminate sends SIGTERM, waits for the process to exit and returns its exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.AwaitExit()
}

// AwaitExit waits for the process to exit, and returns its exit code.
func (p *Process) AwaitExit() int {
	p.t.Helper()
	WaitUntil(p.t, fmt.Sprint(p.args, " exits"), func() bool { return !p.Running() })
	return p.cmd.ProcessState.ExitCode()
}

// Log returns all output so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// AwaitLog waits for text to be logged.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	WaitUntil(p.t, "the log contains "+text, func() bool { return strings.Contains(p.Log(), text) })
}

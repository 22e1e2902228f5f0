package redistest

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// paddingByte fills a blocked pipe. It is removed from the log.
const paddingByte = "\x00"

// logPipe is a named pipe whose reader copies it to a file, as a log collector does.
type logPipe struct {
	t    testing.TB
	path string
	file *os.File

	// writeDescriptor stays open, so that the pipe keeps its content and the reader gets no EOF while the program is not running.
	writeDescriptor int

	mu     sync.Mutex
	reader *os.File // Nil while it is closed.
	copier sync.WaitGroup
}

func newLogPipe(t testing.TB, logPath string) *logPipe {
	t.Helper()
	pipe := &logPipe{t: t, path: filepath.Join(t.TempDir(), "pipe"), file: openLogFile(t, logPath)}
	require.NoError(t, syscall.Mkfifo(pipe.path, 0o600))
	pipe.openReader()
	pipe.writeDescriptor = pipe.openDescriptor(syscall.O_WRONLY | syscall.O_NONBLOCK)
	t.Cleanup(func() {
		pipe.closeReader()
		_ = syscall.Close(pipe.writeDescriptor)
		_ = pipe.file.Close()
	})
	return pipe
}

func (p *logPipe) openDescriptor(flags int) int {
	descriptor, err := syscall.Open(p.path, flags|syscall.O_CLOEXEC, 0)
	require.NoError(p.t, err)
	return descriptor
}

func (p *logPipe) openReader() {
	if p.reader == nil {
		p.reader = os.NewFile(uintptr(p.openDescriptor(syscall.O_RDONLY|syscall.O_NONBLOCK)), p.path)
	}
}

// openWriter returns a blocking write end, as a shell gives to a program.
func (p *logPipe) openWriter() *os.File {
	p.resumeReader()
	return os.NewFile(uintptr(p.openDescriptor(syscall.O_WRONLY)), p.path)
}

func (p *logPipe) stopCopier() {
	if p.reader != nil {
		require.NoError(p.t, p.reader.SetReadDeadline(time.Now()))
		p.copier.Wait()
	}
}

func (p *logPipe) resumeReader() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopCopier()
	p.openReader()
	require.NoError(p.t, p.reader.SetReadDeadline(time.Time{}))
	p.copier.Go(func() {
		buffer := make([]byte, 64<<10)
		for {
			byteCount, err := p.reader.Read(buffer)
			if err != nil {
				return
			}
			_, _ = p.file.Write(bytes.ReplaceAll(buffer[:byteCount], []byte(paddingByte), nil))
		}
	})
}

func (p *logPipe) blockReader() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopCopier()
	p.openReader()
	for _, size := range []int{4096, 1} {
		padding := bytes.Repeat([]byte(paddingByte), size)
		var err error
		for err == nil {
			_, err = syscall.Write(p.writeDescriptor, padding)
		}
		require.ErrorIs(p.t, err, syscall.EAGAIN)
	}
}

func (p *logPipe) closeReader() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopCopier()
	_ = p.reader.Close() // It may be closed already.
	p.reader = nil
}

// StartPipedProcess is StartProcess for a program whose output goes to a pipe. Log may lag behind what the program has written.
func StartPipedProcess(t testing.TB, readyText string, args ...string) *Process {
	t.Helper()
	p := newProcess(t, readyText, args)
	p.pipe = newLogPipe(t, p.logPath)
	t.Cleanup(p.Kill) // Before the pipe is closed.
	p.Start()
	return p
}

// BlockLog stops the reader of a piped process's output and fills the pipe, so that the next write blocks.
func (p *Process) BlockLog() { p.pipe.blockReader() }

// CloseLog closes the reader of a piped process's output, so that the next write raises SIGPIPE.
func (p *Process) CloseLog() { p.pipe.closeReader() }

// ResumeLog undoes BlockLog and CloseLog. Start does so too.
func (p *Process) ResumeLog() { p.pipe.resumeReader() }

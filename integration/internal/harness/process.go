package harness

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

// Printed collects what a running process prints.
type Printed struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (p *Printed) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.text.Write(data)
}

func (p *Printed) String() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.text.String()
}

// Await returns once a text has been printed.
func (p *Printed) Await(t testing.TB, part string) {
	t.Helper()
	Eventually(t, "the process prints "+part, func() bool { return strings.Contains(p.String(), part) })
}

// Process is a lakefs that runs beside the test.
type Process struct {
	*exec.Cmd
	In       io.WriteCloser
	Out, Err Printed
}

// Start runs lakefs until it ends, or the test does.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	p := &Process{Cmd: Command(args...)}
	p.Stdout, p.Stderr, p.In = &p.Out, &p.Err, testenv.Must(p.StdinPipe())
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p.Signal(syscall.SIGKILL); p.Status() != 0 && t.Failed() {
			t.Logf("%v printed: %s", args, &p.Err)
		}
	})
	return p
}

// Send writes to the standard input.
func (p *Process) Send(text string) { testenv.Must(io.WriteString(p.In, text)) }

// Signal does nothing to a process that has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.Process.Signal(s) }

// Status waits for the exit status.
func (p *Process) Status() int {
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Sidecar is one replica. Its topology file, addresses and log persist across process restarts.
// Start, Stop and Kill must not be called concurrently; the other methods are safe to.
type Sidecar struct {
	Name         string
	GRPCAddress  string // host:port
	HTTPAddress  string // host:port
	TopologyPath string
	LogPath      string

	binary  atomic.Pointer[string]
	process atomic.Pointer[process]
}

type process struct {
	*exec.Cmd
	exited         chan struct{}
	isExitExpected atomic.Bool // set by Stop and Kill
}

// NewSidecar writes topology, with a `listen` section of free ports added, under directory.
func NewSidecar(binary, directory, name, topology string) (*Sidecar, error) {
	grpcAddress, grpcErr := AllocateAddress()
	httpAddress, httpErr := AllocateAddress()
	if err := errors.Join(grpcErr, httpErr); err != nil {
		return nil, err
	}
	s := &Sidecar{
		Name:         name,
		GRPCAddress:  grpcAddress,
		HTTPAddress:  httpAddress,
		TopologyPath: filepath.Join(directory, name+".yaml"),
		LogPath:      filepath.Join(directory, name+".log"),
	}
	s.SetBinary(binary)
	topology += fmt.Sprintf("\nlisten: {grpc: %q, http: %q}\n", s.GRPCAddress, s.HTTPAddress)
	return s, os.WriteFile(s.TopologyPath, []byte(topology), 0o600)
}

// Binary returns the path of the binary that Start and RunCommand execute.
func (s *Sidecar) Binary() string { return *s.binary.Load() }

// SetBinary replaces the binary. A running process is unaffected.
func (s *Sidecar) SetBinary(binary string) { s.binary.Store(&binary) }

// RunCommand is RunSidepost with the replica's binary and topology file.
func (s *Sidecar) RunCommand(ctx context.Context, args ...string) (string, error) {
	return RunSidepost(ctx, s.Binary(), s.TopologyPath, args...)
}

// RunSidepost runs `BINARY ARGS -c TOPOLOGY` until it exits, and returns its stdout. The error
// contains its stderr.
func RunSidepost(ctx context.Context, binary, topologyPath string, args ...string) (string, error) {
	args = slices.Concat(args, []string{"-c", topologyPath})
	return runCapturingOutput(exec.CommandContext(ctx, binary, args...))
}

// GetExitCode returns the exit code in an error of RunSidepost: 0 for nil, and -1 if the process
// did not start or was killed.
func GetExitCode(err error) int {
	if err == nil {
		return 0
	}
	if exitError, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitError.ExitCode()
	}
	return -1
}

func runCapturingOutput(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(stdout), err
}

// Start launches `sidepost run` and does not wait for it. The process is killed when this
// program exits.
func (s *Sidecar) Start() error {
	log, err := os.OpenFile(s.LogPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p := &process{Cmd: exec.Command(s.Binary(), "run", "-c", s.TopologyPath), exited: make(chan struct{})}
	p.Stdout, p.Stderr = log, log
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.Wait() // ProcessState keeps the result
		close(p.exited)
	}()
	s.process.Store(p)
	return nil
}

// Probe returns an error unless a GET of path, such as /livez, returns status 200.
func (s *Sidecar) Probe(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, "GET", "http://"+s.HTTPAddress+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Join(s.GetCrashError(), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s of %s returned %s; see %s", path, s.Name, response.Status, s.LogPath)
	}
	return nil
}

// WaitUntilReady waits up to a minute for /readyz to return status 200.
func (s *Sidecar) WaitUntilReady(ctx context.Context) error {
	return WaitUntil(ctx, time.Minute, 10*time.Millisecond, func(ctx context.Context) error {
		return s.Probe(ctx, "/readyz")
	})
}

// PID returns the id of the latest process, or 0 if it has exited.
func (s *Sidecar) PID() int {
	p := s.process.Load()
	if p == nil {
		return 0
	}
	select {
	case <-p.exited:
		return 0
	default:
		return p.Process.Pid
	}
}

// GetCrashError returns an error if the latest process exited without Stop or Kill.
func (s *Sidecar) GetCrashError() error {
	if p := s.process.Load(); p != nil && s.PID() == 0 && !p.isExitExpected.Load() {
		return fmt.Errorf("%s exited unexpectedly (%s); see %s", s.Name, p.ProcessState, s.LogPath)
	}
	return nil
}

// Signal sends a signal, such as SIGSTOP, to the process if there is one.
func (s *Sidecar) Signal(signal syscall.Signal) {
	if p := s.process.Load(); p != nil {
		_ = p.Process.Signal(signal) // fails only once the process has exited
	}
}

// Kill sends SIGKILL and waits until the process has exited.
func (s *Sidecar) Kill() {
	if p := s.process.Load(); s.PID() != 0 {
		p.isExitExpected.Store(true)
		s.Signal(syscall.SIGKILL)
		<-p.exited
	}
}

// Stop sends SIGTERM. It returns an error unless the process exits with code 0 within 30 s,
// Kubernetes' default grace period.
func (s *Sidecar) Stop() error {
	p := s.process.Load()
	if s.PID() == 0 {
		return s.GetCrashError()
	}
	p.isExitExpected.Store(true)
	s.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		s.Kill()
	}
	if !p.ProcessState.Success() {
		return fmt.Errorf("%s did not exit with code 0 after SIGTERM (%s); see %s", s.Name, p.ProcessState, s.LogPath)
	}
	return nil
}

// ReadResidentBytes returns the resident set size of a process.
func ReadResidentBytes(pid int) (int64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var size, resident int64
	_, err = fmt.Sscan(string(statm), &size, &resident)
	return resident * int64(os.Getpagesize()), err
}

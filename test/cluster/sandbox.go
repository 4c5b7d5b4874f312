package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// reaperScript waits for the end of its input, then kills process group $1 and
// removes directory $2.
const reaperScript = `read -r _; kill -s KILL -- "-$1"; rm -rf "$2"`

// A sandbox is a process group and a temporary directory that cannot outlive
// this process. Deferred calls and signal handlers miss a panic on another
// goroutine, a test timeout and SIGKILL. So the cleaning is left to a separate
// process, the reaper, which waits on a pipe that only this process holds open.
type sandbox struct {
	dir       string
	group     int
	ownerPipe *os.File
	running   sync.WaitGroup // Every process that was started, the reaper included.

	// mu keeps a process from joining the group after the group was killed.
	mu     sync.Mutex
	closed bool
}

func newSandbox() (*sandbox, error) {
	pipe, ownerPipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = pipe.Close() }()

	s := &sandbox{ownerPipe: ownerPipe}
	if err := s.open(pipe); err != nil {
		s.close()
		return nil, fmt.Errorf("creating a sandbox: %w", err)
	}
	return s, nil
}

func (s *sandbox) open(pipe *os.File) error {
	// A process can only join a group that has a member, so an idle process starts the group.
	leader := exec.Command("cat")
	leader.Stdin = pipe
	if _, err := s.startIn(newGroup, leader); err != nil {
		return err
	}
	s.group = leader.Process.Pid

	var err error
	if s.dir, err = os.MkdirTemp("", "muster-cluster-"); err != nil {
		return err
	}
	// In a group of its own, the reaper survives both Ctrl-C and its own kill.
	reaper := exec.Command("sh", "-c", reaperScript, "reaper", strconv.Itoa(s.group), s.dir)
	reaper.Stdin = pipe
	if _, err := s.startIn(newGroup, reaper); err != nil {
		return errors.Join(err, os.Remove(s.dir))
	}
	return nil
}

// close returns once the processes and the directory are gone.
func (s *sandbox) close() {
	s.mu.Lock()
	s.closed = true
	_ = s.ownerPipe.Close() // Fails only if it is closed already.
	s.mu.Unlock()
	s.running.Wait()
}

// start starts cmd. The channel is closed when it has exited, at which point
// cmd.ProcessState is set.
func (s *sandbox) start(cmd *exec.Cmd) (<-chan struct{}, error) {
	return s.startIn(s.group, cmd)
}

// newGroup makes a process the leader of a group of its own.
const newGroup = 0

func (s *sandbox) startIn(group int, cmd *exec.Cmd) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the cluster has been stopped")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	s.running.Go(func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		close(exited)
	})
	return exited, nil
}

// output runs cmd and returns its standard output. If cmd fails, the error
// carries its standard error.
func (s *sandbox) output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	exited, err := s.start(cmd)
	if err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		_ = cmd.Process.Kill() // Its children, if any, end with the sandbox.
		return "", ctx.Err()
	case <-exited:
	}
	if !cmd.ProcessState.Success() {
		return stdout.String(), fmt.Errorf("%s: %s", cmd.ProcessState, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

package cluster

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

const (
	pollInterval = 25 * time.Millisecond
	readyTimeout = 2 * time.Minute
	stopTimeout  = 10 * time.Second
	logTailLines = 30
)

// Process is one of the cluster's servers. It ends with the cluster at the latest.
type Process struct {
	// Started is when the process was launched, after any build.
	Started time.Time

	name   string
	cmd    *exec.Cmd
	exited <-chan struct{}
	log    *os.File // Kept open, so that Log works after the cluster's directory is gone.
	server *rest.Config
	client *http.Client
}

// serve starts cmd, which is to listen where server points, and waits until
// it answers readyPath with 200.
func (c *Cluster) serve(ctx context.Context, cmd *exec.Cmd, server *rest.Config, readyPath string) (*Process, error) {
	p := &Process{name: filepath.Base(cmd.Path), cmd: cmd, server: server}
	var err error
	if p.client, err = rest.HTTPClientFor(server); err != nil {
		return nil, err
	}
	if p.log, err = os.CreateTemp(c.Dir, p.name+"-*.log"); err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = p.log, p.log
	p.Started = time.Now()
	if p.exited, err = c.sandbox.start(cmd); err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.name, err)
	}
	c.processesMu.Lock()
	c.processes = append(c.processes, p)
	c.processesMu.Unlock()

	err = p.waitUntil(ctx, func(ctx context.Context) error {
		_, err := p.Get(ctx, readyPath)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// waitUntil polls until ready returns nil. It kills a process that does not get there.
func (p *Process) waitUntil(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for tick := time.Tick(pollInterval); ; {
		notReady := ready(ctx)
		if notReady == nil {
			return nil
		}
		select {
		case <-tick:
		case <-p.exited:
			return fmt.Errorf("%s exited before it was ready (%s); its log ends:\n%s", p.name, p.cmd.ProcessState, p.LogTail())
		case <-ctx.Done():
			p.Kill()
			return fmt.Errorf("waiting for %s: %w (last check: %w); its log ends:\n%s", p.name, ctx.Err(), notReady, p.LogTail())
		}
	}
}

// Kill ends the process as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only if it is gone already.
	<-p.exited
}

// Stop asks the process to shut down, and kills it if that takes too long.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Fails only if it is gone already.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Suspend stops the process without its knowledge, as a paused machine would, until Resume.
func (p *Process) Suspend() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) } // Fails only if it is gone.

// Resume undoes Suspend.
func (p *Process) Resume() { _ = p.cmd.Process.Signal(syscall.SIGCONT) } // Fails only if it is gone.

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Log returns all that the process has printed, even after the cluster has stopped.
func (p *Process) Log() string {
	log, err := io.ReadAll(io.NewSectionReader(p.log, 0, math.MaxInt64))
	if err != nil {
		return fmt.Sprintf("%s\n(cannot read the rest: %v)", log, err)
	}
	return string(log)
}

// LogTail returns the last lines of Log.
func (p *Process) LogTail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// Get fetches a path such as /metrics from the process, as an administrator.
// Any status but 200 is an error.
func (p *Process) Get(ctx context.Context, path string) (string, error) {
	return p.get(ctx, p.client, path)
}

// GetAs is Get with another's token, or with none if that is empty.
func (p *Process) GetAs(ctx context.Context, token, path string) (string, error) {
	config := rest.AnonymousClientConfig(p.server)
	config.BearerToken = token
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return "", err
	}
	return p.get(ctx, client, path)
}

func (p *Process) get(ctx context.Context, client *http.Client, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.server.Host+path, http.NoBody)
	if err != nil {
		return "", err
	}
	request.Header.Set("Accept-Encoding", "identity") // On loopback, compression only costs CPU.
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()

	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body), nil
}

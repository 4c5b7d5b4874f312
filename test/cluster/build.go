package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
)

// ldflagsFormat stamps a Kubernetes version, which decides what /version
// reports and which releases a program can emulate.
const ldflagsFormat = "-s -w" +
	" -X k8s.io/component-base/version.gitVersion=v%s" +
	" -X k8s.io/component-base/version.gitMajor=%d" +
	" -X k8s.io/component-base/version.gitMinor=%d"

// A builder compiles programs. It works in a sandbox, so that an interrupted
// build leaves neither compilers nor their scratch files behind.
type builder struct {
	sandbox  *sandbox
	progress io.Writer
}

func newBuilder(sandbox *sandbox, progress io.Writer) builder {
	if progress == nil {
		progress = io.Discard
	}
	return builder{sandbox: sandbox, progress: progress}
}

// binary returns the path of a program, after building it if it is not cached.
func (b builder) binary(ctx context.Context, p program) (string, error) {
	path, err := p.cachePath()
	if err != nil {
		return "", err
	}
	if exists(path) {
		return path, nil
	}
	err = b.exclusively(ctx, path, func() error {
		if exists(path) { // Another process built it while this one waited.
			return nil
		}
		return b.compile(ctx, p, path)
	})
	return path, err
}

func (b builder) compile(ctx context.Context, p program, path string) error {
	ldflags, err := b.ldflags(ctx, p)
	if err != nil {
		return err
	}

	// The rename keeps a half-written file from passing for a cached one.
	partial := path + ".partial"
	if _, err := b.run(ctx, p.module, "go", "build", "-buildvcs=false", "-ldflags", ldflags, "-o", partial, p.pkg); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func (b builder) ldflags(ctx context.Context, p program) (string, error) {
	if !p.stamp {
		return "-s -w", nil
	}
	pinned, err := b.run(ctx, p.module, "go", "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return "", err
	}
	v, err := version.ParseSemantic(strings.TrimSpace(pinned))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(ldflagsFormat, v, v.Major(), v.Minor()), nil
}

// exclusively runs build, showing progress, while no other builder on this
// machine is writing to path.
func (b builder) exclusively(ctx context.Context, path string, build func() error) error {
	defer showProgress(b.progress, "Building "+filepath.Base(path))()

	lock, err := lockDir(ctx, filepath.Dir(path))
	if err == nil {
		err = errors.Join(build(), lock.Close())
	}
	if err != nil {
		return fmt.Errorf("building %s: %w", filepath.Base(path), err)
	}
	return nil
}

// run runs a build tool in dir, which is relative to Root.
func (b builder) run(ctx context.Context, dir, tool string, args ...string) (string, error) {
	cmd := exec.Command(tool, args...)
	cmd.Dir = filepath.Join(Root(), dir)
	// Cgo is off in the Makefile too, so that all builds share compiled packages.
	// The compiler is faster if it collects its garbage less often.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOGC=400", "GOWORK=off", "GOTMPDIR="+b.sandbox.dir)
	return b.sandbox.output(ctx, cmd)
}

// lockDir creates dir and locks it until the result is closed or this process ends.
func lockDir(ctx context.Context, dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// A blocking flock could not be canceled.
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// showProgress writes the title, then a dot every few seconds until the
// returned function is called. That reads well in a terminal and in a log.
func showProgress(w io.Writer, title string) (finish func()) {
	start := time.Now()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		fmt.Fprintf(w, "%s ...", title)
		for tick := time.Tick(5 * time.Second); ; {
			select {
			case <-tick:
				fmt.Fprint(w, ".")
			case <-stop:
				fmt.Fprintf(w, " %s\n", time.Since(start).Round(time.Second))
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

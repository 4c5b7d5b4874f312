package cluster

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestStopLeavesNothing(t *testing.T) {
	c := start(t, Options{NoControllers: true})
	scheduler, err := c.StartStockScheduler(t.Context())
	must(t, err)

	c.Stop()

	if !scheduler.Exited() || listening(c.Config.Host) {
		t.Error("a process is still running")
	}
	if exists(c.Dir) {
		t.Errorf("%s still exists", c.Dir)
	}
	if scheduler.Log() == "" {
		t.Error("the scheduler's log went with the directory")
	}
	_, err = c.StartStockScheduler(t.Context())
	if err == nil {
		t.Error("a scheduler started in a stopped cluster")
	}
}

func TestFailedStartLeavesNothing(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)

	_, err := Start(t.Context(), Options{FeatureGates: []string{"NoSuchGate=true"}})

	wantError(t, err, "unrecognized feature gate: NoSuchGate")
	left, err := os.ReadDir(tmp)
	must(t, err)
	if len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// The owner is a copy of this test binary. It gets no chance to call Stop, as
// after a panic or a timeout.
func TestClusterDiesWithItsOwner(t *testing.T) {
	const ownerEnv = "MUSTER_TEST_CLUSTER_OWNER"
	if os.Getenv(ownerEnv) != "" {
		c := start(t, Options{NoControllers: true})
		fmt.Println(c.Config.Host, c.Dir)
		_, _ = io.Copy(io.Discard, os.Stdin) // Until it is killed, or the real test ends.
		return
	}

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			owner := exec.Command(os.Args[0], "-test.run=^TestClusterDiesWithItsOwner$")
			owner.Env = append(owner.Environ(), ownerEnv+"=true")
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			_, err := owner.StdinPipe()
			must(t, err)
			stdout, err := owner.StdoutPipe()
			must(t, err)
			must(t, owner.Start())

			var host, dir string
			_, err = fmt.Fscan(stdout, &host, &dir)
			must(t, err)
			if !listening(host) || !exists(dir) {
				t.Fatalf("the owner has no cluster; it said %q and %q", host, dir)
			}

			// To the whole process group, as a terminal sends Ctrl-C.
			must(t, syscall.Kill(-owner.Process.Pid, signal))
			wantError(t, owner.Wait(), "signal: "+signal.String())
			eventually(t, "the cluster is gone", func() bool { return !listening(host) && !exists(dir) })
		})
	}
}

func listening(url string) bool {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "https://"))
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

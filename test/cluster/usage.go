package cluster

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Usage is what a process has consumed in its life.
type Usage struct {
	// CPU is user and system time together.
	CPU time.Duration
	// PeakMemory is the largest resident set, in bytes.
	PeakMemory int64
}

// KillAndMeasure kills the process, which must be running, and returns its usage.
func (p *Process) KillAndMeasure() (Usage, error) {
	if p.Exited() {
		return Usage{}, fmt.Errorf("%s has exited (%s); its log ends:\n%s", p.name, p.cmd.ProcessState, p.LogTail())
	}
	var usage Usage
	var err error
	if runtime.GOOS == "linux" {
		// There, the peak in a child's rusage starts from its parent's.
		usage.PeakMemory, err = highWaterMark(p.cmd.Process.Pid)
	}
	p.Kill()
	state := p.cmd.ProcessState
	usage.CPU = state.UserTime() + state.SystemTime()
	if runtime.GOOS == "darwin" {
		usage.PeakMemory = state.SysUsage().(*syscall.Rusage).Maxrss
	}
	return usage, err
}

func highWaterMark(pid int) (bytes int64, err error) {
	path := fmt.Sprintf("/proc/%d/status", pid)
	status, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscanf(rest, "%d kB", &kibibytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM in %s: %w", path, err)
	}
	return kibibytes << 10, nil
}

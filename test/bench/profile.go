package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"muster.dev/muster/test/cluster"
)

// A profiler saves a scheduler's profiles. It has a trial of its own: that keeps
// its cost out of the figures, and the trials before it tell how long a CPU
// profile must be, which has to be said when it begins.
type profiler struct {
	prefix  string // Of the files' paths.
	seconds int

	ends  time.Time
	saved chan error
}

func newProfiler(prefix string, busySeconds float64) *profiler {
	const margin = 1.5
	return &profiler{prefix: prefix, seconds: int(math.Ceil(busySeconds * margin)), saved: make(chan error, 1)}
}

func (p *profiler) start(ctx context.Context, scheduler *cluster.Process) {
	p.ends = time.Now().Add(time.Duration(p.seconds) * time.Second)
	go func() { p.saved <- p.save(ctx, scheduler, fmt.Sprint("profile?seconds=", p.seconds), "cpu") }()
}

func (p *profiler) saveHeap(ctx context.Context, scheduler *cluster.Process) error {
	return p.save(ctx, scheduler, "heap?gc=1", "heap")
}

// finish waits for the CPU profile.
func (p *profiler) finish(lastWrite time.Time) error {
	if missed := lastWrite.Sub(p.ends); missed > 0 {
		fmt.Fprintf(os.Stderr, "The CPU profile misses the last %.1f s of the run.\n", missed.Seconds())
	}
	return <-p.saved
}

func (p *profiler) save(ctx context.Context, scheduler *cluster.Process, endpoint, name string) error {
	profile, err := scheduler.Get(ctx, "/debug/pprof/"+endpoint)
	if err != nil {
		return err
	}
	return os.WriteFile(p.prefix+"."+name+".pprof", []byte(profile), 0o644)
}

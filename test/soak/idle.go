package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"muster.dev/muster/test/cluster"
)

// zeroWhenIdle are the metrics that are zero in a cluster without pods.
var zeroWhenIdle = []string{
	"muster_gangs", "muster_holds{", "muster_reservations", "muster_parked_pods", "scheduler_pending_pods", "scheduler_inflight_events",
	`scheduler_cache_size{type="assumed_pods"}`, `scheduler_cache_size{type="pods"}`,
}

// What an idle leader may gain: each connection has its goroutines, and the heap is sampled.
const (
	spareGoroutines = 10
	spareHeap       = 4 << 20
)

// footprint is what a leader uses in a cluster without pods.
type footprint struct {
	goroutines float64
	// heap leaves out events: client-go keeps each Event that it has sent for 6 to 12 minutes.
	heap, events int64
	profile      string
}

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines, %.1f MiB of live heap, and %.1f MiB of recent Events", f.goroutines, float64(f.heap)/(1<<20), float64(f.events)/(1<<20))
}

// awaitIdle waits until the leader has nothing left, and, unless start is nil, uses no more than it did then.
func awaitIdle(ctx context.Context, leader *cluster.Process, start *footprint) (f footprint, _ error) {
	if leader == nil {
		return f, errors.New("no replica leads")
	}
	err := eventually(ctx, func() (err error) {
		for _, metric := range zeroWhenIdle {
			value, err := leader.Metric(ctx, metric)
			if err != nil {
				return err
			}
			if value != 0 {
				return fmt.Errorf("without any pod, %s is %v", metric, value)
			}
		}
		if f, err = measure(ctx, leader); err == nil && start != nil && (f.goroutines > start.goroutines+spareGoroutines || f.heap > start.heap+spareHeap) {
			err = fmt.Errorf("the idle leader has grown from %s to %s", start, f)
		}
		return err
	})
	return f, err
}

func measure(ctx context.Context, leader *cluster.Process) (f footprint, err error) {
	if f.profile, err = leader.Get(ctx, "/debug/pprof/heap?gc=1"); err != nil {
		return f, err
	}
	heap, err := profile.ParseData([]byte(f.profile))
	if err != nil {
		return f, err
	}
	inUse, err := heap.SampleIndexByName("inuse_space")
	if err != nil {
		return f, err
	}
	for _, sample := range heap.Sample {
		if slices.ContainsFunc(sample.Location, recordsEvents) {
			f.events += sample.Value[inUse]
		} else {
			f.heap += sample.Value[inUse]
		}
	}
	f.goroutines, err = leader.Metric(ctx, "go_goroutines")
	return f, err
}

func recordsEvents(frame *profile.Location) bool {
	return slices.ContainsFunc(frame.Line, func(line profile.Line) bool {
		return strings.HasPrefix(line.Function.Name, "k8s.io/client-go/tools/events.")
	})
}

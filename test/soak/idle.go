package main

import (
	"context"
	"errors"
	"fmt"

	"muster.dev/muster/test/cluster"
)

// leftovers are the metrics that are zero in a cluster without pods.
var leftovers = []string{
	"muster_gangs", "muster_holds{", "muster_reservations", "muster_parked_pods", "scheduler_pending_pods", "scheduler_inflight_events",
	`scheduler_cache_size{type="assumed_pods"}`,
}

// What an idle leader may gain. kube-scheduler keeps each Event that it has
// sent for 6 minutes or more, and each connection has its goroutines.
const (
	spareGoroutines = 10
	spareHeap       = 8 << 20
)

// footprint is what a leader uses in a cluster without pods.
type footprint struct {
	goroutines, heap float64
	profile          string
}

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines, %.1f MiB of live heap", f.goroutines, f.heap/(1<<20))
}

// awaitIdle waits until the leader has nothing left, and, unless start is nil, uses no more than it did then.
func awaitIdle(ctx context.Context, leader *cluster.Process, start *footprint) (f footprint, _ error) {
	if leader == nil {
		return f, errors.New("no replica leads")
	}
	err := eventually(ctx, func() (err error) {
		for _, metric := range leftovers {
			if value, err := leader.Metric(ctx, metric); err != nil || value != 0 {
				return errors.Join(err, fmt.Errorf("without any pod, %s is %v", metric, value))
			}
		}
		if f, err = measure(ctx, leader); err == nil && start != nil && (f.goroutines > start.goroutines+spareGoroutines || f.heap > start.heap+spareHeap) {
			err = fmt.Errorf("the idle leader has grown from %s to %s", start, f)
		}
		return err
	})
	return f, err
}

func measure(ctx context.Context, leader *cluster.Process) (footprint, error) {
	profile, collectErr := leader.Get(ctx, "/debug/pprof/heap?gc=1")
	goroutines, goroutinesErr := leader.Metric(ctx, "go_goroutines")
	heap, heapErr := leader.Metric(ctx, "go_gc_heap_live_bytes")
	if heap == 0 {
		heapErr = errors.Join(heapErr, errors.New("the leader does not tell its live heap"))
	}
	return footprint{goroutines, heap, profile}, errors.Join(collectErr, goroutinesErr, heapErr)
}

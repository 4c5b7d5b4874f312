package muster

import (
	"context"
	"maps"
	"slices"
	"time"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/usage"
)

// estimateLine runs off the scheduling loop, on a copy of the scheduler's cache.
func (e *Engine) estimateLine(ctx context.Context) estimate.Line {
	now := time.Now()
	pending, _ := e.queue.PendingPods()
	waiting := slices.Concat(e.coordinator.Waiting(now), usage.PlainWaiting(pending, e.sources.Resolve, e.order, now))
	// Only those that have been refused are told their place.
	if !slices.ContainsFunc(waiting, func(w estimate.Waiting) bool { return w.Refused }) {
		return estimate.Line{}
	}
	cluster := usage.Cluster{Holds: &e.holds, Resolve: e.sources.Resolve, Waiting: waiting}
	nodes := e.scheduler.Cache.Dump().Nodes
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if nodes[name].Node() != nil { // The cache keeps the pods of a node that is gone.
			cluster.Nodes = append(cluster.Nodes, nodes[name])
		}
	}
	return e.meter.Line(ctx, cluster, now)
}

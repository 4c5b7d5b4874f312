package preemption

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
)

// Reservation is room that running pods will leave. Without a Plan there is none.
type Reservation struct {
	// Plan has the gang's members, with their nodes' names set.
	Plan []*v1.Pod
	contention.Forecast
	// Running are those of the awaited pods that must end by themselves.
	Running []*v1.Pod
	// Ends is when the gang is expected to have run, or zero.
	Ends time.Time
}

// FindReservation finds the room that is likely to be free first.
func FindReservation(cluster Cluster, r Request) (found Reservation, err error) {
	// What the gang may evict is as good as gone, once the rest is.
	isLeaving := func(p *Pod) bool {
		return r.terminationOf(p) == leaving || r.Args.Preemption.Mode == config.Enabled && r.mayEvict(p)
	}
	pods := slices.DeleteFunc(cluster.Pods(nil, anyPod), func(p *Pod) bool {
		endless := p.Spec.RestartPolicy == v1.RestartPolicyAlways && p.declaredEnd().IsZero()
		return r.terminationOf(p) == stuck || (endless || r.isSibling(p)) && !isLeaving(p)
	})

	// The gang starts at an unknown time, so it cannot count as backfill in another reservation.
	requester := r.Requester
	requester.Ends = time.Time{}
	// A gang whose pods end one by one has room held for replacements until the last has ended.
	dryRun, err := cluster.DryRunFor(requester, contention.Replacement)
	if err != nil {
		return Reservation{}, err
	}
	podOf := make(map[*contention.Candidate]*v1.Pod, len(pods))
	describe := func(p *Pod, c *contention.Candidate) {
		podOf[c] = p.Pod
		c.Leaving, c.Ends, c.Lingers = isLeaving(p), p.declaredEnd(), !gangindex.StartTime(p.Pod).After(r.LingerFrom)
	}
	found.Plan, err = r.choose(dryRun, pods, describe, func(whatIf contention.WhatIf, problem contention.VictimProblem) (ok bool) {
		problem.Horizon = r.Now.Add(order.UndeclaredRuntime)
		inLine := problem
		inLine.Occupants = slices.Concat(problem.Occupants, dryRun.ReservedBefore(r.Rank))
		var awaited []*contention.Candidate
		if found.Forecast, awaited, ok = contention.ReserveByDeclaredEnds(inLine, dryRun.FitsOutside); !ok {
			found.Forecast, awaited, ok = contention.ReserveSoonest(whatIf, problem)
		}
		for _, c := range awaited {
			if pod := podOf[c]; pod != nil && !c.Leaving {
				found.Running = append(found.Running, pod)
			}
		}
		return ok
	})
	if !found.Until.IsZero() && !r.Ends.IsZero() {
		found.Ends = found.Until.Add(r.Ends.Sub(r.Now).Round(time.Second))
	}
	return found, err
}

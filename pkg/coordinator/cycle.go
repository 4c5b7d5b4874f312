package coordinator

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/whatif"
)

// Task is what a pod does in its scheduling cycle.
type Task int

const (
	// Plain pods have no gang.
	Plain Task = iota
	// Surplus members are scheduled like plain pods, but evict nobody.
	Surplus
	// NotAdmitted members go back to wait outside the queue.
	NotAdmitted
	// Planning members plan their gang.
	Planning
	// Pinned members take their planned node.
	Pinned
)

// Cycle tells a pod what to do in its scheduling cycle.
type Cycle struct {
	Task Task
	// Requester is the pod's gang, or for a Plain pod the pod itself.
	contention.Requester
	// Anchors and ByRank are set for a Surplus member.
	Anchors []gang.Anchor
	ByRank  []gang.RankedMember
	// Request is set for a Planning member, which must answer with FinishPlan.
	Request whatif.Request
	// Attempt and Assignment are set for a Pinned member, whose cycle must end in Bound or Failed.
	Attempt    *Attempt
	Assignment *Assignment
}

// BeginCycle is called at the start of a pod's scheduling cycle.
func (c *Coordinator) BeginCycle(pod *v1.Pod) Cycle {
	if r := c.resolve(pod); !r.Member {
		now := time.Now()
		rank := c.order.OfPod(pod, r.Lifespan, now)
		requester := contention.Requester{Gang: sources.PodID(pod), Rank: rank, Ends: r.Lifespan.End(now), Queued: r.Queued, IsDaemon: preemption.IsDaemon(pod)}
		return Cycle{Task: Plain, Requester: requester}
	}
	c.mu.Lock()
	defer c.unlock()
	id, known := c.index.GangOf(pod.UID)
	if !known {
		return Cycle{Task: NotAdmitted}
	}
	return c.cycleFor(id, c.step(lifecycle.CycleBegan{Gang: id, Pod: pod.UID}))
}

func (c *Coordinator) cycleFor(id gang.ID, reply lifecycle.Reply) Cycle {
	switch r := reply.(type) {
	case lifecycle.FindPlan:
		return Cycle{Task: Planning, Requester: r.Requester, Request: clusterview.Request(r, c.config.Holds, c.config.Args)}
	case lifecycle.PlaceAlone:
		return Cycle{Task: Surplus, Requester: r.Requester, Anchors: r.Anchors, ByRank: r.ByRank}
	case lifecycle.Pin:
		c.cycle = cycleEvents{}
		a := c.attempts[id]
		assignment := a.Seats[r.Member.Index]
		c.assignments[r.Member.Pod.UID] = assignment
		return Cycle{Task: Pinned, Requester: r.Requester, Attempt: a, Assignment: assignment}
	}
	return Cycle{Task: NotAdmitted, Requester: contention.Requester{Gang: id}}
}

// WhileNeeded returns a context for a Planning member's request and for FinishPlan. It ends when the gang needs no plan any more.
func (c *Coordinator) WhileNeeded(ctx context.Context, id gang.ID) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.unlock()
	c.planning = &planInProgress{id, cancel}
	return ctx, func() { cancel(nil) }
}

type planInProgress struct {
	gang   gang.ID
	cancel context.CancelCauseFunc
}

// abandonPlan runs whenever the lock is about to be released.
func (c *Coordinator) abandonPlan() {
	if p := c.planning; p != nil && !c.machine.NeedsPlan(p.gang) {
		p.cancel(lifecycle.ErrPlanAbandoned)
		c.planning = nil
	}
}

// FinishPlan takes the outcome of a Planning member's request, and tells it what to do in the
// rest of its cycle. If there is no plan, it makes room for the gang where it may.
func (c *Coordinator) FinishPlan(ctx context.Context, pod *v1.Pod, cycle Cycle, outcome whatif.Outcome, cost time.Duration, err error) Cycle {
	if err != nil || outcome.Plan == nil {
		c.noteRefused(refusedPlan{cycle.Requester, outcome.Need})
		c.makeRoom(ctx, cycle.Gang, cycle.Request, clusterview.PlanFailed(cycle.Gang, outcome, cost, err))
		return Cycle{Task: NotAdmitted, Requester: cycle.Requester}
	}
	found := lifecycle.PlanFound{Gang: cycle.Gang, PlanningPod: pod.UID, Plan: clusterview.PodsOf(outcome.Plan), Span: outcome.Span}
	found.Backfill = slices.ContainsFunc(found.Plan, func(pod *v1.Pod) bool { return c.config.Holds.Backfills(pod.Spec.NodeName, cycle.Requester) })
	infos := make(map[types.UID]*framework.PodInfo, len(outcome.Plan))
	for _, info := range outcome.Plan {
		infos[info.Pod.UID] = info
	}

	c.mu.Lock()
	defer c.unlock()
	c.planned = infos
	reply := c.step(found)
	c.planned = nil
	if a := c.attempts[cycle.Gang]; a != nil {
		for _, assignment := range a.Seats {
			uid := assignment.member.Pod.UID
			assignment.Pod, assignment.Claims = infos[uid], outcome.Claims[uid]
		}
	}
	return c.cycleFor(cycle.Gang, reply)
}

// Gated is called when a member's cycle has failed, and it waits outside the queue again.
func (c *Coordinator) Gated(pod *v1.Pod) {
	member := c.config.Resolve(pod).Member
	c.mu.Lock()
	defer c.unlock()
	if id, known := c.index.GangOf(pod.UID); known {
		c.step(lifecycle.MemberGated{Gang: id, Pod: pod})
	}
	if !member {
		c.deferred.activate = append(c.deferred.activate, pod) // It has left its gang during its cycle.
	}
}

package simcluster

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// cycle is one pod's scheduling cycle.
func (c *Cluster) cycle(p *Pod) {
	if p.Workload.Min == 0 {
		ends := p.Workload.Lifespan().End(c.now)
		c.placeAlone(p, contention.Requester{Gang: sources.PodID(p.Pod), Rank: c.rankOf(p), Ends: ends})
		return
	}
	reply := c.step(lifecycle.CycleBegan{Gang: p.Workload.Gang(), Pod: p.UID})
	if plan, ok := reply.(lifecycle.FindPlan); ok {
		reply = c.planGang(p, plan)
	}
	switch r := reply.(type) {
	case lifecycle.Pin:
		c.reserve(p, r.Member)
	case lifecycle.PlaceAlone:
		c.placeAlone(p, r.Requester)
	default:
		c.gate(p)
	}
}

func (c *Cluster) gate(p *Pod) {
	if !p.gone {
		c.step(lifecycle.MemberGated{Gang: p.Workload.Gang(), Pod: p.Pod})
	}
}

func (c *Cluster) duringCycle() {
	if c.DuringCycle != nil {
		c.DuringCycle()
	}
}

func (c *Cluster) planGang(p *Pod, plan lifecycle.FindPlan) lifecycle.Reply {
	r := request{c, plan.Requester, plan.Tally.Goal, plan.Pods}
	placed := r.plan()
	c.duringCycle()
	if placed != nil {
		return c.step(lifecycle.PlanFound{Gang: plan.Gang, PlanningPod: p.UID, Plan: placed, Backfill: r.isBackfill(placed)})
	}
	c.makeRoom(r, lifecycle.PlanFailed{Gang: plan.Gang, Wait: gang.Wait{Reason: gang.NoRoom, Cause: "there is no room"}, Cost: c.PlanCost})
	return nil
}

func (r request) isBackfill(plan []*v1.Pod) bool {
	return slices.ContainsFunc(plan, func(pod *v1.Pod) bool { return r.cluster.Holds.Backfills(pod.Spec.NodeName, r.Requester) })
}

func (c *Cluster) makeRoom(r request, event lifecycle.Event) {
	for search, ok := c.step(event).(lifecycle.Search); ok; search, ok = c.step(event).(lifecycle.Search) {
		event = search.Run(r)
		c.duringCycle()
	}
	if c.queue.nodeChangedInCycle {
		c.step(lifecycle.HeldNodeChanged{Gang: r.Gang})
	}
}

// placeAlone schedules a surplus member, or a pod without a gang.
func (c *Cluster) placeAlone(p *Pod, requester contention.Requester) {
	plain := p.Workload.Min == 0
	r := request{c, requester, &gang.Goal{Members: []types.UID{p.UID}, Need: 1}, []*v1.Pod{p.Pod}}
	placed := r.plan()
	if placed == nil {
		if plain {
			c.makeRoom(r, lifecycle.PodUnschedulable{Requester: requester, Tally: gang.Tally{Goal: r.goal, Need: 1}, Pods: r.pods, Plain: true})
		}
		if p.gone {
			c.withdraw(p)
		}
		if !p.unschedulable { // The machine may have activated it while it was on that list.
			p.unschedulable, c.queue.unschedulable = true, append(c.queue.unschedulable, p)
		}
		return
	}

	var backfillDeadline time.Time
	if r.isBackfill(placed) {
		backfillDeadline = requester.Ends
	}
	c.assume(p, placed[0].Spec.NodeName)
	if p.cancelled = false; plain {
		c.step(lifecycle.PodAssumed{Gang: r.Gang, Node: p.Node.Name})
	} else {
		c.step(lifecycle.SurplusPermitted{Gang: r.Gang, Pod: p.UID, Node: p.Node.Name})
	}
	c.soon(func() { c.bindAlone(p, r.Gang, backfillDeadline) })
}

func (c *Cluster) bindAlone(p *Pod, id gang.ID, backfillDeadline time.Time) {
	switch {
	case !p.gone && !p.cancelled && c.suffers(p, PreBindHangs):
		c.after(poll, func() { c.bindAlone(p, id, backfillDeadline) })
		return
	case p.gone || p.cancelled || c.suffers(p, BindingRefused):
		c.forget(p)
		c.step(lifecycle.PodFailed{Gang: id})
		c.after(poll, func() { c.activate(p) })
	default:
		c.bind(p, backfillDeadline)
	}
	if p.Workload.Min > 0 {
		c.step(lifecycle.SurplusFinished{Gang: id, Pod: p.UID})
	}
}

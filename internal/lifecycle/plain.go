package lifecycle

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// A pod without a gang goes through the scheduling queue by itself. The machine
// knows of it only while room is being made for it, as for a gang of one.

func (e PodUnschedulable) apply(m *Machine) {
	g := m.findOrAdd(e.Gang)
	g.pod, g.rank, g.isPlain = e.Pods[0], e.Rank, e.Plain
	m.seekRoom(g, roomRequest{Requester: e.Requester, tally: e.Tally, pods: e.Pods, plain: e.Plain})
}

// title begins a sentence about a gang or a plain pod.
func (g *gangState) title() string {
	if g.isPlain {
		return "Pod " + g.pod.Name
	}
	return "Gang " + g.id.String()
}

// withPlainPod is like with, but leaves a gang alone that happens to be declared by the pod of the same ID.
func (m *Machine) withPlainPod(id gang.ID, change func(*gangState)) {
	m.with(id, func(g *gangState) {
		if g.pod != nil {
			change(g)
			m.sync(g)
		}
	})
}

// The hold stays until the pod is bound: if its binding fails, the scheduler frees the node at once.
func (e PodAssumed) apply(m *Machine) {
	m.withPlainPod(e.Gang, func(g *gangState) {
		assumed := *g.pod
		assumed.Spec.NodeName = e.Node
		g.room.preemption.moveTo([]*v1.Pod{&assumed})
	})
}

func (e PodFailed) apply(m *Machine) {
	m.withPlainPod(e.Gang, func(g *gangState) {
		if p := g.room.preemption; p != nil && p.starting {
			p.starting = false
			p.failStart()
		}
	})
}

func (e PodWithdrawn) apply(m *Machine) { m.withPlainPod(e.Gang, m.giveUpRoom) }

// syncPlainPod forgets a pod of which there is nothing to remember.
func (m *Machine) syncPlainPod(g *gangState) {
	r := &g.room
	if r.member != nil && g.rank.Size > 0 && !m.waitUntil(g, m.order.ByAgeFrom(g.rank)) {
		g.rank.Size = 0
		m.replan(g)
	}
	active := r.member != nil && g.rank.Size > 0 || r.request != nil || r.preemption != nil || r.eviction != nil || m.reservations.Knows(g.id) || !earliest(r.searchAt, r.reserveAt).IsZero()
	hasHistory := r.timesTaken > 0 || r.timesUnused > 0 || r.reportedNeed > 0 || len(r.unevictable) > 0 || !r.delayUntil.IsZero() || r.awaitsBudgets
	if active || hasHistory {
		m.setPhase(g, m.activity(g))
		return
	}
	m.setPhase(g, "")
	delete(m.gangs, g.id)
}

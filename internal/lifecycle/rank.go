package lifecycle

import (
	"slices"
	"time"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/gang"
)

// UseOrder must come before the first step. Without it, gangs are served by age.
func (m *Machine) UseOrder(o order.Order) { m.order = o }

// syncRank ranks a gang anew, and has it planned again once it has waited so long that it is served by age.
func (m *Machine) syncRank(g *gangState, members *gangindex.Gang) {
	wasBySize := g.rank.Size > 0
	g.rank = m.order.OfGang(g.id, members, g.seen, m.now)
	if g.rank.Size > 0 {
		m.waitUntil(g, m.order.ByAgeFrom(g.rank))
	} else if wasBySize {
		g.planning.retry = true
	}
}

// Other gangs get their rank when they are next planned. That of a reservation decides now whom it keeps out.
func (SharesChanged) apply(m *Machine) {
	m.reservations.Rerank(func(id gang.ID) gang.Rank {
		g := m.gangs[id]
		m.touch(g)
		g.rank.Share = m.order.Share(id.Namespace)
		return g.rank
	})
}

// The gangs that have a reservation are planned again, which makes the caller look at the shares again.
func (WeightsChanged) apply(m *Machine) {
	m.reservations.Rerank(func(id gang.ID) gang.Rank {
		m.with(id, m.replan)
		return m.gangs[id].rank
	})
}

// Waiting returns the gangs that lack their minimum, and wait for room or for their first plan.
func (m *Machine) Waiting(now time.Time) (waiting []estimate.Waiting) {
	for _, g := range m.gangs {
		if g.planning.activePod == "" || g.start.attempt != nil || !g.planning.gates.wait.IsZero() || m.cluster.Gang(g.id) == nil {
			continue
		}
		members := m.cluster.Gang(g.id)
		tally, failed := g.tally(members), g.planning.lastFailed
		if tally.Goal == nil || tally.HasMinimum || failed != nil && !failed.Wait.Reason.LacksRoom() {
			continue
		}
		w := estimate.Waiting{ID: g.id, Rank: g.rank, Goal: tally.Goal, Pods: members.GoalPods(), Refused: failed != nil}
		_, w.Queued = members.DeclaredEnd(w.Pods, now)
		w.Lifespan = members.Lifespan(w.Pods)
		waiting = append(waiting, w)
	}
	slices.SortFunc(waiting, func(a, b estimate.Waiting) int { return m.gangs[a.ID].serial - m.gangs[b.ID].serial })
	return waiting
}

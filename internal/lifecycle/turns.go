package lifecycle

import (
	"cmp"
	"slices"

	"muster.dev/muster/pkg/gang"
)

// Muster cannot see the limit of a pool, so gangs that may share one take turns to ask for nodes. Otherwise each
// could get half of what it needs. Gangs that are alike ask together, since the first in the queue takes any node that comes.

// takeTurn reports whether a gang may ask for nodes now. It ends the turn of one that may not go on.
func (m *Machine) takeTurn(g *gangState) bool {
	p := g.room.provisioning
	behind, domain := m.rivalOf(g)
	if behind != nil {
		if p.turn != nil {
			m.endTurn(g)
		}
		p.behind = behind
		return false
	}
	if p.behind = nil; p.turn != nil {
		return true
	}
	p.turn = &provisioningTurn{began: m.now, deadline: m.now.Add(m.args.Autoscaling.Timeout)}
	p.turn.survey.Domain = domain
	m.replanBehind(g)
	for _, other := range m.provisioning {
		if other.turn() != nil && compareUrgency(g.rank, other.rank) < 0 {
			m.with(other.id, m.replan) // It may have to stop.
		}
	}
	return true
}

// rivalOf returns the last in the queue of the gangs that must go before one. If there is none, it returns
// the domain of any that the gang is to ask together with.
func (m *Machine) rivalOf(g *gangState) (rival *gangState, domain string) {
	p := g.room.provisioning
	var tried []string
	if p.turn != nil {
		domain, tried = p.turn.survey.Domain, p.turn.tried
	}
	for _, other := range m.provisioning {
		o := other.room.provisioning
		if !other.goesBefore(g) || !o.demand.Competes(p.demand) {
			continue
		}
		if o.turn != nil && o.demand.IsLike(p.demand) {
			if theirs := o.turn.survey.Domain; p.demand.Label == "" || theirs != "" && (domain == "" || domain == theirs) && !slices.Contains(tried, theirs) {
				domain = theirs
				continue
			}
		}
		if rival == nil || rival.rank.Before(other.rank) {
			rival = other
		}
	}
	return rival, domain
}

// goesBefore orders two gangs that need nodes. One that has its turn loses that only to a higher priority, since its nodes are paid for.
func (g *gangState) goesBefore(other *gangState) bool {
	asks, otherAsks := g.turn() != nil, other.turn() != nil
	switch {
	case g == other || !asks && !g.awaitsTurn():
		return false
	case compareUrgency(g.rank, other.rank) != 0:
		return compareUrgency(g.rank, other.rank) < 0
	case asks != otherAsks:
		return asks
	}
	return g.rank.Before(other.rank) || g.rank == other.rank && g.serial < other.serial
}

// compareUrgency is negative if the first may take the turn from the second. A gang that runs already is less urgent than its equals.
func compareUrgency(a, b gang.Rank) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(max(a.Standing, gang.Unplaced), max(b.Standing, gang.Unplaced)))
}

// awaitsTurn reports whether a gang would ask if no other went before it.
func (g *gangState) awaitsTurn() bool {
	return g.room.provisioning.behind != nil && g.planning.lastFailed != nil && g.planning.gates.wait.IsZero()
}

// followersOf returns the gangs that ask together with one, and get only the nodes that it leaves.
func (m *Machine) followersOf(g *gangState) []*gangState {
	return slices.DeleteFunc(slices.Clone(m.provisioning), func(other *gangState) bool {
		return other.turn() == nil || !g.goesBefore(other) || !g.room.provisioning.demand.IsLike(other.room.provisioning.demand)
	})
}

func (m *Machine) endTurn(g *gangState) {
	p := g.room.provisioning
	p.turn, p.behind = nil, nil
	m.replanBehind(g)
}

func (m *Machine) replanBehind(g *gangState) {
	for _, other := range m.provisioning {
		if other.room.provisioning.behind == g {
			m.with(other.id, m.replan)
		}
	}
}

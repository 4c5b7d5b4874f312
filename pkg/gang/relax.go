package gang

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// relaxTime returns when a gang's required topologies become preferences, or zero if they never do. A gang
// that has once waited that long does not wait again, since its members may lie in several domains.
func relaxTime(root *level, since time.Time) (time.Time, Wait) {
	wait, invalid := agree(root.authoritativeMembers(), KeyTopologyWait, func(m *Member) time.Duration { return m.Declaration.TopologyWait })
	switch {
	case wait == 0 || since.IsZero():
		return time.Time{}, invalid
	case slices.ContainsFunc(root.members, func(m *Member) bool { return m.State == Placed && m.Bound.Sub(m.Created) >= wait }):
		return since, invalid
	}
	return since.Add(wait), invalid
}

// Relaxed returns the tally with its required topologies as preferences. Segments keep theirs.
func (t Tally) Relaxed() Tally {
	if t.Goal != nil {
		t.Goal = t.Goal.relaxed()
	}
	surplus := make(map[types.UID][]Anchor, len(t.Surplus))
	for uid, anchors := range t.Surplus {
		surplus[uid] = slices.Clone(anchors)
		for i, a := range anchors {
			surplus[uid][i] = a.relaxed()
		}
	}
	t.Surplus = surplus
	return t
}

func (g *Goal) relaxed() *Goal {
	relaxed := *g
	relaxed.Anchor, relaxed.Parts = g.Anchor.relaxed(), nil
	for _, part := range g.Parts {
		relaxed.Parts = append(relaxed.Parts, part.relaxed())
	}
	return &relaxed
}

func (a Anchor) relaxed() Anchor {
	if a.CanRelax() {
		a.Topology = Topology{Preferred: a.Required}
	}
	return a
}

// CanRelax reports whether Tally.Relaxed changes the anchor.
func (a Anchor) CanRelax() bool { return a.Required != "" && !a.OfSegment }

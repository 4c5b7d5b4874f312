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
		surplus[uid] = nil
		for _, a := range anchors {
			surplus[uid] = append(surplus[uid], a.relaxed()...)
		}
	}
	t.Surplus = surplus
	return t
}

func (g *Goal) relaxed() *Goal {
	relaxed, anchors := *g, g.Anchor.relaxed()
	relaxed.Anchor, relaxed.Parts = anchors[len(anchors)-1], nil
	for _, part := range g.Parts {
		relaxed.Parts = append(relaxed.Parts, part.relaxed())
	}
	if len(anchors) == 1 {
		return &relaxed
	}
	return &Goal{Name: g.Name, Have: g.Have, NeedParts: 1, Parts: []*Goal{&relaxed}, Anchor: anchors[0]}
}

// relaxed returns two anchors, the wider first, if the topology has a preference already.
func (a Anchor) relaxed() []Anchor {
	if !a.CanRelax() {
		return []Anchor{a}
	}
	wider, narrower := a, a
	if wider.Topology, narrower.Required = (Topology{Preferred: a.Required}), ""; a.Preferred == "" {
		return []Anchor{wider}
	}
	return []Anchor{wider, narrower}
}

// CanRelax reports whether Tally.Relaxed changes the anchor.
func (a Anchor) CanRelax() bool { return a.Required != "" && !a.OfSegment }

package gang

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// maxChoices bounds the ways to choose among alike units. The search tries them all before it says that
// there is no room, and alike units nearly always fit alike.
const maxChoices = 64

// unitChoice is a number of units that a level needs for its minimum, and the alike ones that it may choose from.
type unitChoice struct {
	// neededBy is the group or one of its roles, and under the level in whose goal the units are placed.
	neededBy, under *level
	take            int
	units           []*unit
}

// accepts reports whether a unit would do as well as the others, and takes as many pods.
func (c *unitChoice) accepts(u *unit, group *level) bool {
	first := c.units[0]
	if u.states[Pending] != first.states[Pending] || u.placedUnder(c.neededBy, group) != c.under {
		return false
	}
	if c.neededBy == group {
		return len(u.members) == len(first.members)
	}
	return maps.Equal(u.shares, first.shares)
}

// acceptsInstead reports whether a segment would do as well as one that has begun, whose domain may lack the room for the rest.
func (c *unitChoice) acceptsInstead(u *unit, group *level) bool {
	first := c.units[0]
	confined := first.segment != nil && first.segment.Levels[0].Topology != "" && first.states[Placed] > 0
	return confined && u.placedUnder(c.neededBy, group) == c.under && maps.Equal(u.shares, first.shares)
}

// hasPlace reports whether one more unit keeps the ways to choose within maxChoices.
func (c *unitChoice) hasPlace() bool {
	ways := 1
	for extra := 1; extra <= len(c.units)+1-c.take && ways <= maxChoices; extra++ {
		ways = ways * (c.take + extra) / extra
	}
	return ways <= maxChoices
}

// placedUnder returns the level in whose goal the unit goes. What only the group's total needs may come from
// any role, unless that has a topology.
func (u *unit) placedUnder(neededBy, group *level) *level {
	if neededBy == group && u.home.Topology == (Topology{}) {
		return group
	}
	return u.home
}

func (u *unit) goal() *Goal {
	if u.segment != nil {
		return u.segment.goal(u.members, 0)
	}
	g := &Goal{Name: u.name(), Have: u.states[Placed], Need: u.states[Pending]}
	for _, m := range u.members {
		if m.State == Pending {
			g.Members = append(g.Members, m.UID)
		}
	}
	return g
}

// chooseUnits returns the units that a group needs for its minimum, and how many other members it and each
// role need beside them. It finishes the units that have begun, and begins one only where other members are too few.
func (l *level) chooseUnits() (choices []*unitChoice, lacking map[*level]int) {
	levels, taken := append(slices.Clip(l.parts), l), map[*unit]bool{}
	lacking = map[*level]int{}
	for _, in := range levels {
		lacking[in] = in.need
	}
	// fromRoles is how many members outside units the roles bring in any case.
	fromRoles := 0
	for _, in := range levels {
		certain, single := 0, in.pendingOutsideUnits()
		if in == l {
			certain = fromRoles
		}
		for _, u := range in.units {
			if taken[u] || !u.canStart() {
				continue
			}
			if lacking[in] <= certain || u.states[Placed] == 0 && lacking[in] <= single {
				break
			}
			taken[u] = true
			for shared, n := range u.shares {
				if in != l || shared == l {
					lacking[shared] -= n
				}
			}
			i := slices.IndexFunc(choices, func(c *unitChoice) bool { return c.neededBy == in && c.accepts(u, l) })
			if i < 0 {
				i, choices = len(choices), append(choices, &unitChoice{neededBy: in, under: u.placedUnder(in, l)})
			}
			choices[i].take, choices[i].units = choices[i].take+1, append(choices[i].units, u)
		}
		fromRoles += max(lacking[in], 0)
	}
	for _, c := range choices {
		for _, u := range c.neededBy.units {
			// A unit with more pods to place could otherwise be counted for other members that are lacking.
			standsIn := lacking[l] <= 0 && lacking[c.neededBy] <= 0 && c.acceptsInstead(u, l)
			if !taken[u] && u.canStart() && (c.accepts(u, l) || standsIn) && c.hasPlace() {
				taken[u], c.units = true, append(c.units, u)
			}
		}
	}
	return choices, lacking
}

func (l *level) pendingOutsideUnits() (n int) {
	for _, m := range l.members {
		if m.State == Pending && !l.waitsForUnit(m) {
			n++
		}
	}
	return n
}

// addUnits puts whole units into the goal of a group's minimum. It has a part for each role so far.
func (l *level) addUnits(group *Goal) {
	goals := map[*level]*Goal{l: group}
	for i, role := range l.parts {
		goals[role] = group.Parts[i]
	}
	choices, lacking := l.chooseUnits()
	for in, g := range goals {
		g.Need = max(lacking[in], 0)
	}
	for _, c := range choices {
		choice := &Goal{Name: c.neededBy.name(), NeedParts: c.take, OfUnits: true}
		for _, u := range c.units {
			choice.Parts = append(choice.Parts, u.goal())
		}
		g := goals[c.under]
		g.Parts, g.NeedParts, g.Need = append(g.Parts, choice), g.NeedParts+1, g.Need+choice.Least()
		if g != group {
			group.Need += choice.Least()
		}
	}
	if all := group.AllMembers(); group.Least() == len(all) && !group.Any(func(g *Goal) bool { return g.OfSegment }) {
		l.flatten(goals, all)
	}
}

// flatten takes the units out of a goal that needs every one of its members. They are whole anyway, and
// the search is faster for many members of a shape than for many parts.
func (l *level) flatten(goals map[*level]*Goal, all []types.UID) {
	needed := make(map[types.UID]bool, len(all))
	for _, uid := range all {
		needed[uid] = true
	}
	for in, g := range goals {
		g.Parts = slices.DeleteFunc(g.Parts, func(part *Goal) bool { return part.OfUnits })
		g.Members = in.ownPending(func(m *Member) bool { return needed[m.UID] })
		g.Need, g.NeedParts = len(g.Members), len(g.Parts)
	}
	goals[l].Need = len(all)
}

// furtherUnit returns the goal of one more unit, for a group that has its minimum, or nil if none can start.
func (l *level) furtherUnit() *Goal {
	var units []*Goal
	offered := map[*level]int{}
	for _, u := range l.units {
		if !u.canStart() || u.lacksOne() || offered[u.home] == maxChoices {
			continue
		}
		offered[u.home]++
		g := u.goal()
		switch {
		case u.home == l:
		case g.Topology == Topology{}:
			g.Anchor = u.home.anchor()
		case u.home.Topology != Topology{}:
			g = &Goal{Name: g.Name, Have: g.Have, NeedParts: 1, Parts: []*Goal{g}, Anchor: u.home.anchor()}
		}
		units = append(units, g)
	}
	if len(units) == 0 {
		return nil
	}
	return &Goal{Name: l.name(), Have: l.states[Placed], NeedParts: 1, Parts: units, Anchor: l.anchor()}
}

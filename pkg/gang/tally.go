package gang

import (
	"cmp"
	"iter"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Tally is a gang's members counted against its minimum.
type Tally struct {
	// Declaration is that of one member, with the minimum and topology that the members agree on.
	Declaration Declaration
	// Placed is the number of members that have a node.
	Placed   int
	Priority int32
	// Since is when the oldest pending member was created.
	Since time.Time
	// Wait, unless zero, says why no member can start.
	Wait Wait

	// Expects is set if any member that is pending or placed says that more pods will follow it.
	Expects bool

	// HasMinimum is set when enough members have a node.
	HasMinimum bool
	// Goal is what must start together next, and Need the fewest pods that it
	// takes. It is the gang's minimum, or after that one more of its groups or units.
	Goal *Goal
	Need int
	// Surplus holds the pending members that may start one by one.
	Surplus map[types.UID][]Anchor
	// Stranded is the wait of an incomplete part or unit. It applies to the pending members that are
	// neither in the goal nor surplus.
	Stranded Wait
	// Groups says for the gang's object and those of its parts whether each has its minimum.
	Groups []GroupState
	// Spare holds how many placed members the gang, each part and each unit can lose. Margins reads it.
	Spare map[string]int

	// ByRank has the pending and the placed members, in the order in which they should lie in the network.
	ByRank []RankedMember
	// RelaxAt, unless zero, is the time from which the gang is planned as Relaxed has it.
	RelaxAt time.Time
	// Segments has the name of the unit of each rank that is in a segment. Margins reads it.
	Segments map[MemberRank]string
}

// Margins yields how many members the gang, and each part that a member is in, have above their
// minimum. Those without their minimum are left out. The names are unique in the gang. A member of a unit
// has the margin of that unit in place of those of its group and role.
func (t Tally) Margins(d *Declaration) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		path := ""
		for depth := range len(d.Parts) + 1 {
			path += "/" + d.level(depth).key()
			if name := cmp.Or(t.Segments[d.MemberRank], d.Unit.Name); name != "" {
				unit := unitPath(path, name)
				if margin, has := t.Spare[unit]; has {
					yield(unit, margin)
					return
				}
			}
			if margin, met := t.Spare[path]; met && !yield(path, margin) {
				return
			}
		}
	}
}

// GroupState says whether the group of an object has its minimum.
type GroupState struct {
	Ref
	HasMinimum bool
}

// Anchor is a topology, and the nodes of the members that are placed under it.
type Anchor struct {
	Topology
	Nodes []string
	// Part tells the anchors of different levels of a gang apart.
	Part string
	// OfSegment is set if the topology is a segment's.
	OfSegment bool
}

func anchorOf(topology Topology, members []*Member) Anchor {
	a := Anchor{Topology: topology}
	for _, m := range members {
		if m.State == Placed && topology != (Topology{}) {
			a.Nodes = append(a.Nodes, m.Node)
		}
	}
	return a
}

// Count tallies a gang. Messages name the first member that they apply to, so
// callers keep the order of members stable.
func Count(members []Member) Tally { return countInto(&level{}, members) }

func countInto(root *level, members []Member) Tally {
	t := Tally{Priority: math.MinInt32}
	members = supersede(members)
	thisRun := succeededInThisRun(members)
	for i := range members {
		m := &members[i]
		if m.live() {
			t.Priority = max(t.Priority, m.Priority)
		}
		if m.State == Pending && (t.Since.IsZero() || m.Created.Before(t.Since)) {
			t.Since = m.Created
		}
		if d := &m.Declaration; m.State == Pending || m.State == Placed {
			t.Expects = t.Expects || d.Room != nil || len(d.Expected) > 0
		}
		root.add(m, m.live() || thisRun[m])
	}
	t.Placed = root.states[Placed]

	authoritative := root.authoritativeMembers()
	if len(authoritative) == 0 {
		t.Wait = Waitf(MembersMissing, "none of its pods can be scheduled")
		return t
	}
	t.Declaration = authoritative[0].Declaration
	if p := t.Declaration.Priority; p.Set {
		t.Priority = p.Value
	}
	for _, m := range authoritative {
		if problem := m.Declaration.Problem; !problem.IsZero() {
			t.Declaration, t.Wait = m.Declaration, problem
			return t
		}
	}
	root.atMost = t.Declaration.AtMost
	for _, role := range t.Declaration.Roles {
		part := root.part(role)
		part.Unfinished, part.HasFinished = role.Unfinished, role.HasFinished // The members that made the part may have an older count.
	}
	if t.Wait = root.count(thisRun); !t.Wait.IsZero() {
		return t
	}
	if t.RelaxAt, t.Wait = relaxTime(root, t.Since); !t.Wait.IsZero() {
		return t
	}
	t.ByRank, t.Segments = root.appendByRank(nil), root.nameSegments(nil)
	t.Declaration.Min, t.Declaration.Topology = root.Min, root.Topology
	t.HasMinimum, t.Need, t.Wait = root.met(), max(root.need-root.idle, min(root.need, 1)), root.missing
	t.Groups = root.groupStates([]GroupState{{t.Declaration.Gang.Ref, root.met()}})
	t.Spare = map[string]int{}
	root.recordMargins(t.Spare, "")
	if !t.Wait.IsZero() {
		return t
	}
	if t.Goal = root.goal(); t.Goal != nil {
		t.Need = t.Goal.Least()
	}
	t.Surplus = map[types.UID][]Anchor{}
	root.surplus(t.Surplus, nil)
	t.Stranded = cmp.Or(root.firstMissing(), root.firstIncompleteUnit())
	return t
}

// Completes reports whether the given pending members may start together, without any other.
func (t Tally) Completes(members []types.UID) bool {
	chosen := map[types.UID]bool{}
	for _, uid := range members {
		if _, surplus := t.Surplus[uid]; !surplus {
			chosen[uid] = true
		}
	}
	if len(chosen) == 0 || t.Goal == nil {
		return len(chosen) == 0 && t.HasMinimum
	}
	met, used := t.Goal.metBy(chosen)
	return met && used == len(chosen)
}

package gang

import (
	"cmp"
	"slices"
	"time"
)

const unitKind = "unit"

// unit is the members of one Unit while they are being counted. It may reach across the roles of a
// group. Until it is whole, its placed members count towards no minimum, and its pending ones start
// only together.
type unit struct {
	level
	// shares has the placed and pending members by each level that they are in: the group, and roles of it.
	shares map[*level]int
	// home is the innermost level that has them all.
	home *level
	// created is when the newest of them was.
	created time.Time
	// segment is nil for a unit that an owner declares.
	segment *segment
}

// findUnits sorts the members of a group into their units, and gives these to the group and its roles.
// Units that have begun come first, since their room is wasted until they are whole, and then the oldest,
// or of segments the first. A segment that may have lost finished ranks is whole with the members that it has.
func (l *level) findUnits(thisRun map[*Member]bool, hasLostRanks func(*segment) bool) Wait {
	l.findSeries()
	segmentOf, invalid := l.findSegments()
	if !invalid.IsZero() {
		return invalid
	}
	var units []*unit
	var byName map[string]*unit
	for _, m := range l.members {
		declared, kind, s := m.Declaration.Unit, unitKind, segmentOf[m]
		if s != nil {
			declared, kind = Unit{Name: s.unitName, Size: s.size}, segmentKind
		} else if declared.Name == "" || declared.Size < 2 {
			continue
		}
		if byName == nil {
			byName, l.unitOf = map[string]*unit{}, map[*Member]*unit{}
		}
		u := byName[declared.Name]
		if u == nil {
			u = &unit{level: level{Part: Part{Kind: kind, Name: declared.Name}, depth: l.depth + 1}, shares: map[*level]int{}, segment: s}
			byName[declared.Name], units = u, append(units, u)
		}
		u.join(m, l, declared.Size, thisRun[m] && s == nil) // A segment's size leaves out its finished ranks.
	}
	units = slices.DeleteFunc(units, func(u *unit) bool { return len(u.members) == 0 })
	slices.SortFunc(units, func(a, b *unit) int {
		return cmp.Or(cmp.Compare(b.states[Placed], a.states[Placed]), a.created.Compare(b.created), cmp.Compare(a.index(), b.index()), cmp.Compare(a.Name, b.Name))
	})
	for _, u := range units {
		if u.segment != nil && hasLostRanks(u.segment) {
			u.Min = min(u.Min, Minimum(len(u.members)))
		}
		u.settle()
		for in := range u.shares {
			in.units, in.unitOf = append(in.units, u), l.unitOf
		}
	}
	return Wait{}
}

func (u *unit) index() int {
	if u.segment == nil {
		return 0
	}
	return u.segment.index
}

// segmentSize returns that of the level's first segment that lacks pods, or zero.
func (l *level) segmentSize() int {
	for _, u := range l.units {
		if u.segment != nil && !u.missing.IsZero() {
			return u.segment.Levels[0].Size
		}
	}
	return 0
}

// nameSegments fills in Tally.Segments.
func (l *level) nameSegments(names map[MemberRank]string) map[MemberRank]string {
	for m, u := range l.unitOf {
		if u.segment == nil || l.Kind == RoleKind {
			continue
		}
		if names == nil {
			names = map[MemberRank]string{}
		}
		names[m.Declaration.MemberRank] = u.Name
	}
	for _, part := range l.parts {
		names = part.nameSegments(names)
	}
	return names
}

// settleHomes is for when a group's roles have their topologies. A unit that reaches across roles joins the one
// that requires a topology, since the search can put it into only one.
func (l *level) settleHomes() Wait {
	for _, u := range l.units {
		if u.home != l {
			continue
		}
		for _, role := range l.parts {
			switch {
			case u.shares[role] == 0 || role.Topology.Required == "":
			case u.home == l:
				u.home = role
			case slices.Contains(u.home.peers, role):
			default:
				return Waitf(InvalidValue, "%s has pods of %s and of %s, which each require a topology; give %s to the whole gang instead",
					u.name(), u.home.name(), role.name(), KeyRequiredTopology)
			}
		}
	}
	return Wait{}
}

// join adds a member of a group.
func (u *unit) join(m *Member, group *level, size int, finished bool) {
	u.states[m.State]++
	if finished {
		u.required--
	}
	if m.State != Placed && m.State != Pending {
		return
	}
	u.members, group.unitOf[m] = append(u.members, m), u
	u.Min = max(u.Min, Minimum(size))
	if u.segment == nil && m.Created.After(u.created) {
		u.created = m.Created
	}
	in := group
	if u.shares[group]++; !group.owns(m) {
		in = group.part(m.Declaration.Parts[group.depth])
		u.shares[in]++
	}
	if u.home != nil && u.home != in {
		in = group
	}
	u.home = in
}

// settle works out what the unit lacks, once all its members have joined.
func (u *unit) settle() {
	u.require(u.required + int(u.Min))
	if u.states[Pending] < u.need {
		u.missing = u.tooFewMembers(u.required, Replicas{})
	}
}

// canStart reports whether the unit is not whole, and has all the pods that would make it so.
func (u *unit) canStart() bool { return !u.met() && u.missing.IsZero() }

// lacksOne reports whether all of the unit runs but for one pod, which may then start by itself.
func (u *unit) lacksOne() bool { return u.canStart() && u.states[Pending] == 1 }

// waitsForUnit reports whether a member is in a unit that is not whole.
func (l *level) waitsForUnit(m *Member) bool { return l.unitOf[m] != nil && !l.unitOf[m].met() }

// unitCounts returns how many of the level's placed members are in units that are not whole, and how many
// of its placed and pending members are in units that lack pods.
func (l *level) unitCounts() (idle, unusable int) {
	for _, m := range l.members {
		if !l.waitsForUnit(m) {
			continue
		}
		if m.State == Placed {
			idle++
		}
		if !l.unitOf[m].missing.IsZero() {
			unusable++
		}
	}
	return idle, unusable
}

// firstIncompleteUnit returns the wait of a unit that lacks pods, in the level or below. One with pending
// members comes first.
func (l *level) firstIncompleteUnit() Wait {
	var wait Wait
	for _, u := range l.units {
		if u.states[Pending] > 0 && !u.missing.IsZero() {
			return u.missing
		}
		wait = cmp.Or(wait, u.missing)
	}
	for _, part := range l.parts {
		wait = cmp.Or(wait, part.firstIncompleteUnit())
	}
	return wait
}

func unitPath(group, name string) string {
	return group + "/" + Part{Kind: unitKind, Name: name}.key()
}

// recordUnitMargins gives each unit of a group a margin of its own, since the loss of one member is the loss
// of all. The newest units that the group can do without may lose every member, and the others none. What is
// given to them comes off the margins of the group and its roles.
func (l *level) recordUnitMargins(margins map[string]int) {
	for _, u := range slices.Backward(l.units) {
		placed := map[string]int{}
		for _, m := range u.members {
			if m.State != Placed || !u.met() {
				continue
			}
			if placed[l.path]++; !l.owns(m) {
				placed[l.part(m.Declaration.Parts[l.depth]).path]++
			}
		}
		spare := true
		for path, n := range placed {
			spare = spare && n <= margins[path]
		}
		if margins[unitPath(l.path, u.Name)] = 0; !spare {
			continue
		}
		margins[unitPath(l.path, u.Name)] = u.states[Placed]
		for path, n := range placed {
			margins[path] -= n
		}
	}
}

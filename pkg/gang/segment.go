package gang

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

const segmentKind = "segment"

// MaxSegmentLevels is how deep segments may be nested.
const MaxSegmentLevels = 3

// Segments divide a series of ranks into runs, each of which is a unit. The zero value is no segments.
type Segments struct {
	// Levels has the longest runs first, and then any that divide those. Unused levels are zero.
	Levels [MaxSegmentLevels]SegmentLevel
	// WithoutLeader is set if the runs begin after the leader.
	WithoutLeader bool
	// OrByAge is set if members without a rank are numbered by their age for the gang's start. Later ones are in no segment.
	OrByAge bool
}

// SegmentLevel says that each run of Size ranks lies in one domain of a node label, unless that is empty.
type SegmentLevel struct {
	Size     int
	Topology string
}

func (s Segments) String() string {
	text := ""
	for i, level := range s.Levels {
		if level.Size == 0 {
			break
		}
		if i > 0 {
			text += ", then "
		}
		if text += strconv.Itoa(level.Size); level.Topology != "" {
			text += " in " + level.Topology
		}
	}
	return text
}

// segment is the ranks of a unit that segments have made.
type segment struct {
	Segments
	*series
	// index counts the segments of the series, and unitName is unique in the group.
	index    int
	unitName string
	// size is how many of its ranks are still to run in this gang.
	size int
}

// position is a member's rank, counted from the first that is in any segment.
func (s *segment) position(m *Member) int {
	if s.WithoutLeader {
		return s.rankOf(m) - s.leaders
	}
	return s.rankOf(m)
}

// isLast reports whether no member has a later rank than the segment's.
func (s *segment) isLast() bool {
	return s.position(s.members[len(s.members)-1])/s.Levels[0].Size == s.index
}

// findSegments returns the segment of each member that is in one, or a wait if they cannot be formed.
func (l *level) findSegments() (map[*Member]*segment, Wait) {
	segmentOf := map[*Member]*segment{}
	for _, s := range l.series {
		if invalid := s.divide(segmentOf); !invalid.IsZero() {
			return nil, invalid
		}
	}
	unranked := slices.IndexFunc(l.members, func(m *Member) bool {
		d := &m.Declaration
		return m.State == Pending && d.Segments != Segments{} && !d.Segments.OrByAge && !d.MemberRank.Known && !d.MemberRank.Unsegmented
	})
	if unranked >= 0 && len(segmentOf) == 0 {
		return nil, Waitf(InvalidValue, "segments are runs of ranks, but pod %s has no rank; give a Job completionMode: Indexed, or each pod %s", l.members[unranked].Name, KeyRank)
	}
	return segmentOf, Wait{}
}

func (s *series) divide(segmentOf map[*Member]*segment) Wait {
	// As with a gang's minimum, pending members may correct the value of those that run.
	state := Placed
	if slices.ContainsFunc(s.members, func(m *Member) bool { return m.State == Pending && m.Declaration.Segments != Segments{} }) {
		state = Pending
	}
	declaring := slices.DeleteFunc(slices.Clone(s.members), func(m *Member) bool { return m.State != state })
	segments, invalid := agree(declaring, KeySegmentSize, func(m *Member) Segments { return m.Declaration.Segments })
	size := segments.Levels[0].Size
	if !invalid.IsZero() || size < 2 {
		return invalid
	}

	var current *segment
	live, succeeded := map[int]*Member{}, map[int]*segment{}
	for _, m := range s.members {
		r := m.Declaration.MemberRank
		if r.Unsegmented || r.Leader && segments.WithoutLeader {
			continue
		}
		next := segment{Segments: segments, series: s}
		position := next.position(m)
		if next.index = position / size; current == nil || current.index != next.index {
			next.unitName, next.size = strconv.Itoa(next.index), size-next.ranksElsewhere(r)
			if s.name != "" {
				next.unitName += " of " + s.name
			}
			current = &next
		}
		switch segmentOf[m] = current; {
		case m.State == Succeeded:
			succeeded[position] = current
		case m.State != Pending && m.State != Placed:
		case live[position] != nil:
			return Waitf(InvalidValue, "pods %s and %s both have rank %d; in a gang with segments, each pod needs a rank of its own", live[position].Name, m.Name, s.rankOf(m))
		default:
			live[position] = m
		}
	}
	for position, done := range succeeded {
		if live[position] == nil {
			done.size--
		}
	}
	return Wait{}
}

// ranksElsewhere returns how many of the segment's ranks belong to another gang, by the rank of one of its members.
func (s *segment) ranksElsewhere(r MemberRank) int {
	size := s.Levels[0].Size
	switch first := s.index * size; {
	case !r.FirstIsElsewhere:
		return 0
	case s.leaders == 0:
		return (first+size+s.jobSize-1)/s.jobSize - (first+s.jobSize-1)/s.jobSize
	case first == 0 && !s.WithoutLeader:
		return 1
	}
	return 0
}

// goal returns the goal of some members of a segment, with a part for each shorter run among them.
func (s *segment) goal(members []*Member, level int) *Goal {
	g := &Goal{Name: fmt.Sprintf("%s %s", segmentKind, s.unitName), Anchor: s.anchor(members, level)}
	var runs [][]*Member
	for _, m := range members {
		if m.State == Placed {
			g.Have++
		} else {
			g.Need, g.Members = g.Need+1, append(g.Members, m.UID)
		}
	}
	if level+1 < len(s.Levels) && s.Levels[level+1].Size > 0 {
		g.Members, runs = nil, s.runs(members, level+1)
	}
	for _, run := range runs {
		if part := s.goal(run, level+1); part.Need > 0 {
			g.Parts, g.NeedParts = append(g.Parts, part), g.NeedParts+1
		}
	}
	return g
}

// runs divides members by the runs of a level.
func (s *segment) runs(members []*Member, level int) (runs [][]*Member) {
	size := s.Levels[level].Size
	for _, m := range slices.SortedFunc(slices.Values(members), func(a, b *Member) int { return cmp.Compare(s.position(a), s.position(b)) }) {
		if len(runs) == 0 || s.position(runs[len(runs)-1][0])/size != s.position(m)/size {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], m)
	}
	return runs
}

func (s *segment) anchor(members []*Member, level int) Anchor {
	a := anchorOf(Topology{Required: s.Levels[level].Topology}, members)
	a.OfSegment = a.Required != ""
	return a
}

// anchorsOf returns the topologies that one member must follow, given all those of its segment.
func (s *segment) anchorsOf(m *Member, members []*Member) (anchors []Anchor) {
	for level, l := range s.Levels {
		if l.Topology != "" {
			run := slices.DeleteFunc(slices.Clone(members), func(other *Member) bool { return s.position(other)/l.Size != s.position(m)/l.Size })
			anchors = append(anchors, s.anchor(run, level))
		}
	}
	return anchors
}

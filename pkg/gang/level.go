package gang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// level is a gang, or a part of it, while it is being counted.
type level struct {
	Part
	depth, atMost int
	// members includes those of the parts.
	members []*Member
	states  [Terminating + 1]int
	parts   []*level
	byKey   map[string]*level
	// peers are the other roles with the same SharedDomain.
	peers []*level
	// series are set for a group, and not for its roles.
	series []*series
	// units are those with members in the level, and unitOf has the unit of each such member.
	units  []*unit
	unitOf map[*Member]*unit
	// path is the level's name in Tally.Spare.
	path string

	// need and needParts are how many more members and parts must be placed. missing, unless zero, says
	// why the pending members are too few for that.
	need, needParts int
	missing         Wait
	// required is how many members must have a node. The idle ones have one, but in a unit that is not whole.
	required, idle int
}

// add puts a member into the level, and into its parts below. A member that does not count creates no
// part, since that part may belong to an earlier run.
func (l *level) add(m *Member, counts bool) {
	l.members = append(l.members, m)
	l.states[m.State]++
	if l.owns(m) || !counts {
		return
	}
	l.part(m.Declaration.Parts[l.depth]).add(m, counts)
}

func (l *level) part(declared Part) *level {
	key := declared.key()
	if l.byKey[key] == nil {
		if l.byKey == nil {
			l.byKey = map[string]*level{}
		}
		l.byKey[key] = &level{Part: declared, depth: l.depth + 1}
		l.parts = append(l.parts, l.byKey[key])
	}
	return l.byKey[key]
}

// owns reports whether a member is directly in the level, and in none of its parts.
func (l *level) owns(m *Member) bool { return len(m.Declaration.Parts) == l.depth }

func (l *level) met() bool { return l.need == 0 && l.needParts == 0 }

func (l *level) name() string {
	switch {
	case l.depth == 0:
		return ""
	case l.Kind == segmentKind:
		return segmentKind + " " + l.Name
	}
	return fmt.Sprintf("%s %q", l.Kind, l.Name)
}

// authoritativeMembers returns the members whose declarations apply. While any is pending only the
// pending ones do, so that a user can correct a value without editing running pods.
func (l *level) authoritativeMembers() []*Member {
	state := Placed
	if l.states[Pending] > 0 {
		state = Pending
	} else if l.states[Placed] == 0 && l.depth > 0 {
		return l.members
	}
	return slices.DeleteFunc(slices.Clone(l.members), func(m *Member) bool { return m.State != state })
}

// count works out what the level lacks. It returns a wait if its terms are invalid.
func (l *level) count(thisRun map[*Member]bool) Wait {
	if invalid := l.agreeOnTerms(); !invalid.IsZero() {
		return invalid
	}
	owners := sumReplicas(l.members)
	minimum := int(l.Min)
	if l.Min == All {
		minimum = owners.Full
	}
	if invalid := l.checkLimits(minimum); !invalid.IsZero() {
		return invalid
	}
	required := minimum
	for _, m := range l.members {
		if thisRun[m] {
			required--
		}
	}
	if owners.Full >= minimum {
		// The owners are large enough for the minimum, so if they now keep fewer pods, the rest of the work is done.
		required = min(required, owners.Now)
	}
	if l.atMost > 0 {
		required = min(required, l.atMost)
	}
	if l.HasFinished {
		required = min(required, l.Unfinished)
	}
	if l.MinParts == 0 && l.Kind != RoleKind {
		// Once work is done, the pods that a segment lacks may have succeeded, and been collected since.
		// Those of the last one may instead be still to come, since an owner makes the lowest ranks first.
		finishing := required < minimum && l.states[Placed]+l.states[Pending] >= max(required, owners.Now)
		allExist := owners.Now < owners.Full || l.HasFinished && l.Unfinished <= l.states[Placed]+l.states[Pending]
		hasLostRanks := func(s *segment) bool { return finishing && (allExist || !s.isLast()) }
		if invalid := l.findUnits(thisRun, hasLostRanks); !invalid.IsZero() {
			return invalid
		}
	}
	var unusable int
	l.idle, unusable = l.unitCounts()
	l.require(required)
	switch have := l.states[Placed] + l.states[Pending]; {
	case have < l.required:
		l.missing = l.tooFewMembers(l.required, owners)
	case have-unusable < l.required:
		l.missing = l.firstIncompleteUnit()
		if size := l.segmentSize(); size > 0 {
			l.missing = l.missing.Noting(fmt.Sprintf("only whole segments start, so its ranks must come in multiples of %d", size))
		}
	}
	if invalid := l.countParts(thisRun); !invalid.IsZero() {
		return invalid
	}
	l.findPeers()
	return l.settleHomes()
}

// require sets how many members must have a node, and so how many more are needed.
func (l *level) require(required int) {
	// Superseded members will be replaced one by one, so the others need not wait for them.
	if have := l.states[Placed] + l.states[Pending]; have+l.states[Superseded] >= required {
		required = min(required, have)
	}
	l.required, l.need = required, max(required-l.states[Placed]+l.idle, 0)
}

func (l *level) countParts(thisRun map[*Member]bool) Wait {
	wanted := l.MinParts
	if wanted == 0 {
		wanted = len(l.parts)
	}
	met, complete := 0, 0
	for _, part := range l.parts {
		if invalid := part.count(thisRun); !invalid.IsZero() {
			return invalid
		}
		if part.met() {
			met++
		}
		if part.missing.IsZero() {
			complete++
		}
	}
	l.needParts = max(wanted-met, 0)
	switch {
	case complete >= wanted || !l.missing.IsZero():
	case l.MinParts == 0:
		l.missing = l.firstMissing()
	default:
		detail := l.firstMissing()
		l.missing = Waitf(MembersMissing, "only %d of %d groups%s are complete", complete, wanted, l.ofName())
		if !detail.IsZero() {
			l.missing.Cause += ": " + detail.Cause
		}
	}
	return Wait{}
}

func (l *level) ofName() string {
	if l.depth == 0 {
		return ""
	}
	return " of " + l.name()
}

func (l *level) tooFewMembers(required int, owners Replicas) Wait {
	var notes []string
	note := func(state State, what string) {
		if n := l.states[state]; n > 0 {
			notes = append(notes, fmt.Sprintf("%d %s", n, what))
		}
	}
	note(Gated, "with a scheduling gate")
	note(Foreign, "with another schedulerName")
	note(Superseded, "of an earlier revision")
	note(Terminating, "terminating")
	note(Succeeded, "finished")

	cause := fmt.Sprintf("only %d of %d pods%s exist", l.states[Placed]+l.states[Pending], required, l.ofName())
	if len(notes) > 0 {
		cause += ", besides " + strings.Join(notes, " and ")
	}
	if owners.Staged != "" {
		cause += "; " + owners.Staged
	} else if owners.Full > 0 && owners.Full < required {
		cause += fmt.Sprintf("; their owners run at most %d at once", owners.Full)
	}
	return Wait{Reason: MembersMissing, Cause: cause}
}

// firstMissing returns the wait of the first incomplete part.
func (l *level) firstMissing() Wait {
	for _, part := range l.parts {
		if !part.missing.IsZero() {
			return part.missing
		}
		if deeper := part.firstMissing(); !deeper.IsZero() {
			return deeper
		}
	}
	return Wait{}
}

// goal returns what a complete level has to place: what it lacks, or else one
// more group or unit. It returns nil if there is neither.
func (l *level) goal() *Goal {
	switch {
	case l.MinParts > 0:
		return l.compositeGoal()
	case l.met():
		return l.furtherUnit()
	}
	g := l.ownGoal()
	// Even a role that has its own minimum may have members that the gang's minimum needs.
	for _, part := range l.parts {
		g.Parts = append(g.Parts, part.ownGoal())
	}
	if g.NeedParts = len(g.Parts); len(l.units) > 0 {
		l.addUnits(g)
	}
	l.joinPeers(g)
	return g
}

func (l *level) compositeGoal() *Goal {
	g := l.ownGoal()
	for _, part := range l.parts {
		if part.missing.IsZero() && (l.met() || !part.met()) {
			if goal := part.goal(); goal != nil {
				g.Parts = append(g.Parts, goal)
			}
		}
	}
	if l.met() && len(g.Parts) == 0 {
		return nil
	}
	g.NeedParts = max(l.needParts, 1)
	return g
}

// ownGoal leaves out the parts and the units.
func (l *level) ownGoal() *Goal {
	members := l.ownPending(func(m *Member) bool { return !l.waitsForUnit(m) })
	return &Goal{Name: l.name(), Members: members, Have: l.states[Placed], Need: l.need, Anchor: l.anchor()}
}

func (l *level) ownPending(include func(*Member) bool) []types.UID {
	var pending []types.UID
	for _, m := range l.members {
		if m.State == Pending && l.owns(m) && include(m) {
			pending = append(pending, m.UID)
		}
	}
	return pending
}

func (l *level) anchor() Anchor {
	a := anchorOf(l.Topology, l.members)
	if l.Topology != (Topology{}) {
		a.Part = cmp.Or(l.SharedDomain, l.path)
	}
	for _, peer := range l.peers {
		a.Nodes = append(a.Nodes, anchorOf(l.Topology, peer.members).Nodes...)
	}
	return a
}

// surplus adds the pending members that no level needs and that can start alone, each with the topologies that it must follow.
func (l *level) surplus(members map[types.UID][]Anchor, anchors []Anchor) {
	if !l.met() {
		return
	}
	if l.Topology != (Topology{}) {
		anchors = append(slices.Clip(anchors), l.anchor())
	}
	for _, m := range l.members {
		switch u := l.unitOf[m]; {
		case m.State != Pending || !l.owns(m) || l.waitsForUnit(m) && !u.lacksOne():
		case u != nil && u.segment != nil:
			members[m.UID] = slices.Concat(anchors, u.segment.anchorsOf(m, u.members))
		default:
			members[m.UID] = anchors
		}
	}
	for _, part := range l.parts {
		part.surplus(members, anchors)
	}
}

// groupStates appends the parts that have an object.
func (l *level) groupStates(states []GroupState) []GroupState {
	for _, part := range l.parts {
		if part.Basis.UID != "" {
			states = append(states, GroupState{part.Basis.Ref, part.met()})
		}
		states = part.groupStates(states)
	}
	return states
}

// recordMargins fills in Tally.Spare.
func (l *level) recordMargins(margins map[string]int, above string) {
	if !l.met() {
		return
	}
	l.path = above + "/" + l.key()
	margins[l.path] = l.states[Placed] - l.idle - l.required
	for _, part := range l.parts {
		part.recordMargins(margins, l.path)
	}
	if l.Kind != RoleKind {
		l.recordUnitMargins(margins)
	}
}

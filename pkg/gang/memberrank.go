package gang

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// MemberRank is what a pod's labels say of its rank: its number among the processes of a distributed job.
// Consecutive ranks exchange the most data. The number itself may depend on the other members.
type MemberRank struct {
	// Known is set if the pod has a rank.
	Known bool
	// Series names the pods that are numbered together. A gang of several Jobs has a series for each.
	Series string
	// Index counts from 0, after the leader if the series has one. Where several Jobs make up a series, it
	// counts within the one that Job numbers. JobSize is zero if the size of those is not known.
	Index, Job, JobSize int
	// Leader is set for a master or a leader, which has rank 0. HasLeader is set where the owner is known to have one.
	Leader, HasLeader bool
	// FirstIsElsewhere is set if the leader, or else the first pod of each Job, has started earlier in another gang.
	FirstIsElsewhere bool
	// Unsegmented is set for a pod that is in no segment, although it may inherit the keys, such as a launcher.
	Unsegmented bool
}

// series is the members of a group that are numbered together.
type series struct {
	name string
	// members are in the order of their ranks.
	members []*Member
	// leaders is 1 if rank 0 is a leader's, and else 0.
	leaders, jobSize int
}

func (s *series) rankOf(m *Member) int {
	r := m.Declaration.MemberRank
	if r.Leader {
		return 0
	}
	return s.leaders + r.Job*s.jobSize + r.Index
}

// findSeries numbers the members of a group.
func (l *level) findSeries() {
	if l.states[Placed] == 0 {
		l.numberByAge()
	}
	byName := map[string]*series{}
	for _, m := range l.members {
		r := m.Declaration.MemberRank
		if !r.Known {
			continue
		}
		s := byName[r.Series]
		if s == nil {
			s = &series{name: r.Series}
			byName[r.Series], l.series = s, append(l.series, s)
		}
		if s.members, s.jobSize = append(s.members, m), max(s.jobSize, cmp.Or(r.JobSize, r.Index+1)); r.Leader || r.HasLeader {
			s.leaders = 1
		}
	}
	// Shorter names come first, so that job-2 comes before job-10.
	slices.SortFunc(l.series, func(a, b *series) int {
		return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
	})
	for _, s := range l.series {
		slices.SortStableFunc(s.members, func(a, b *Member) int { return cmp.Compare(s.rankOf(a), s.rankOf(b)) })
	}
}

// numberByAge gives a rank to the pending members whose segments ask for that. Each role is a series.
func (l *level) numberByAge() {
	var unranked []*Member
	for _, m := range l.members {
		if d := &m.Declaration; d.Segments.OrByAge && m.State == Pending && d.MemberRank == (MemberRank{}) {
			unranked = append(unranked, m)
		}
	}
	slices.SortStableFunc(unranked, func(a, b *Member) int { return a.Created.Compare(b.Created) })
	counts := map[string]int{}
	for _, m := range unranked {
		var role string
		if !l.owns(m) {
			role = m.Declaration.Parts[l.depth].Name
		}
		m.Declaration.MemberRank = MemberRank{Known: true, Series: role, Index: counts[role]}
		counts[role]++
	}
}

// RankedMember is a member that is pending, or placed on Node.
type RankedMember struct {
	UID  types.UID
	Node string
	// Follows is set if it has a rank in the same series as the member before it.
	Follows bool
}

// appendByRank appends the members of each group in the order of their ranks, and then those without one.
func (l *level) appendByRank(ranked []RankedMember) []RankedMember {
	counts := func(m *Member) bool { return m.State == Pending || m.State == Placed }
	for _, s := range l.series {
		first := len(ranked)
		for _, m := range s.members {
			if counts(m) {
				ranked = append(ranked, RankedMember{UID: m.UID, Node: m.Node, Follows: len(ranked) > first})
			}
		}
	}
	for _, m := range l.members {
		if counts(m) && l.owns(m) && !m.Declaration.MemberRank.Known {
			ranked = append(ranked, RankedMember{UID: m.UID, Node: m.Node})
		}
	}
	for _, part := range l.parts {
		ranked = part.appendByRank(ranked)
	}
	return ranked
}

package leaderworkerset

import (
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

var _ sources.Ranker = source{}

// Rank numbers the pods of each group, in which the leader has the worker index 0.
func (source) Rank(q *sources.Query) (gang.MemberRank, bool) {
	index, known := sources.Index(q.Pod.Labels[workerIndexKey])
	if !known {
		return gang.MemberRank{}, false
	}
	r := gang.MemberRank{Known: true, Index: max(index-1, 0), Leader: index == 0, HasLeader: true}
	if group := q.Pod.Labels[groupIndexKey]; group != "" {
		r.Series = "group " + group
	}
	if _, lws := sources.OwnerOf[*set](q); lws != nil && lws.leaderIsFirst() {
		r.FirstIsElsewhere, r.Unsegmented = !r.Leader, r.Leader
	}
	return r, true
}

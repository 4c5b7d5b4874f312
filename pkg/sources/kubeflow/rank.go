package kubeflow

import (
	"cmp"
	"slices"
	"strings"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const replicaIndexLabel = labelPrefix + "replica-index"

// leaderRoles have the rank 0, before the workers.
var leaderRoles = []string{"master", "chief"}

var _ sources.Ranker = source(nil)

// Rank returns the framework's global rank. Parameter servers and evaluators are numbered by themselves.
func (source) Rank(q *sources.Query) (gang.MemberRank, bool) {
	role := strings.ToLower(cmp.Or(q.Pod.Labels[replicaTypeLabel], q.Pod.Labels[mpiJob.roleLabel]))
	index, indexed := sources.Index(q.Pod.Labels[replicaIndexLabel])
	_, j := sources.OwnerOf[*job](q)
	launcherWorks := j != nil && j.Spec.RunLauncherAsWorker
	switch {
	case role == launcher && (!launcherWorks || j.launcherComesLater()):
		return gang.MemberRank{Unsegmented: true}, true
	case role == launcher:
		return gang.MemberRank{Known: true, Leader: true}, true
	case !indexed:
		return gang.MemberRank{}, false
	case launcherWorks: // The operator then counts the workers' label from 1.
		return gang.MemberRank{Known: true, Index: max(index-1, 0), HasLeader: true, FirstIsElsewhere: j.launcherComesLater()}, true
	case slices.Contains(leaderRoles, role) && index == 0:
		return gang.MemberRank{Known: true, Leader: true}, true
	case role == worker || role == "":
		return gang.MemberRank{Known: true, Index: index, HasLeader: j != nil && j.hasLeader()}, true
	}
	return gang.MemberRank{Known: true, Series: role, Index: index, Unsegmented: true}, true
}

func (j *job) hasLeader() bool {
	return slices.ContainsFunc(j.replicaTypes(), func(replicaType string) bool {
		return slices.Contains(leaderRoles, strings.ToLower(replicaType)) && j.size(replicaType) > 0
	})
}

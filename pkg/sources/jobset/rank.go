package jobset

import (
	"slices"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

var _ sources.Ranker = source{}

// Rank numbers the pods of each replicated job, one Job after the other.
func (source) Rank(q *sources.Query) (gang.MemberRank, bool) {
	job, inJobSet := sources.Index(q.Pod.Labels[jobIndexKey])
	if !inJobSet {
		return gang.MemberRank{}, false
	}
	r := gang.MemberRank{Series: q.Pod.Labels[replicatedJobKey], Job: job}
	r.Index, r.Known = q.CompletionIndex()
	_, set := sources.OwnerOf[*jobSet](q)
	if set == nil {
		return r, true
	}
	if i := slices.IndexFunc(set.Spec.ReplicatedJobs, func(j replicatedJob) bool { return j.Name == r.Series }); i >= 0 {
		replicated := &set.Spec.ReplicatedJobs[i]
		size, split := replicated.size(), set.leadersFirst(replicated)
		if completions := replicated.Template.Spec.Completions; completions != nil {
			size = max(size, *completions)
		}
		r.JobSize, r.FirstIsElsewhere = max(int(size), 0), split && r.Index > 0
		r.Unsegmented = sources.Pods(replicated.replicas(), size) == 1 || split && r.Index == 0
	}
	return r, true
}

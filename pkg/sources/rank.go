package sources

import (
	"cmp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"muster.dev/muster/pkg/gang"
)

// addRank takes the user's rank, or else the operator's, or else that of the Job or the StatefulSet through which an operator may make its pods.
func (c *Chain) addRank(q *Query, d *gang.Declaration) error {
	if rank, given, err := q.number(gang.KeyRank, 0); given || err != nil {
		d.MemberRank = gang.MemberRank{Known: given, Index: rank}
		return err
	}
	for _, source := range c.sources {
		if ranker, ok := source.(Ranker); ok {
			if d.MemberRank, ok = ranker.Rank(q); ok {
				return nil
			}
		}
	}
	index, known := q.CompletionIndex()
	if !known {
		index, known = Index(q.Pod.Labels[appsv1.PodIndexLabel])
		if _, set := OwnerOf[*appsv1.StatefulSet](q); set != nil && set.Spec.Ordinals != nil {
			index = max(index-int(set.Spec.Ordinals.Start), 0)
		}
	}
	if d.MemberRank = (gang.MemberRank{}); known {
		d.MemberRank = gang.MemberRank{Known: true, Series: cmp.Or(q.Controller.Name, q.Pod.Labels[batchv1.JobNameLabel]), Index: index}
	}
	return nil
}

// CompletionIndex returns that of the pod of an Indexed Job.
func (q *Query) CompletionIndex() (int, bool) {
	const key = batchv1.JobCompletionIndexAnnotation
	return Index(cmp.Or(q.Pod.Labels[key], q.Pod.Annotations[key]))
}

// Index parses the number that a controller has given a pod. It returns false for anything else.
func Index(value string) (int, bool) {
	if value == "" { // Most pods have none, and an error is costly to make.
		return 0, false
	}
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

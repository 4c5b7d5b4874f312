package volcano

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// minMemberKey is an annotation that Volcano reads on a pod's owner, and never on the pod.
const minMemberKey = "scheduling.volcano.sh/group-min-member"

// isGenerated reports whether a group is the one that Volcano's controller makes for a known owner's pods that name none.
func isGenerated(q *sources.Query, group string) bool {
	return q.Owner != nil && group == "podgroup-"+string(q.Controller.UID)
}

// annotatedOwner returns the pod's outermost owner, if that has a minMemberKey which Volcano would read. A
// Deployment's is copied to its ReplicaSets. A Job or a StatefulSet of another known kind is only a part of that one's gang.
func annotatedOwner(q *sources.Query) *sources.Owner {
	owner := q.Owner
	if owner == nil {
		return nil
	}
	for owner.Above != nil {
		owner = owner.Above
	}
	switch owner.Object.(type) {
	case *appsv1.Deployment, *appsv1.ReplicaSet, *appsv1.StatefulSet, *batchv1.Job:
		if _, annotated := owner.Object.GetAnnotations()[minMemberKey]; annotated {
			return owner
		}
	}
	return nil
}

// declareOwner makes a gang of the pods of an annotated owner. Muster's own keys come first.
func declareOwner(q *sources.Query, owner *sources.Owner) sources.Answer {
	for _, key := range []string{gang.KeyWorkload, gang.KeyGang, gang.KeyMinCount} {
		if value, err := q.Value(key); value != "" || err != nil {
			return sources.Pass()
		}
	}
	id, size, value := gang.ID{Ref: owner.Ref}, owner.Headcount, owner.Object.GetAnnotations()[minMemberKey]
	invalid := func(format string, args ...any) sources.Answer {
		return sources.Stopped(id, gang.Waitf(gang.InvalidValue, minMemberKey+format, args...))
	}
	switch minimum, err := strconv.Atoi(strings.TrimSpace(value)); {
	// Volcano takes a bad value for 1, and so starts the pods one by one without a word.
	case err != nil || minimum < 0 || minimum > gang.MaxMinimum:
		return invalid(" is %.63q; it must be a whole number from 0 to %d", value, gang.MaxMinimum)
	case minimum <= 1:
		return sources.Outside()
	case size.Staged != "":
		return invalid(" is %d, but %s", minimum, size.Staged)
	case minimum > size.Full:
		return invalid(" is %d, but %s %q runs at most %s; lower it", minimum, owner.Kind, owner.Name, gang.Quantify(size.Full, "pod"))
	default:
		return sources.Member(gang.Declaration{Gang: id, Min: gang.Minimum(minimum)})
	}
}

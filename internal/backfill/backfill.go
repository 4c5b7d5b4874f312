// Package backfill reads and words the condition of a pod that was let into a
// reservation because it said that it would end in time. The condition keeps that
// deadline where the next leader finds it, and where the pod's user, who may edit
// labels and annotations, cannot change it.
package backfill

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// ConditionType is the type of the condition.
const ConditionType v1.PodConditionType = "muster.dev/Backfilled"

// messagePrefix is stored in clusters and parsed again, so it must not change.
const messagePrefix = "The pod runs in reserved room, and may be evicted if it stays beyond "

// Deadline returns when a backfilled pod must have ended, or zero for any other pod.
func Deadline(pod *v1.Pod) time.Time {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == ConditionType && c.Status == v1.ConditionTrue {
			deadline, _ := time.Parse(time.RFC3339, strings.TrimPrefix(c.Message, messagePrefix)) // Zero if someone has edited it.
			return deadline
		}
	}
	return time.Time{}
}

// Condition returns the condition for a deadline. A zero deadline means that the pod is not backfill.
func Condition(deadline time.Time) v1.PodCondition {
	if deadline.IsZero() {
		return v1.PodCondition{Type: ConditionType, Status: v1.ConditionFalse, Reason: "NotBackfill", Message: "The pod has been planned again, outside any reservation."}
	}
	roundedUp := deadline.Add(time.Second - 1).UTC().Format(time.RFC3339)
	return v1.PodCondition{Type: ConditionType, Status: v1.ConditionTrue, Reason: "EndsInTime", Message: messagePrefix + roundedUp}
}

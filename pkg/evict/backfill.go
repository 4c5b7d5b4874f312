package evict

import (
	"context"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/pkg/apicall"
)

// Backfilled is the condition of a pod that was let into a reservation because
// it would end in time. It keeps that promise where the next leader finds it, and
// where the pod's user, who may edit labels and annotations, cannot take it back.
const Backfilled v1.PodConditionType = "muster.dev/Backfilled"

const promiseMessage = "The pod runs in reserved room, and may be evicted if it stays beyond "

// PromisedEnd returns when a backfilled pod has said that it would end, or zero for any other.
func PromisedEnd(pod *v1.Pod) time.Time {
	_, c := podutil.GetPodCondition(&pod.Status, Backfilled)
	if c == nil || c.Status != v1.ConditionTrue {
		return time.Time{}
	}
	end, _ := time.Parse(time.RFC3339, strings.TrimPrefix(c.Message, promiseMessage)) // Zero if someone has written another.
	return end
}

// RecordPromise is for a pod that is about to be bound, with a zero end if it is no backfill.
// It writes only if the pod says otherwise.
func (e *Evictor) RecordPromise(ctx context.Context, pod *v1.Pod, end time.Time) error {
	if end.Equal(PromisedEnd(pod)) {
		return nil
	}
	condition := v1.PodCondition{Type: Backfilled, Status: v1.ConditionFalse, Reason: "NotBackfill", Message: "The pod has been planned again, outside any reservation."}
	if !end.IsZero() {
		rounded := end.Add(time.Second - 1).UTC().Format(time.RFC3339)
		condition = v1.PodCondition{Type: Backfilled, Status: v1.ConditionTrue, Reason: "EndsInTime", Message: promiseMessage + rounded}
	}
	return apicall.Retry(ctx, apicall.Briefly, apicall.Transient, func() error { return e.setCondition(ctx, pod, condition) })
}

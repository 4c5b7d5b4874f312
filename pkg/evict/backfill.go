package evict

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/backfill"
	"muster.dev/muster/pkg/apicall"
)

// Backfilled is the condition of a pod that was let into a reservation because it would end in time.
const Backfilled = backfill.ConditionType

// RecordBackfill is for a pod that is about to be bound, with a zero deadline if it is not backfill.
// It writes only if the pod says otherwise.
func (e *Evictor) RecordBackfill(ctx context.Context, pod *v1.Pod, deadline time.Time) error {
	if deadline.Equal(backfill.Deadline(pod)) {
		return nil
	}
	return apicall.Retry(ctx, apicall.Briefly, apicall.Transient, func() error { return e.setCondition(ctx, pod, backfill.Condition(deadline)) })
}

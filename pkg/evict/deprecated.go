package evict

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/backfill"
)

// PromisedEnd returns when a backfilled pod has said that it would end, or zero for any other.
//
// Deprecated: It is kept for programs that use it; the code is in internal/backfill.
func PromisedEnd(pod *v1.Pod) time.Time { return backfill.Deadline(pod) }

// RecordPromise calls RecordBackfill.
//
// Deprecated: Use RecordBackfill.
func (e *Evictor) RecordPromise(ctx context.Context, pod *v1.Pod, end time.Time) error {
	return e.RecordBackfill(ctx, pod, end)
}

package muster

import (
	"context"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"muster.dev/muster/pkg/claims"
)

// releaseDevices undoes what a member's PreBind has allocated. Such a member
// fails off the scheduling loop.
func (e *Engine) releaseDevices(ctx context.Context, pod *v1.Pod, names []string) {
	for _, name := range names {
		if err := claims.Release(ctx, e.config.Client, pod, name); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not release the devices of a member that did not start", "claim", name)
		}
	}
}

// releaseStale frees devices that an earlier start has left to a gang that has
// no plan. It runs on the scheduling loop, rarely, so that no plan can come to
// rely on a claim while it is being freed.
func (e *Engine) releaseStale(ctx context.Context, scout *v1.Pod, stale []*resourcev1.ResourceClaim) {
	for _, claim := range stale {
		freed, err := claims.Deallocate(ctx, e.config.Client, claim)
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not release the devices of a waiting gang", "claim", claim.Name)
			continue
		}
		// This fails only if the watch has been quicker.
		_ = e.planner[scout.Spec.SchedulerName].SharedDRAManager().ResourceClaims().AssumeClaimAfterAPICall(freed)
	}
}

package muster

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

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

// staleTimeout bounds how long a slow API server holds up the scheduling loop.
const staleTimeout = 5 * time.Second

// releaseStale frees devices that an earlier start has left to a gang that has
// no plan. It runs on the scheduling loop, rarely, so that no plan can come to
// rely on a claim while it is being freed.
func (e *Engine) releaseStale(ctx context.Context, planningPod *v1.Pod, stale []*resourcev1.ResourceClaim) {
	if len(stale) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, staleTimeout)
	defer cancel()
	cached := e.planner[planningPod.Spec.SchedulerName].SharedDRAManager().ResourceClaims()
	for _, claim := range stale {
		err := claims.Deallocate(ctx, e.config.Client, claim)
		if err == nil {
			// To assume the new claim would not do: the undoing of a trial would bring back the old one for good.
			err = wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) {
				current, gone := cached.Get(claim.Namespace, claim.Name)
				return gone != nil || current.ResourceVersion != claim.ResourceVersion, nil
			})
		}
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not release the devices of a waiting gang", "claim", claim.Name)
		}
	}
}

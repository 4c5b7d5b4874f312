package muster

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/claims"
)

const (
	// staleTimeout bounds how long a slow API server holds up the scheduling loop.
	staleTimeout = 5 * time.Second
	// staleSweepPeriod is how often the claims of gated members are looked at.
	staleSweepPeriod = 10 * time.Second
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

// sweepStale frees the devices that a crash or a failed request has left to gated members. No plan
// would find them while their gang is incomplete.
func (e *Engine) sweepStale(ctx context.Context) {
	if e.queue.Len() == 0 {
		return
	}
	for _, claim := range e.devices.Claims() {
		if !devices.IsKeptOnlyFor(claim, e.queue.IsGated) {
			continue
		}
		e.staleMu.Lock()
		if devices.IsKeptOnlyFor(claim, e.queue.IsGated) {
			e.releaseStale(ctx, claim)
		}
		e.staleMu.Unlock()
	}
}

// releaseStale frees devices that an earlier start has left to pods that have no plan, and reports whether it has freed any.
// No cycle may begin meanwhile, since it could come to rely on such a claim. So the caller is the scheduling loop, or has staleMu.
func (e *Engine) releaseStale(ctx context.Context, stale ...*resourcev1.ResourceClaim) (released bool) {
	ctx, cancel := context.WithTimeout(ctx, staleTimeout)
	defer cancel()
	for _, claim := range stale {
		inUse, err := e.hasBoundConsumer(ctx, claim)
		if err == nil && !inUse {
			err = e.release(ctx, claim)
			released = released || err == nil
		}
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not release the devices of a waiting pod", "claim", claim.Name)
		}
	}
	return released
}

// hasBoundConsumer asks the API server, since a binding does not change the claim, and the watch of pods may be behind.
func (e *Engine) hasBoundConsumer(ctx context.Context, claim *resourcev1.ResourceClaim) (bool, error) {
	for _, consumer := range devices.Consumers(claim) {
		switch pod, err := e.config.Client.CoreV1().Pods(claim.Namespace).Get(ctx, consumer.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, err
		case pod.UID == consumer.UID && pod.Spec.NodeName != "":
			return true, nil
		}
	}
	return false, nil
}

// release returns once the scheduler's cache shows the change. To assume it there would not do: an Unreserve would bring back the old claim for good.
func (e *Engine) release(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	write, deletes := claims.Deallocate, devices.IsForExtendedResources(claim)
	if deletes {
		write = claims.Delete
	}
	if err := write(ctx, e.config.Client, claim); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) {
		current := e.devices.Claim(claim.Namespace, claim.Name)
		return current == nil || !deletes && current.ResourceVersion != claim.ResourceVersion, nil
	})
}

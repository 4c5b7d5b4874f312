package muster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/apicall"
	"muster.dev/muster/pkg/claims"
)

const (
	// staleTimeout bounds how long a slow API server holds up the scheduling loop.
	staleTimeout = 5 * time.Second
	// staleSweepPeriod is how often the claims of gated members are looked at.
	staleSweepPeriod = 10 * time.Second
	parallelReleases = 16
)

// awaitClaims returns once the scheduler's cache shows each allocation that the API server has for a pod whose PreBind has failed.
// A write may have taken effect although it has failed, and the plugin is about to count its devices as free again.
func (e *Engine) awaitClaims(ctx context.Context, pod *v1.Pod) {
	names := claims.Devices(pod)
	if extended := e.devices.Leftovers([]*v1.Pod{pod})[pod.UID]; extended != nil {
		names = append(names, extended.Name)
	}
	errBehind := errors.New("the watch is behind")
	for _, name := range names {
		_ = apicall.Retry(ctx, apicall.Forever, apicall.Transient, func() error {
			claim, err := e.config.Client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil || claim.Status.Allocation == nil {
				return err
			}
			if cached := e.devices.Claim(pod.Namespace, name); cached == nil || !equality.Semantic.DeepEqual(cached.Status.Allocation, claim.Status.Allocation) {
				return errBehind
			}
			return nil
		})
	}
}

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
			_ = e.releaseStale(ctx, claim) // The next sweep tries again.
		}
		e.staleMu.Unlock()
	}
}

// releaseStale frees devices that an earlier start has left to pods that have no plan. It logs each failure, and returns the first.
// No cycle may begin meanwhile, since it could come to rely on such a claim. So the caller is the scheduling loop, or has staleMu.
func (e *Engine) releaseStale(ctx context.Context, stale ...*resourcev1.ResourceClaim) error {
	ctx, cancel := context.WithTimeout(ctx, staleTimeout)
	defer cancel()
	errs := make([]error, len(stale))
	workqueue.ParallelizeUntil(ctx, parallelReleases, len(stale), func(i int) {
		if err := e.release(ctx, stale[i]); err != nil {
			errs[i] = fmt.Errorf("releasing ResourceClaim %s, which an earlier start has left: %w", stale[i].Name, err)
			utilruntime.HandleErrorWithContext(ctx, errs[i], "Could not release the devices of a waiting pod")
		}
	})
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

// checkUnused asks the API server, since a binding does not change the claim, and the watch of pods may be behind.
func (e *Engine) checkUnused(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	for _, consumer := range devices.Consumers(claim) {
		switch pod, err := e.config.Client.CoreV1().Pods(claim.Namespace).Get(ctx, consumer.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case pod.UID == consumer.UID && pod.Spec.NodeName != "":
			return fmt.Errorf("pod %s has been bound meanwhile", pod.Name)
		}
	}
	return nil
}

// release returns once the scheduler's cache shows the change. To assume it there would not do: an Unreserve would bring back the old claim for good.
func (e *Engine) release(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	if err := e.checkUnused(ctx, claim); err != nil {
		return err
	}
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

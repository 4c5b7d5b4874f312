// Package evict removes pods through the API. Each removal is a dry run for all
// its pods first, since evicting only some of them would help nobody.
package evict

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/apicall"
	"muster.dev/muster/pkg/status"
)

const (
	parallelism = 64
	// retryTimeout outlasts an outage that the lease survives. To give up halfway would waste the pods that have gone.
	retryTimeout = 30 * time.Second
)

// Evictor removes pods. That blocks on the API server, so it belongs off the scheduling loop.
type Evictor struct {
	Client   kubernetes.Interface
	Recorder events.EventRecorder
	Lister   policylisters.PodDisruptionBudgetLister
}

// Refusal is the error for a pod that could not be removed.
type Refusal struct {
	Pod *v1.Pod
	Err error
}

func (r Refusal) Error() string {
	return fmt.Sprintf("pod %s cannot be evicted: %v", r.Pod.Name, r.Err)
}
func (r Refusal) Unwrap() error { return r.Err }

// Victim is a pod that is to make room.
type Victim struct {
	*v1.Pod
	Why string
	// Grace, unless zero, is the most that it gets to terminate.
	Grace time.Duration
	// Budgeted has it go through the Eviction API, which breaks no disruption budget.
	Budgeted bool
}

// Preempt removes victims, and tells each why. It
// removes none if that is no longer wanted after the dry run.
func (e *Evictor) Preempt(ctx context.Context, victims []Victim, wanted func() bool) (_ []Refusal, done bool) {
	return e.removeAll(ctx, victims, wanted, func(v Victim, options metav1.DeleteOptions) error {
		asked := ptr.Deref(cmp.Or(v.DeletionGracePeriodSeconds, v.Spec.TerminationGracePeriodSeconds), 0)
		if seconds := int64(math.Ceil(v.Grace.Seconds())); seconds > 0 && seconds < asked {
			options.GracePeriodSeconds = &seconds
		}
		err := e.preempt(ctx, v, options)
		if err == nil && len(options.DryRun) == 0 {
			e.Recorder.Eventf(v.Pod, nil, v1.EventTypeNormal, status.ReasonPreempted, "Preempting", "%s", v.Why)
		}
		return err
	})
}

func (e *Evictor) preempt(ctx context.Context, v Victim, options metav1.DeleteOptions) error {
	mark := func() error {
		if len(options.DryRun) > 0 {
			return nil
		}
		return e.setCondition(ctx, v.Pod, v1.PodCondition{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler, Message: v.Why})
	}
	if v.Budgeted {
		// The Eviction API writes the condition too, with a reason of its own. So the mark comes second.
		if err := e.evict(ctx, v.Pod, options); err != nil {
			return err
		}
		return mark()
	}
	if err := mark(); err != nil {
		return err
	}
	return e.Client.CoreV1().Pods(v.Namespace).Delete(ctx, v.Name, options)
}

func (e *Evictor) evict(ctx context.Context, pod *v1.Pod, options metav1.DeleteOptions) error {
	return e.Client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options,
	})
}

func (e *Evictor) setCondition(ctx context.Context, pod *v1.Pod, condition v1.PodCondition) error {
	condition.ObservedGeneration, condition.LastTransitionTime = pod.Generation, metav1.Now()
	patch, err := json.Marshal(v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: pod.UID}, Status: v1.PodStatus{Conditions: []v1.PodCondition{condition}}})
	if err != nil {
		return err
	}
	_, err = e.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsInvalid(err) {
		return nil // The name is another pod's by now, which the next request will find too.
	}
	return err
}

// Allows says why the budgets, as they are cached, would not let all the pods go. It does not block.
func (e *Evictor) Allows(pods []*v1.Pod) error { return e.Budgets().refusal(pods) }

// Repair evicts the members of a gang, within their budgets.
func (e *Evictor) Repair(ctx context.Context, members []*v1.Pod, why string) error {
	victims := make([]Victim, len(members))
	for i, pod := range members {
		victims[i].Pod = pod
	}
	refusals, _ := e.removeAll(ctx, victims, func() bool { return true }, func(v Victim, options metav1.DeleteOptions) error {
		err := e.evict(ctx, v.Pod, options)
		if err == nil && len(options.DryRun) == 0 {
			e.Recorder.Eventf(v.Pod, nil, v1.EventTypeWarning, status.ReasonRepairing, "Evicting", "%s", why)
		}
		return err
	})
	if len(refusals) > 0 {
		return refusals[0]
	}
	return ctx.Err()
}

func (e *Evictor) removeAll(ctx context.Context, victims []Victim, wanted func() bool, remove func(Victim, metav1.DeleteOptions) error) (_ []Refusal, done bool) {
	// A budget may refuse what its dry run has allowed, so those under one go before the others.
	budgeted := slices.DeleteFunc(slices.Clone(victims), func(v Victim) bool { return !v.Budgeted })
	others := slices.DeleteFunc(slices.Clone(victims), func(v Victim) bool { return v.Budgeted })
	for pass, victims := range [][]Victim{victims, budgeted, others} {
		var dryRun []string
		if pass == 0 {
			dryRun = []string{metav1.DryRunAll}
		}
		if hasBegun := pass == 2; !hasBegun && !wanted() {
			return nil, false
		}
		again := retryPolicy(len(dryRun) > 0)
		refusals := make([]Refusal, len(victims))
		workqueue.ParallelizeUntil(ctx, parallelism, len(victims), func(i int) {
			v := victims[i]
			options := metav1.DeleteOptions{DryRun: dryRun, Preconditions: metav1.NewUIDPreconditions(string(v.UID))}
			refusals[i] = Refusal{v.Pod, apicall.Retry(ctx, apicall.Forever, again, func() error {
				if err := remove(v, options); !e.gone(ctx, v.Pod, err) {
					return err
				}
				return nil
			})}
		})
		refusals = slices.DeleteFunc(refusals, func(r Refusal) bool { return r.Err == nil })
		if len(refusals) > 0 {
			return refusals, false
		}
	}
	return nil, ctx.Err() == nil
}

// retryPolicy says which errors of one pass over the pods are retried. All pods share one timeout, from the first error on.
func retryPolicy(dryRun bool) func(error) bool {
	limit := retryTimeout
	if dryRun {
		limit = apicall.Briefly
	}
	deadline := sync.OnceValue(func() time.Time { return time.Now().Add(limit) })
	return func(err error) bool {
		// What has just been allowed is forbidden only by an API server that has yet to read its roles.
		return (apicall.Transient(err) || !dryRun && apierrors.IsForbidden(err)) && time.Now().Before(deadline())
	}
}

// gone reports whether a removal has failed because there is nothing to remove.
// A conflict is either another pod of the same name, or a budget that is in demand.
func (e *Evictor) gone(ctx context.Context, pod *v1.Pod, err error) bool {
	if apierrors.IsConflict(err) {
		var current *v1.Pod
		if current, err = e.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			return current.UID != pod.UID
		}
	}
	return apierrors.IsNotFound(err)
}

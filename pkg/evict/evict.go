// Package evict removes pods through the API. Each removal is rehearsed for all
// its pods first, since evicting only some of them would help nobody.
package evict

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/pkg/status"
)

const parallelism = 16

var backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 6}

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

// Preempt deletes victims, whatever their budgets say, and tells each why. It
// deletes none if that is no longer wanted after the rehearsal.
func (e *Evictor) Preempt(ctx context.Context, victims []*v1.Pod, why func(*v1.Pod) string, wanted func() bool) (_ []Refusal, done bool) {
	return e.rehearsed(ctx, victims, wanted, func(pod *v1.Pod, options metav1.DeleteOptions) error {
		pods := e.Client.CoreV1().Pods(pod.Namespace)
		if len(options.DryRun) > 0 {
			return pods.Delete(ctx, pod.Name, options)
		}
		if err := e.markPreempted(ctx, pod, why(pod)); err != nil {
			return err
		}
		err := pods.Delete(ctx, pod.Name, options)
		if err == nil {
			e.Recorder.Eventf(pod, nil, v1.EventTypeNormal, status.ReasonPreempted, "Preempting", "%s", why(pod))
		}
		return err
	})
}

func (e *Evictor) markPreempted(ctx context.Context, pod *v1.Pod, message string) error {
	patch, err := json.Marshal(v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: pod.UID}, Status: v1.PodStatus{Conditions: []v1.PodCondition{{
		Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler, Message: message,
		ObservedGeneration: pod.Generation, LastTransitionTime: metav1.Now(),
	}}}})
	if err != nil {
		return err
	}
	_, err = e.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsInvalid(err) {
		return nil // The name is another pod's by now, which the deletion will find too.
	}
	return err
}

// Allows says why the budgets, as they are cached, would not let all the pods go. It does not block.
func (e *Evictor) Allows(pods []*v1.Pod) error {
	if name := e.Budgets().exceeded(pods); name != "" {
		return fmt.Errorf("PodDisruptionBudget %q does not allow them all to go", name)
	}
	return nil
}

// Repair evicts the members of a gang, within their budgets.
func (e *Evictor) Repair(ctx context.Context, members []*v1.Pod, why string) error {
	refusals, _ := e.rehearsed(ctx, members, func() bool { return true }, func(pod *v1.Pod, options metav1.DeleteOptions) error {
		err := e.Client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options,
		})
		if err == nil && len(options.DryRun) == 0 {
			e.Recorder.Eventf(pod, nil, v1.EventTypeWarning, status.ReasonRepairing, "Evicting", "%s", why)
		}
		return err
	})
	if len(refusals) > 0 {
		return refusals[0]
	}
	return nil
}

func (e *Evictor) rehearsed(ctx context.Context, pods []*v1.Pod, wanted func() bool, remove func(*v1.Pod, metav1.DeleteOptions) error) (_ []Refusal, done bool) {
	for _, dryRun := range [][]string{{metav1.DryRunAll}, nil} {
		if !wanted() {
			return nil, false
		}
		refusals := make([]Refusal, len(pods))
		workqueue.ParallelizeUntil(ctx, parallelism, len(pods), func(i int) {
			options := metav1.DeleteOptions{DryRun: dryRun, Preconditions: metav1.NewUIDPreconditions(string(pods[i].UID))}
			refusals[i] = Refusal{pods[i], retry.OnError(backoff, transient, func() error {
				if err := remove(pods[i], options); !e.gone(ctx, pods[i], err) {
					return err
				}
				return nil
			})}
		})
		if refusals = slices.DeleteFunc(refusals, func(r Refusal) bool { return r.Err == nil }); len(refusals) > 0 {
			return refusals, false
		}
	}
	return nil, true
}

func transient(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || apierrors.IsConflict(err) || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err)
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

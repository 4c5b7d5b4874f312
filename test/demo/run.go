package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"muster.dev/muster/test/cluster"
)

// stepTimeout is how long one step may take before the demo fails.
const stepTimeout = time.Minute

// A schedulerRun is the part of the demo that uses one scheduler, in a
// namespace of its own.
type schedulerRun struct {
	client    kubernetes.Interface
	scheduler string
	namespace string
}

func startRun(ctx context.Context, client kubernetes.Interface, scheduler string) (schedulerRun, error) {
	fmt.Printf("\nschedulerName: %s\n", scheduler)
	r := schedulerRun{client: client, scheduler: scheduler, namespace: "under-" + scheduler}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}
	_, err := client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	return r, err
}

// submit creates the Job, and waits until its pods are as wanted.
func (r schedulerRun) submit(ctx context.Context, j job, want tally) error {
	if _, err := r.client.BatchV1().Jobs(r.namespace).Create(ctx, j.manifest(r.scheduler), metav1.CreateOptions{}); err != nil {
		return err
	}
	return r.await(ctx, j, want)
}

func (r schedulerRun) await(ctx context.Context, j job, want tally) error {
	var got tally
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := r.pods(ctx, j)
		if err != nil {
			return false, err
		}
		got = count(pods)
		return got == want, nil
	})
	if err != nil {
		return fmt.Errorf("the pods of %q are %+v, want %+v: %w", j.name, got, want, err)
	}
	return nil
}

// finish has the simulated kubelets end the Job's pods, and waits until they have.
func (r schedulerRun) finish(ctx context.Context, j job) error {
	pods, err := r.pods(ctx, j)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "0s"}}}`, cluster.RunTimeAnnotation)
	for _, pod := range pods {
		if _, err := r.client.CoreV1().Pods(r.namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return r.await(ctx, j, tally{succeeded: j.size})
}

// clear deletes the run's Jobs, and waits until their pods are gone.
func (r schedulerRun) clear(ctx context.Context) error {
	withPods := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := r.client.BatchV1().Jobs(r.namespace).DeleteCollection(ctx, withPods, metav1.ListOptions{}); err != nil {
		return err
	}
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := r.client.CoreV1().Pods(r.namespace).List(ctx, metav1.ListOptions{})
		return err == nil && len(pods.Items) == 0, err
	})
	if err != nil {
		return fmt.Errorf("clearing namespace %s: %w", r.namespace, err)
	}
	return nil
}

func (r schedulerRun) pods(ctx context.Context, j job) ([]corev1.Pod, error) {
	pods, err := r.client.CoreV1().Pods(r.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !j.owns(&pod) }), nil
}

// event waits for an Event about the Job, and returns the latest with that reason.
func (r schedulerRun) event(ctx context.Context, j job, reason string) (eventsv1.Event, error) {
	selector := fields.Set{"regarding.kind": "Job", "regarding.name": j.name, "reason": reason}.String()
	var events *eventsv1.EventList
	err := poll(ctx, func(ctx context.Context) (done bool, err error) {
		events, err = r.client.EventsV1().Events(r.namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
		return err == nil && len(events.Items) > 0, err
	})
	if err != nil {
		return eventsv1.Event{}, fmt.Errorf("waiting for an Event %s about %q: %w", reason, j.name, err)
	}
	return slices.MaxFunc(events.Items, func(a, b eventsv1.Event) int { return a.EventTime.Compare(b.EventTime.Time) }), nil
}

func poll(ctx context.Context, condition wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, stepTimeout, true, condition)
}

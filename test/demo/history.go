package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
)

// watchPods yields the run's pods as they are now, then every change in order.
// Polling could miss a moment in which a Job had started in part.
func (r schedulerRun) watchPods(ctx context.Context) (watch.Interface, error) {
	return r.client.CoreV1().Pods(r.namespace).Watch(ctx, metav1.ListOptions{})
}

// finishedBeforeBinding counts the pods of one Job that had succeeded when the
// first pod of another was bound.
func finishedBeforeBinding(history watch.Interface, finishing, waiting job) (int, error) {
	finished := sets.New[string]()
	for change := range history.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		switch {
		case !ok:
			return 0, fmt.Errorf("watching pods: %v", change.Object)
		case finishing.owns(pod) && pod.Status.Phase == corev1.PodSucceeded:
			finished.Insert(pod.Name)
		case waiting.owns(pod) && pod.Spec.NodeName != "":
			return finished.Len(), nil
		}
	}
	return 0, fmt.Errorf("the watch ended before a pod of %q was bound", waiting.name)
}

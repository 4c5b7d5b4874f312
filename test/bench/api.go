package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
)

const (
	// clientLimit is every contestant's requests a second, and its burst.
	clientLimit = 5000
	// inFlight is enough requests at a time to keep the API server busy.
	inFlight = 64
)

// newClient makes a client that takes as little as it can of the CPU that it
// shares with the contestant.
func newClient(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.DisableCompression = true
	config.QPS, config.Burst = clientLimit, clientLimit
	return kubernetes.NewForConfig(config)
}

// inParallel calls do for 0 to n-1, roughly in order, until one call fails.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	workqueue.ParallelizeUntil(ctx, inFlight, n, func(i int) {
		if err := do(ctx, i); err != nil {
			fail(err)
		}
	})
	return context.Cause(ctx)
}

func create(ctx context.Context, client kubernetes.Interface, o objects) error {
	if err := createEach(ctx, o.nodes, client.CoreV1().Nodes().Create); err != nil {
		return err
	}
	if err := createEach(ctx, o.slices, client.ResourceV1().ResourceSlices().Create); err != nil {
		return err
	}
	if err := createEach(ctx, o.groups, client.SchedulingV1beta1().PodGroups(namespace).Create); err != nil {
		return err
	}
	return inParallel(ctx, len(o.pods), func(ctx context.Context, i int) error { return createPod(ctx, client, o.pods[i]) })
}

func createPod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	created, err := client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil || len(pod.Spec.ResourceClaims) == 0 {
		return err
	}
	return createClaim(ctx, client, created)
}

func createEach[T any](ctx context.Context, items []T, create func(context.Context, T, metav1.CreateOptions) (T, error)) error {
	return inParallel(ctx, len(items), func(ctx context.Context, i int) error {
		_, err := create(ctx, items[i], metav1.CreateOptions{})
		return err
	})
}

// readBack returns the cluster's content as the API server has it.
func readBack(ctx context.Context, client kubernetes.Interface) (objects, error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return objects{}, err
	}
	groups, err := client.SchedulingV1beta1().PodGroups(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return objects{}, err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return objects{}, err
	}
	return objects{nodes: pointers(nodes.Items), groups: pointers(groups.Items), pods: pointers(pods.Items)}, nil
}

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}

// podsWithScheduledEvent returns the names of the pods that have a Scheduled event.
func podsWithScheduledEvent(ctx context.Context, client kubernetes.Interface) (sets.Set[string], error) {
	events, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=Scheduled,involvedObject.kind=Pod"})
	if err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for i := range events.Items {
		names.Insert(events.Items[i].InvolvedObject.Name)
	}
	return names, nil
}

// bindRoundRobin binds the pods without a scheduler, to measure the API server alone.
// That is valid because a load has a node for each pod that needs one to itself.
func bindRoundRobin(ctx context.Context, client kubernetes.Interface, o objects) error {
	return inParallel(ctx, len(o.pods), func(ctx context.Context, i int) error {
		return client.CoreV1().Pods(namespace).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: o.pods[i].Name},
			Target:     corev1.ObjectReference{Kind: "Node", Name: o.nodes[i%len(o.nodes)].Name},
		}, metav1.CreateOptions{})
	})
}

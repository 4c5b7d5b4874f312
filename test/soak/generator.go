package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/promise"
)

const (
	nodeCount      = 15
	nodeCPUs       = 8
	racks          = 3
	rackLabel      = "rack"
	namespaceCount = 3
	// maxWorkloads together ask for about a third more than the cluster has.
	maxWorkloads = 14
)

// generator acts as the users and operators of the cluster. It belongs to one goroutine.
type generator struct {
	*soak
	dynamic    dynamic.Interface
	workloads  []*workload
	nodes      []string
	namespaces []string
	// serial keeps any name from being used twice.
	serial int
}

func newGenerator(ctx context.Context, s *soak) (*generator, error) {
	client, err := dynamic.NewForConfig(s.Config)
	g := &generator{soak: s, dynamic: client}
	for name, value := range map[string]int32{"low": 0, "low-nonpreempting": 0, "middle": 100, "high": 200, "high-nonpreempting": 200} {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
		if strings.HasSuffix(name, "nonpreempting") {
			class.PreemptionPolicy = new(v1.PreemptNever)
		}
		_, classErr := s.Client.SchedulingV1().PriorityClasses().Create(ctx, class, metav1.CreateOptions{})
		err = errors.Join(err, classErr)
	}
	_, classErr := s.Client.ResourceV1().DeviceClasses().Create(ctx, cluster.DeviceClass(deviceDriver, string(promise.Device)), metav1.CreateOptions{})
	err = errors.Join(err, classErr)
	for range namespaceCount {
		err = errors.Join(err, g.addNamespace(ctx))
	}
	for range nodeCount {
		err = errors.Join(err, g.addNode(ctx))
	}
	return g, err
}

// work is what happens without any fault.
func (g *generator) work() []action {
	return []action{{"workloads", 45, g.submit}, {"finished workloads", 8, g.onRandomWorkload(g.finish)}}
}

// submit deletes a workload first, if there are enough.
func (g *generator) submit(ctx context.Context, rng *rand.Rand) error {
	g.serial++
	next := newWorkload(pick(rng, slices.Sorted(maps.Keys(kinds))), g.serial, pick(rng, g.namespaces), rng)
	if len(g.workloads) >= maxWorkloads {
		if err := g.remove(ctx, pick(rng, g.workloads)); err != nil {
			return err
		}
	}
	g.workloads = append(g.workloads, next)
	rng.Shuffle(len(next.objects), func(i, j int) { next.objects[i], next.objects[j] = next.objects[j], next.objects[i] })
	g.actionLog.note("create", "%s/%s %+v", next.namespace, next.Name, next.Gang)
	for _, o := range next.objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.body)
		if err != nil {
			return err
		}
		if err := applyWithRetry(ctx, func() error {
			_, err := g.dynamic.Resource(o.resource).Namespace(next.namespace).Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (g *generator) remove(ctx context.Context, target *workload) (err error) {
	g.actionLog.note("delete", "%s", target.Name)
	g.checker.Excuse(target.Gang)
	g.workloads = slices.DeleteFunc(g.workloads, func(other *workload) bool { return other == target })
	for _, o := range target.objects {
		err = errors.Join(err, g.deleteAll(ctx, target, o.resource))
	}
	return err
}

func (g *generator) deleteAll(ctx context.Context, of *workload, resource schema.GroupVersionResource) error {
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return applyWithRetry(ctx, func() error {
		return g.dynamic.Resource(resource).Namespace(of.namespace).DeleteCollection(ctx, background, of.members())
	})
}

func (w *workload) members() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.selector())}
}

// finish lets a workload succeed, if it is one that can and all of it runs.
func (g *generator) finish(ctx context.Context, done *workload, _ *rand.Rand) error {
	members := g.podsOf(ctx, done)
	if slices.ContainsFunc(members, func(pod v1.Pod) bool {
		return pod.Status.Phase != v1.PodRunning || pod.Spec.RestartPolicy == v1.RestartPolicyAlways
	}) {
		return nil
	}
	for i := range members {
		_ = g.kubelet.end(ctx, &members[i], v1.PodSucceeded) // One that has changed meanwhile runs on.
	}
	return nil
}

// podsOf returns none while the API server is away.
func (g *generator) podsOf(ctx context.Context, of *workload) []v1.Pod {
	list, err := g.Client.CoreV1().Pods(of.namespace).List(ctx, of.members())
	if err != nil {
		return nil
	}
	return list.Items
}

func (g *generator) onRandomWorkload(do func(context.Context, *workload, *rand.Rand) error) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, rng *rand.Rand) error {
		if len(g.workloads) == 0 {
			return nil
		}
		return do(ctx, pick(rng, g.workloads), rng)
	}
}

// clear deletes every workload, and waits until no pod is left.
func (g *generator) clear(ctx context.Context) error {
	for len(g.workloads) > 0 {
		if err := g.remove(ctx, g.workloads[0]); err != nil {
			return err
		}
	}
	return eventually(ctx, func() error {
		left, err := g.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("pod %s is left", left.Items[0].Name)
		}
		return err
	})
}

// applyWithRetry makes a change, which an earlier try may have made already.
func applyWithRetry(ctx context.Context, change func() error) error {
	return eventually(ctx, func() error {
		if err := change(); !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

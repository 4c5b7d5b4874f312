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
)

const (
	nodeCount = 15
	nodeCPUs  = 8
	racks     = 3
	rackLabel = "rack"
	tenants   = 3
	// population asks for a third more than the cluster has.
	population = 14
)

// world is the users and operators of the cluster. It belongs to one goroutine.
type world struct {
	*soak
	dynamic    dynamic.Interface
	workloads  []*workload
	nodes      []string
	namespaces []string
	// serial keeps any name from being used twice.
	serial int
}

func newWorld(ctx context.Context, s *soak) (*world, error) {
	client, err := dynamic.NewForConfig(s.Config)
	w := &world{soak: s, dynamic: client}
	for name, value := range map[string]int32{"low": 0, "low-polite": 0, "middle": 100, "high": 200, "high-polite": 200} {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
		if strings.HasSuffix(name, "polite") {
			class.PreemptionPolicy = new(v1.PreemptNever)
		}
		_, classErr := s.Client.SchedulingV1().PriorityClasses().Create(ctx, class, metav1.CreateOptions{})
		err = errors.Join(err, classErr)
	}
	for range tenants {
		err = errors.Join(err, w.addNamespace(ctx))
	}
	for range nodeCount {
		err = errors.Join(err, w.addNode(ctx))
	}
	return w, err
}

// work is what happens without any fault.
func (w *world) work() []act {
	return []act{{"workloads", 45, w.submit}, {"finished workloads", 8, w.toSome(w.finish)}}
}

// submit deletes a workload first, if there are enough.
func (w *world) submit(ctx context.Context, dice *rand.Rand) error {
	w.serial++
	next := newWorkload(pick(dice, slices.Sorted(maps.Keys(kinds))), w.serial, pick(dice, w.namespaces), dice)
	if len(w.workloads) >= population {
		if err := w.remove(ctx, pick(dice, w.workloads)); err != nil {
			return err
		}
	}
	w.workloads = append(w.workloads, next)
	dice.Shuffle(len(next.objects), func(i, j int) { next.objects[i], next.objects[j] = next.objects[j], next.objects[i] })
	w.diary.note("create", "%s/%s %+v", next.namespace, next.Name, next.Gang)
	for _, o := range next.objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.body)
		if err != nil {
			return err
		}
		if err := insist(ctx, func() error {
			_, err := w.dynamic.Resource(o.resource).Namespace(next.namespace).Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) remove(ctx context.Context, doomed *workload) (err error) {
	w.diary.note("delete", "%s", doomed.Name)
	w.checker.Excuse(doomed.Gang)
	w.workloads = slices.DeleteFunc(w.workloads, func(other *workload) bool { return other == doomed })
	for _, o := range doomed.objects {
		err = errors.Join(err, w.deleteAll(ctx, doomed, o.resource))
	}
	return err
}

func (w *world) deleteAll(ctx context.Context, of *workload, resource schema.GroupVersionResource) error {
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return insist(ctx, func() error {
		return w.dynamic.Resource(resource).Namespace(of.namespace).DeleteCollection(ctx, background, of.members())
	})
}

func (w *workload) members() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.selector())}
}

// finish lets a workload succeed, if it is one that can and all of it runs.
func (w *world) finish(ctx context.Context, done *workload, _ *rand.Rand) error {
	members := w.podsOf(ctx, done)
	if slices.ContainsFunc(members, func(pod v1.Pod) bool {
		return pod.Status.Phase != v1.PodRunning || pod.Spec.RestartPolicy == v1.RestartPolicyAlways
	}) {
		return nil
	}
	for i := range members {
		_ = w.kubelet.end(ctx, &members[i], v1.PodSucceeded) // One that has changed meanwhile runs on.
	}
	return nil
}

// podsOf returns none while the API server is away.
func (w *world) podsOf(ctx context.Context, of *workload) []v1.Pod {
	list, err := w.Client.CoreV1().Pods(of.namespace).List(ctx, of.members())
	if err != nil {
		return nil
	}
	return list.Items
}

func (w *world) toSome(do func(context.Context, *workload, *rand.Rand) error) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, dice *rand.Rand) error {
		if len(w.workloads) == 0 {
			return nil
		}
		return do(ctx, pick(dice, w.workloads), dice)
	}
}

// clear deletes every workload, and waits until no pod is left.
func (w *world) clear(ctx context.Context) error {
	for len(w.workloads) > 0 {
		if err := w.remove(ctx, w.workloads[0]); err != nil {
			return err
		}
	}
	return eventually(ctx, func() error {
		left, err := w.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("pod %s is left", left.Items[0].Name)
		}
		return err
	})
}

// insist makes a change, which an earlier try may have made already.
func insist(ctx context.Context, change func() error) error {
	return eventually(ctx, func() error {
		if err := change(); !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

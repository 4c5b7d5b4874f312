// Package kueue makes gangs of what Kueue has admitted. It writes nothing.
//
// Kueue's pod sets do not say which pods are made only once others run. So the
// sources of owners that do this come before this one, and for an unknown owner
// each pod set is a gang of its own.
package kueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

const (
	group            = "kueue.x-k8s.io"
	workloadKey      = group + "/workload"
	podSetKey        = group + "/podset"
	managedKey       = group + "/managed"
	prebuiltKey      = group + "/prebuilt-workload-name"
	podGroupKey      = group + "/pod-group-name"
	fastAdmissionKey = group + "/pod-group-fast-admission"
)

type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		PodSets []podSet `json:"podSets"`
	} `json:"spec"`
	Status struct {
		Admission *struct {
			PodSets []podSet `json:"podSetAssignments"`
		} `json:"admission"`
		Reclaimable []podSet `json:"reclaimablePods"`
	} `json:"status"`
}

type podSet struct {
	Name  string `json:"name"`
	Count *int32 `json:"count"`
}

// Validate implements watch.Validator.
func (w *workload) Validate() error {
	return sources.CheckRoles(w.Spec.PodSets, func(set podSet) string { return set.Name })
}

// sizes returns how many pods of a pod set are admitted, and how many of those
// are still to run. No name means all pod sets.
func (w *workload) sizes(name string) (admitted, left int) {
	count := func(sets []podSet, name string, otherwise int32) int32 {
		for _, set := range sets {
			if set.Name == name {
				return max(ptr.Deref(set.Count, otherwise), 0)
			}
		}
		return otherwise
	}
	for _, set := range w.Spec.PodSets {
		if name == "" || name == set.Name {
			n := count(w.Status.Admission.PodSets, set.Name, max(ptr.Deref(set.Count, 1), 0))
			admitted, left = admitted+int(n), left+int(max(n-count(w.Status.Reclaimable, set.Name, 0), 0))
		}
	}
	return admitted, left
}

type source struct {
	workloads sources.Named[workload, *workload]
}

var _ sources.QueueSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.workloads.Kind = schema.GroupVersionKind{Group: group, Version: "v1beta2", Kind: "Workload"}
	s.workloads.Resource = watch.Start[workload](ctx, env.Dynamic, s.workloads.Kind.GroupVersion().WithResource("workloads"), env.Changed,
		watch.Older("v1beta1", nil), watch.Following("status", "admission"), watch.Following("status", "reclaimablePods"))
	return s, nil
}

func (s *source) HasSynced() bool { return s.workloads.HasSynced() }

func (*source) Admitted(pod *v1.Pod) bool {
	return pod.Labels[podSetKey] != "" || pod.Labels[managedKey] == "true" || value(pod, podGroupKey) != ""
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	podSet, podGroup := q.Pod.Labels[podSetKey], value(q.Pod, podGroupKey)
	switch {
	case podSet == "" && podGroup == "":
		return sources.Pass()
	case q.Owner != nil && q.Owner.Kind == "Job" && podSet != "":
		return s.job(q, podSet)
	case q.Owner != nil || q.Pod.Annotations[fastAdmissionKey] == "true":
		return sources.Pass() // Under fast admission, the other pods may come much later.
	case podGroup == "" && (q.Controller.UID == "" || s.hasOwnWorkload(q)):
		return sources.Pass() // A single pod.
	}

	w, ref, err := s.admitted(q)
	stage := sources.Stage{Gang: gang.ID{Ref: ref}, KeysOnPods: true}
	if q.Controller.UID != "" {
		stage.Gang.Part = podSet
	}
	if err != nil {
		if minimum, _ := q.MinCount(); minimum == 1 {
			return sources.Alone()
		}
		return sources.LookupFailed(stage.Gang, gang.WorkloadNotFound, fmt.Errorf("Kueue's %w", err)) //nolint:staticcheck // It is a name.
	}
	size, left := w.sizes(stage.Gang.Part)
	stage.Roles, stage.AtMost = sources.OneRole(size), max(left, 1)
	return q.Infer(stage)
}

func (s *source) hasOwnWorkload(q *sources.Query) bool {
	key, name := s.workloads.ControlledBy(q.Pod.Namespace, q.Pod.UID)
	q.DependOn(key)
	return name != ""
}

// job makes a gang of any Job that Kueue has started. Unless the Job is elastic, Kueue has
// set its parallelism to what it admitted, so the Workload need not have been seen.
func (s *source) job(q *sources.Query, podSet string) sources.Answer {
	if minimum, err := q.MinCount(); err != nil || minimum != gang.Unstated {
		return sources.Pass()
	}
	stage := sources.Stage{Gang: gang.ID{Ref: q.Owner.Ref}, Roles: sources.OneRole(q.Owner.Headcount.Full)}
	if w, _, err := s.admitted(q); err == nil {
		_, stage.AtMost = w.sizes(podSet)
	}
	return q.Infer(stage)
}

// admitted returns the pod's Workload. The reference is valid even with an error.
func (s *source) admitted(q *sources.Query) (*workload, gang.Ref, error) {
	var name string
	if slice := s.currentSlice(q); slice != nil {
		name = slice.Name
	}
	name = cmp.Or(name, q.Pod.Annotations[workloadKey], value(q.Pod, prebuiltKey), value(q.Pod, podGroupKey))
	if name == "" {
		// Without its topology gate, Kueue does not tell pods of their Workload.
		key, found := s.workloads.ControlledBy(q.Pod.Namespace, q.Controller.UID)
		if q.DependOn(key); found == "" {
			return nil, q.Controller, errors.New("Workload for these pods does not exist") //nolint:staticcheck // It names a kind.
		}
		name = found
	}
	w, rev, err := s.workloads.Find(q, name)
	if err == nil && w.Status.Admission == nil {
		err = fmt.Errorf("%s %q is not admitted", rev.Kind, name)
	}
	return w, rev.Ref, err
}

// value reads a key that a feature gate of Kueue turns from a label into an annotation.
func value(object metav1.Object, key string) string {
	return cmp.Or(object.GetLabels()[key], object.GetAnnotations()[key])
}

var _ sources.Amender = (*source)(nil)

// Amend applies what Kueue's annotations and Workloads say of a gang that any source has declared.
func (s *source) Amend(q *sources.Query, d *gang.Declaration) {
	s.limitToAdmitted(q, d)
	if err := addTopology(q, d); err != nil && d.Problem.IsZero() {
		d.Problem = sources.Invalid(err)
	}
}

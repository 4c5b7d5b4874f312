// Package statefulset reads gangs from StatefulSets whose pods are made all at once.
package statefulset

import (
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

var (
	resource = appsv1.Resource("statefulsets")
	kind     = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
)

type source struct {
	sets   appslisters.StatefulSetLister
	synced cache.InformerSynced
}

var _ sources.OwnerSource = (*source)(nil)

// New is a sources.Factory.
func New(_ context.Context, env sources.Env) (sources.Source, error) {
	sets := env.Informers.Apps().V1().StatefulSets()
	handler, err := sets.Informer().AddEventHandler(watch.Handler(resource, env.Changed, func(old, cur *appsv1.StatefulSet) bool {
		return watch.MetaChanged(old, cur) || old.Status.UpdateRevision != cur.Status.UpdateRevision || old.Status.ObservedGeneration != cur.Status.ObservedGeneration
	}))
	if err != nil {
		return nil, err
	}
	return &source{sets: sets.Lister(), synced: handler.HasSynced}, nil
}

func (s *source) HasSynced() bool { return s.synced() }

func (s *source) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	if !sources.Is(controller, kind) {
		return nil, nil
	}
	set, err := sources.Lookup(q, resource, controller, s.sets.StatefulSets(controller.Namespace).Get)
	if err != nil {
		return nil, err
	}
	replicas := int(ptr.Deref(set.Spec.Replicas, 1))
	owner := &sources.Owner{Object: set, Headcount: gang.Replicas{Full: replicas, Now: replicas}, Suspended: replicas == 0}
	if revision := set.Status.UpdateRevision; revision != "" && revision != q.Pod.Labels[appsv1.StatefulSetRevisionLabel] {
		owner.Outdated, owner.Template = willBeUpdated(set, q.Pod), &set.Spec.Template
	}
	if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && replicas > 1 {
		owner.Headcount.Staged = fmt.Sprintf("StatefulSet %q makes each pod only once the one before is ready; give it podManagementPolicy: Parallel", set.Name)
	}
	return owner, nil
}

// willBeUpdated reports whether a rolling update replaces the pod.
func willBeUpdated(set *appsv1.StatefulSet, pod *v1.Pod) bool {
	strategy := set.Spec.UpdateStrategy
	ordinal, _ := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	kept := strategy.RollingUpdate != nil && ordinal < int(ptr.Deref(strategy.RollingUpdate.Partition, 0))
	return !kept && strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	owner, _ := sources.OwnerOf[*appsv1.StatefulSet](q)
	if owner == nil {
		return sources.Pass()
	}
	id, staged := gang.ID{Ref: owner.Ref}, owner.Headcount.Staged
	if staged == "" {
		return q.Infer(sources.Stage{Gang: id, Roles: sources.OneRole(owner.Headcount.Full)})
	}
	switch asked, err := q.MinCount(); {
	case err != nil:
		return sources.Stopped(id, sources.Invalid(err))
	case asked == gang.All || asked > 1:
		return sources.Stopped(id, gang.Waitf(gang.InvalidValue, "%s is %s, but %s", gang.KeyMinCount, asked, staged))
	}
	return sources.Alone()
}

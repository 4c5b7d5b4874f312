// Package deployment reads gangs from Deployments and ReplicaSets that ask for one.
package deployment

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// revisionKey is the annotation that a Deployment shares with its newest ReplicaSet.
const revisionKey = "deployment.kubernetes.io/revision"

var (
	deployments, deploymentKind = appsv1.Resource("deployments"), appsv1.SchemeGroupVersion.WithKind("Deployment")
	replicaSets, replicaSetKind = appsv1.Resource("replicasets"), appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
)

type source struct {
	deployments appslisters.DeploymentLister
	replicaSets appslisters.ReplicaSetLister
	synced      [2]cache.InformerSynced
}

var _ sources.OwnerSource = (*source)(nil)

// New is a sources.Factory.
func New(_ context.Context, env sources.Env) (sources.Source, error) {
	apps := env.Informers.Apps().V1()
	outer, outerErr := apps.Deployments().Informer().AddEventHandler(watch.Handler(deployments, env.Changed, watch.MetaChanged))
	inner, innerErr := apps.ReplicaSets().Informer().AddEventHandler(watch.Handler(replicaSets, env.Changed, watch.MetaChanged))
	if err := errors.Join(outerErr, innerErr); err != nil {
		return nil, err
	}
	return &source{apps.Deployments().Lister(), apps.ReplicaSets().Lister(), [2]cache.InformerSynced{outer.HasSynced, inner.HasSynced}}, nil
}

func (s *source) HasSynced() bool { return s.synced[0]() && s.synced[1]() }

func (s *source) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	switch {
	case sources.Is(controller, replicaSetKind):
		set, err := sources.Lookup(q, replicaSets, controller, s.replicaSets.ReplicaSets(controller.Namespace).Get)
		if err != nil {
			return nil, err
		}
		return scaled(&sources.Owner{Object: set}, set.Spec.Replicas), nil

	case sources.Is(controller, deploymentKind) && q.Owner != nil:
		deployment, err := sources.Lookup(q, deployments, controller, s.deployments.Deployments(controller.Namespace).Get)
		if err != nil {
			return nil, err
		}
		owner := scaled(&sources.Owner{Object: deployment}, deployment.Spec.Replicas)
		// The ReplicaSets of a rollout share the Deployment's pods between them.
		owner.Headcount.Owner = deployment.UID
		q.Owner.Headcount, q.Owner.Echo = owner.Headcount, true
		if q.Owner.Object.GetAnnotations()[revisionKey] != deployment.Annotations[revisionKey] {
			owner.Outdated, owner.Template = true, &deployment.Spec.Template
		}
		return owner, nil
	}
	return nil, nil
}

func scaled(owner *sources.Owner, replicas *int32) *sources.Owner {
	n := int(ptr.Deref(replicas, 1))
	owner.Headcount, owner.Suspended = gang.Replicas{Full: n, Now: n}, n == 0
	return owner
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	owner, _ := sources.OwnerOf[*appsv1.Deployment](q)
	if owner == nil {
		owner, _ = sources.OwnerOf[*appsv1.ReplicaSet](q)
	}
	if asked, err := q.MinCount(); owner == nil || asked == gang.Unstated && err == nil {
		return sources.Pass()
	}
	return q.Infer(sources.Stage{Gang: gang.ID{Ref: owner.Ref}, Roles: sources.OneRole(owner.Headcount.Full)})
}

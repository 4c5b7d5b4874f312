// Package kubeflow reads gangs from the jobs of Kubeflow's training-operator and mpi-operator.
package kubeflow

import (
	"context"
	"strings"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// NewMPIJob is a sources.Factory. Both operators have a CRD of this name, each with a version of its own.
func NewMPIJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return newSource(ctx, env, mpiJob, mpiJobV1), nil
}

// NewPyTorchJob is a sources.Factory.
func NewPyTorchJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return newSource(ctx, env, pyTorchJob), nil
}

// NewTFJob is a sources.Factory.
func NewTFJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return newSource(ctx, env, tfJob), nil
}

// NewJAXJob is a sources.Factory.
func NewJAXJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return newSource(ctx, env, jaxJob), nil
}

// NewXGBoostJob is a sources.Factory.
func NewXGBoostJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return newSource(ctx, env, xgBoostJob), nil
}

// NewPaddleJob is a sources.Factory.
func NewPaddleJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return newSource(ctx, env, paddleJob), nil
}

// source has a cache for each version of one kind.
type source []sources.Custom[job, *job]

var (
	_ sources.OwnerSource = source(nil)
	_ sources.Amender     = source(nil)
)

func newSource(ctx context.Context, env sources.Env, versions ...*kind) (s source) {
	// Not all of the status: its count of active pods changes once for each of them.
	followed := []watch.Option{watch.Following("status", "conditions"), watch.Following("status", "replicaStatuses", launcherType)}
	for _, replicaType := range []string{"Chief", "Evaluator", "Master", "PS", "Worker"} {
		followed = append(followed, watch.Following("status", "replicaStatuses", replicaType, "succeeded"))
	}
	for _, k := range versions {
		resource := k.GroupVersion().WithResource(strings.ToLower(k.Kind) + "s")
		s = append(s, sources.Custom[job, *job]{
			Kind: k.GroupVersionKind, Optional: k.optional, Resource: watch.Start[job](ctx, env.Dynamic, resource, env.Changed, followed...),
		})
	}
	return s
}

func (s source) HasSynced() bool {
	for _, version := range s {
		if !version.HasSynced() {
			return false
		}
	}
	return true
}

func (s source) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	for _, version := range s {
		owner, err := version.Owner(q, controller)
		if err != nil {
			return nil, err
		}
		if owner != nil {
			j := owner.Object.(*job)
			owner.Tenure = j.restartInfo(j.roleOf(q.Pod))
			if q.Owner != nil {
				q.Owner.Tenure.Remedy = owner.Tenure.Remedy // The user cannot edit a launcher's Job.
			}
			return owner, nil
		}
	}
	return nil, nil
}

func (s source) Declare(q *sources.Query) sources.Answer {
	owner, j := sources.OwnerOf[*job](q)
	if owner == nil || j.Kind != s[0].Kind.Kind {
		return sources.Pass()
	}
	role := j.roleOf(q.Pod)
	stage := sources.Stage{
		Gang: gang.ID{Ref: owner.Ref}, Roles: j.roles(), Role: role, Later: j.later(), Finite: true,
		MinAvailable: int(j.Spec.RunPolicy.SchedulingPolicy.MinAvailable), Inseparable: j.kind().leastWorkers(j) == nil,
	}
	switch launcherGang := (gang.ID{Ref: owner.Ref, Part: launcher}); {
	case role == "" && j.kind().optional:
		return sources.Pass() // An operator that labels its pods otherwise would never complete a role.
	case !j.launcherComesLater():
	case role == launcher:
		return q.InferSingle(sources.Stage{Gang: launcherGang, Set: launcher, Finite: true, Inseparable: stage.Inseparable})
	default:
		expected := gang.Expected{Gang: launcherGang, Set: launcher, Count: 1, Template: j.launcherTemplate(), OwnTopology: true}
		expected, _ = sources.Later{Expected: expected, Owner: owner}.Expect()
		stage.Expected = []gang.Expected{expected}
	}
	return q.Infer(stage)
}

// Amend frees a late launcher from its workers' topology. It often runs on a node outside their network, without that label.
func (s source) Amend(_ *sources.Query, d *gang.Declaration) {
	if sources.Is(d.Gang.Ref, s[0].Kind) && d.Set == launcher {
		d.Topology = gang.Topology{}
	}
}

// Package podgroup reads gangs from native scheduling.k8s.io PodGroups, and from
// the CompositePodGroups above them. A whole tree of groups is one gang.
package podgroup

import (
	"context"
	"slices"

	"k8s.io/api/scheduling/v1alpha3"
	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

type source struct {
	groups     sources.Named[scheduling.PodGroup, *scheduling.PodGroup]
	composites sources.Named[v1alpha3.CompositePodGroup, *v1alpha3.CompositePodGroup]
}

var _ sources.ConditionSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.groups.Kind = scheduling.SchemeGroupVersion.WithKind("PodGroup")
	s.groups.Resource = watch.Start[scheduling.PodGroup](ctx, env.Dynamic, scheduling.SchemeGroupVersion.WithResource("podgroups"), env.Changed, Alpha)
	s.composites.Kind = v1alpha3.SchemeGroupVersion.WithKind("CompositePodGroup")
	s.composites.Resource = watch.Start[v1alpha3.CompositePodGroup](ctx, env.Dynamic, v1alpha3.SchemeGroupVersion.WithResource("compositepodgroups"), env.Changed)
	return s, nil
}

func (s *source) HasSynced() bool { return s.groups.HasSynced() && s.composites.HasSynced() }

func (s *source) Serves(object gang.Ref) bool {
	return s.groups.Serves(object) || s.composites.Serves(object)
}

func (s *source) Live(ctx context.Context, object gang.Ref) (watch.Revision, error) {
	if s.composites.Serves(object) {
		return s.composites.Live(ctx, object)
	}
	return s.groups.Live(ctx, object)
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	named := q.Pod.Spec.SchedulingGroup
	if named == nil || named.PodGroupName == nil {
		return sources.Pass()
	}
	group, rev, err := s.groups.Find(q, *named.PodGroupName)
	id := gang.ID{Ref: rev.Ref}
	if err != nil {
		return sources.LookupFailed(id, gang.PodGroupNotFound, err)
	}
	spec := &group.Spec
	if len(spec.ResourceClaims) > 0 {
		return sources.Stopped(id, gang.Waitf(gang.Unsupported,
			"PodGroup %q has resourceClaims, which only kube-scheduler's own group scheduling can reserve; name one ResourceClaim in every pod instead", group.Name))
	}

	// A basic group that has a parent or a topology is a gang with a minimum of one.
	d := gang.Declaration{Gang: id, Basis: rev, Min: 1, Topology: Topology(spec.SchedulingConstraints), Priority: priority(spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy)}
	d.DeclareInseparable(spec.DisruptionMode != nil && spec.DisruptionMode.All != nil)
	switch policy := spec.SchedulingPolicy.Gang; {
	case policy != nil && q.Owner != nil && q.Owner.SizesGroup && sources.ControllerOf(group) == q.Controller:
		// The Job controller writes its parallelism here, even if the Job has fewer completions.
		d.Min = gang.All
	case policy != nil:
		d.Min, d.Problem = sources.GroupMinimum("minCount", policy.MinCount)
	case spec.ParentCompositePodGroupName != nil || d.Topology.Required != "":
	case q.Owner != nil && !q.Owner.HasPolicy && sources.ControllerOf(group) == q.Controller:
		// The Job controller gives every Job a basic group, which nobody chose.
		return sources.Pass()
	default:
		return sources.Alone()
	}
	return s.addParents(q, d, spec.ParentCompositePodGroupName)
}

// addParents makes a declaration a part of each composite group above it.
func (s *source) addParents(q *sources.Query, d gang.Declaration, parent *string) sources.Answer {
	own := d.Gang
	for parent != nil {
		// This also ends a cycle.
		if len(d.Parts)+1 == scheduling.WorkloadMaxTreeDepth {
			return sources.Stopped(own, gang.Waitf(gang.InvalidValue, "the groups above PodGroup %q are nested more than %d deep, or form a cycle",
				own.Name, scheduling.WorkloadMaxTreeDepth))
		}
		composite, rev, err := s.composites.Find(q, *parent)
		if err != nil {
			return sources.LookupFailed(own, gang.PodGroupNotFound, err)
		}
		spec := &composite.Spec
		below := gang.Part{Kind: d.Gang.Kind, Name: d.Gang.Name, Min: d.Min, MinParts: d.MinParts, Topology: d.Topology, Basis: d.Basis}
		d = gang.Declaration{
			Gang: gang.ID{Ref: rev.Ref}, Basis: rev, Problem: d.Problem,
			Parts:    slices.Insert(d.Parts, 0, below),
			Priority: priority(spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy),
			// Under a basic policy each child starts by itself.
			MinParts: 1,
		}
		d.DeclareInseparable(spec.DisruptionMode != nil && spec.DisruptionMode.All != nil)
		if policy := spec.SchedulingPolicy.Gang; policy != nil {
			if d.MinParts = int(policy.MinGroupCount); d.MinParts < 1 || d.MinParts > gang.MaxGroups {
				d.Problem = gang.Waitf(gang.InvalidValue, "minGroupCount of CompositePodGroup %q is %d; it must be from 1 to %d", composite.Name, d.MinParts, gang.MaxGroups)
			}
		}
		if c := spec.SchedulingConstraints; c != nil && len(c.Topology) > 0 {
			d.Topology.Required = c.Topology[0].Key
		}
		parent = spec.ParentCompositePodGroupName
	}
	return sources.Member(d)
}

// Topology reads a group's or a template's constraints. The API allows one key.
func Topology(constraints *scheduling.PodGroupSchedulingConstraints) gang.Topology {
	if constraints == nil || len(constraints.Topology) == 0 {
		return gang.Topology{}
	}
	return gang.Topology{Required: constraints.Topology[0].Key}
}

func priority[Policy ~string](class string, value *int32, policy *Policy) gang.Priority {
	// Admission writes 0 into a group that names no class.
	p := ptr.Deref(value, 0)
	return gang.Priority{Value: p, Set: p != 0 || class != "", NeverPreempts: ptr.Deref(policy, "") == Policy(scheduling.PreemptNever)}
}

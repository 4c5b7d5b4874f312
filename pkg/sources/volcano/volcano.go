// Package volcano reads gangs from Volcano's PodGroups, and from its annotation on an owner.
// A group's status is left alone: a running Volcano takes every PodGroup for its own, and would fight over it.
package volcano

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

const (
	groupKey = "scheduling.k8s.io/group-name"
	taskKey  = "volcano.sh/task-spec"
)

var version = schema.GroupVersion{Group: "scheduling.volcano.sh", Version: "v1beta1"}

type podGroup struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		sources.GroupSpec
		MinTaskMember map[string]int32 `json:"minTaskMember"`
	} `json:"spec"`
}

func (g *podGroup) tasks() []string { return slices.Sorted(maps.Keys(g.Spec.MinTaskMember)) }

// Validate implements watch.Validator.
func (g *podGroup) Validate() error {
	return sources.CheckRoles(g.tasks(), func(task string) string { return task })
}

type source struct {
	sources.Named[podGroup, *podGroup]
}

var _ sources.NamedSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.Kind = version.WithKind("PodGroup")
	s.Resource = watch.Start[podGroup](ctx, env.Dynamic, version.WithResource("podgroups"), env.Changed)
	return s, nil
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	name := sources.ObjectName(q.Pod.Annotations[groupKey])
	// Volcano's controller annotates pods one by one, which must not move them from gang to gang.
	generated := isGenerated(q, name)
	if owner := annotatedOwner(q); owner != nil && (name == "" || generated) {
		return declareOwner(q, owner)
	}
	if name == "" {
		return sources.Pass()
	}
	group, rev, err := s.Find(q, name)
	if generated && (err != nil || group.Spec.MinMember <= 1) {
		return sources.Pass() // Nobody has asked for this group, or for its minimum.
	}
	if err != nil {
		return sources.LookupFailed(gang.ID{Ref: rev.Ref}, gang.PodGroupNotFound, err)
	}
	d := group.Spec.Declare(rev)

	sum, own := int64(0), cmp.Or(q.Pod.Annotations[taskKey], q.Pod.Labels[taskKey])
	for _, task := range group.tasks() {
		role := gang.Part{Kind: gang.RoleKind, Name: task, Min: gang.Minimum(max(group.Spec.MinTaskMember[task], 0))}
		if d.Roles, sum = append(d.Roles, role), sum+int64(role.Min); task == own {
			d.Parts = []gang.Part{role}
		}
	}
	// Volcano ignores tasks that ask for more than the group does.
	if sum > int64(group.Spec.MinMember) {
		d.Roles, d.Parts = nil, nil
	}
	return sources.Member(d)
}

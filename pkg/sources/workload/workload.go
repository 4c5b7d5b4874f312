// Package workload reads gangs from the templates of native scheduling.k8s.io
// Workloads, which pods name with muster.dev/workload.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/podgroup"
	"muster.dev/muster/pkg/sources/watch"
)

type source struct {
	sources.Named[scheduling.Workload, *scheduling.Workload]
	priorityClasses *watch.Resource[schedulingv1.PriorityClass]
}

var (
	_ sources.NamedSource    = (*source)(nil)
	_ sources.PrioritySource = (*source)(nil)
)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.Kind = scheduling.SchemeGroupVersion.WithKind("Workload")
	s.Resource = watch.Start[scheduling.Workload](ctx, env.Dynamic, scheduling.SchemeGroupVersion.WithResource("workloads"), env.Changed, podgroup.Alpha)
	s.priorityClasses = watch.Start[schedulingv1.PriorityClass](ctx, env.Dynamic, schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"), env.Changed)
	return s, nil
}

func (s *source) HasSynced() bool { return s.Named.HasSynced() && s.priorityClasses.HasSynced() }

func (s *source) Declare(q *sources.Query) sources.Answer {
	name, nameErr := q.Value(gang.KeyWorkload)
	templateName, templateErr := q.Value(gang.KeyWorkloadTemplate)
	switch {
	case nameErr != nil || templateErr != nil:
		return sources.Stopped(q.Self(), sources.Invalid(cmp.Or(nameErr, templateErr)))
	case name == "" && templateName != "":
		return sources.Stopped(q.Self(), gang.Waitf(gang.InvalidValue, "%s is %q, but %s is not set", gang.KeyWorkloadTemplate, templateName, gang.KeyWorkload))
	case name == "":
		return sources.Pass()
	}

	workload, rev, err := s.Find(q, sources.ObjectName(name))
	// A Workload is only a template: the pods of each owner are a gang of their own.
	id := gang.ID{Ref: q.Controller}
	for owner := range q.Owners() {
		// A Deployment counts the pods of all its ReplicaSets.
		if owner.UID == q.Owner.Headcount.Owner {
			id.Ref = owner.Ref
		}
	}
	if id.UID == "" {
		id.Ref = rev.Ref
	}
	if err != nil {
		return sources.LookupFailed(id, gang.WorkloadNotFound, err)
	}
	template, err := pick(workload, sources.ObjectName(templateName))
	if err == nil {
		err = matches(q, workload, template)
	}
	if err != nil {
		return sources.Stopped(id, gang.Waitf(gang.WorkloadMismatch, "%v", err))
	}
	if template.SchedulingPolicy.Gang == nil && template.SchedulingConstraints == nil {
		return sources.Alone()
	}
	if len(workload.Spec.PodGroupTemplates) > 1 {
		id.Part = template.Name
	}
	d := gang.Declaration{Gang: id, Basis: rev, Topology: podgroup.Topology(template.SchedulingConstraints)}
	d.DeclareInseparable(template.DisruptionMode != nil && template.DisruptionMode.All != nil)
	if d.Min = 1; template.SchedulingPolicy.Gang != nil {
		d.Min, d.Problem = sources.GroupMinimum("minCount", template.SchedulingPolicy.Gang.MinCount)
	}
	if d.Priority, err = s.priority(q, template); err != nil {
		d.Problem = gang.Waitf(gang.WorkloadMismatch, "%v", err)
	}
	return sources.Member(d)
}

// matches checks that a Workload can be meant for the pod's owner.
func matches(q *sources.Query, workload *scheduling.Workload, template *scheduling.PodGroupTemplate) error {
	if want := workload.Spec.ControllerRef; want != nil {
		is := func(ref gang.Ref) bool {
			return ref.Kind == want.Kind && ref.Name == want.Name && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == want.APIGroup
		}
		// The last known owner may name one more, of a kind that no source knows.
		found := is(q.Controller)
		for owner := range q.Owners() {
			found = found || is(sources.ControllerOf(owner.Object))
		}
		if self := q.Self(); !found {
			return fmt.Errorf("the controllerRef of Workload %q is %s %q in API group %q, but the pods are those of %s %q",
				workload.Name, want.Kind, want.Name, want.APIGroup, self.Kind, self.Name)
		}
	}
	if policy := template.SchedulingPolicy.Gang; policy != nil && q.Owner != nil && int(policy.MinCount) > q.Owner.Headcount.Full {
		return fmt.Errorf("template %q of Workload %q has minCount %d, but %s %q runs at most %s at once",
			template.Name, workload.Name, policy.MinCount, q.Owner.Kind, q.Owner.Name, gang.Quantify(q.Owner.Headcount.Full, "pod"))
	}
	return nil
}

// priority resolves a template's class. Admission checks the priority of a pod
// or a PodGroup, but not a template's, so a bare number there is not trusted.
func (s *source) priority(q *sources.Query, template *scheduling.PodGroupTemplate) (gang.Priority, error) {
	name, never := template.PriorityClassName, ptr.Deref(template.PreemptionPolicy, "") == scheduling.PreemptNever
	if name == "" {
		return gang.Priority{NeverPreempts: never}, nil
	}
	q.DependOn(s.priorityClasses.Key("", name))
	class, _, err := s.priorityClasses.Get("", name)
	if err != nil {
		return gang.Priority{}, fmt.Errorf("PriorityClass %q of template %q %w", name, template.Name, err)
	}
	priority := priorityOf(class)
	priority.NeverPreempts = priority.NeverPreempts || never
	return priority, nil
}

// PriorityOf implements sources.PrioritySource.
func (s *source) PriorityOf(q *sources.Query, name string) gang.Priority {
	classes, err := s.priorityClasses.List()
	i := slices.IndexFunc(classes, func(c *schedulingv1.PriorityClass) bool { return c.Name == name || name == "" && c.GlobalDefault })
	if i >= 0 {
		name = classes[i].Name
	}
	q.DependOn(s.priorityClasses.Key("", name))
	if i < 0 {
		return gang.Priority{Set: name == "" && err == nil} // Without a default class, such a pod gets 0.
	}
	return priorityOf(classes[i])
}

func priorityOf(class *schedulingv1.PriorityClass) gang.Priority {
	return gang.Priority{Value: class.Value, Set: true, NeverPreempts: ptr.Deref(class.PreemptionPolicy, "") == v1.PreemptNever}
}

// pick returns the named template, or without a name the only one.
func pick(workload *scheduling.Workload, name string) (*scheduling.PodGroupTemplate, error) {
	templates := workload.Spec.PodGroupTemplates
	var names []string
	for i := range templates {
		if templates[i].Name == name || name == "" && len(templates) == 1 {
			return &templates[i], nil
		}
		names = append(names, templates[i].Name)
	}
	return nil, fmt.Errorf("%s is %q, but the pod group templates of Workload %q are %q", gang.KeyWorkloadTemplate, name, workload.Name, names)
}

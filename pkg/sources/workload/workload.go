// Package workload reads gangs from the templates of native scheduling.k8s.io
// Workloads, which pods name with muster.dev/workload.
package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	schedulingv1 "k8s.io/api/scheduling/v1"
	scheduling "k8s.io/api/scheduling/v1beta1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/podgroup"
	"muster.dev/muster/pkg/sources/watch"
)

type source struct {
	sources.Named[scheduling.Workload, *scheduling.Workload]
	priorityClasses *watch.Resource[schedulingv1.PriorityClass]
}

var _ sources.NamedSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.Kind = scheduling.SchemeGroupVersion.WithKind("Workload")
	s.Resource = watch.Start[scheduling.Workload](ctx, env.Dynamic, scheduling.SchemeGroupVersion.WithResource("workloads"), env.Changed)
	s.priorityClasses = watch.Start[schedulingv1.PriorityClass](ctx, env.Dynamic, schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"), env.Changed)
	return s, nil
}

func (s *source) HasSynced() bool { return s.Named.HasSynced() && s.priorityClasses.HasSynced() }

func (s *source) Declare(q *sources.Query) sources.Answer {
	name, nameErr := q.Value(gang.KeyWorkload)
	templateName, templateErr := q.Value(gang.KeyWorkloadTemplate)
	switch {
	case nameErr != nil || templateErr != nil:
		return sources.Stopped(q.Self(), sources.Invalid(errors.Join(nameErr, templateErr)))
	case name == "" && templateName != "":
		return sources.Stopped(q.Self(), gang.Waitf(gang.InvalidValue, "%s is %q, but %s is not set", gang.KeyWorkloadTemplate, templateName, gang.KeyWorkload))
	case name == "":
		return sources.Pass()
	}

	// Neither an object's name nor a template's has capitals.
	workload, basis, err := s.Find(q, strings.ToLower(name))
	// A Workload is a pattern: each owner of pods is a gang of its own.
	id := gang.ID{Ref: q.Controller}
	if id.UID == "" {
		id.Ref = basis.Ref
	}
	if err != nil {
		return sources.Stopped(id, gang.Waitf(gang.WorkloadNotFound, "%v", err))
	}
	template, err := pick(workload, strings.ToLower(templateName))
	if err != nil {
		return sources.Stopped(id, gang.Waitf(gang.WorkloadMismatch, "%v", err))
	}
	if template.SchedulingPolicy.Gang == nil && template.SchedulingConstraints == nil {
		return sources.Alone()
	}
	if len(workload.Spec.PodGroupTemplates) > 1 {
		id.Part = template.Name
	}
	d := gang.Declaration{Gang: id, Basis: basis, Topology: podgroup.Topology(template.SchedulingConstraints)}
	if d.Min = 1; template.SchedulingPolicy.Gang != nil {
		d.Min, d.Problem = sources.GroupMinimum("minCount", template.SchedulingPolicy.Gang.MinCount)
	}
	if d.Priority, err = s.priority(q, template); err != nil {
		d.Problem = gang.Waitf(gang.WorkloadMismatch, "%v", err)
	}
	return sources.Member(d)
}

// priority resolves a template's class. Admission checks the priority of a pod
// or a PodGroup, but not a template's, so a bare number there is not trusted.
func (s *source) priority(q *sources.Query, template *scheduling.PodGroupTemplate) (gang.Priority, error) {
	name := template.PriorityClassName
	if name == "" {
		return gang.Priority{}, nil
	}
	q.DependOn(s.priorityClasses.Key("", name))
	class, _, err := s.priorityClasses.Get("", name)
	if err != nil {
		return gang.Priority{}, fmt.Errorf("PriorityClass %q of template %q %w", name, template.Name, err)
	}
	return gang.Priority{Value: class.Value, Set: true}, nil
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

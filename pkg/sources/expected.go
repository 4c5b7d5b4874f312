package sources

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"muster.dev/muster/pkg/gang"
)

const volcanoGroupKey = "scheduling.k8s.io/group-name"

// Later is pods that an owner will make, as its source foretells them without reading their keys.
type Later struct {
	gang.Expected
	// Owner is the innermost of their owners whose keys apply to them.
	Owner *Owner
	// InGroup is set if Gang is that of a PodGroup which they will name.
	InGroup bool
	// KeepSet is set if the source gives them their Set also in a gang that muster.dev/gang names.
	KeepSet bool
}

// Expect gives the pods the gang and the topology that their keys ask for, and returns the minimum that those state.
// It expects none if their gang cannot be foretold: room that is held for the wrong gang would keep them out.
func (l Later) Expect() (gang.Expected, gang.Minimum) {
	if l.Template == nil {
		return l.Expected, gang.Unstated
	}
	e, q := l.Expected, &Query{Pod: PodOf(l.Template), Owner: l.Owner}
	workload, workloadErr := q.Value(gang.KeyWorkload)
	name, nameErr := q.Value(gang.KeyGang)
	minimum, minimumErr := q.MinCount()
	required, requiredErr := q.topologyKey(gang.KeyRequiredTopology)
	preferred, preferredErr := q.topologyKey(gang.KeyPreferredTopology)
	if !e.OwnTopology {
		e.Topology, e.OwnTopology = gang.Topology{Required: required, Preferred: preferred}, true
	}
	// The cases are in the order in which sources are asked.
	switch {
	case cmp.Or(workloadErr, nameErr, minimumErr, requiredErr, preferredErr) != nil:
		e.Count = 0 // The pods report a bad value themselves.
	case l.InGroup:
	case GroupOf(q.Pod) != "", workload != "":
		e.Count = 0
	case name != "" && l.KeepSet:
		e.Gang = gang.ID{Ref: gang.Ref{Namespace: e.Gang.Namespace, Name: name}}
	case name != "", minimum == 1:
		e.Count = 0
	}
	return e, minimum
}

// GroupOf returns the name of the PodGroup, of any project, that a pod asks for.
func GroupOf(pod *v1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return ObjectName(cmp.Or(pod.Labels[v1alpha1.PodGroupLabel], pod.Annotations[volcanoGroupKey]))
}

// PodOf returns a pod that shares its fields with a template.
func PodOf(template *v1.PodTemplateSpec) *v1.Pod {
	return &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// PrioritySource is a Source that reads PriorityClasses.
type PrioritySource interface {
	Source
	// PriorityOf returns what admission gives to a pod with a priorityClassName, which may be empty. It is not set if that is unknown.
	PriorityOf(q *Query, class string) gang.Priority
}

// plannable keeps the expected pods that Muster will place, and gives them their priority and topology.
func (c *Chain) plannable(q *Query, d *gang.Declaration) []gang.Expected {
	total := 0
	expected := slices.DeleteFunc(slices.Clone(d.Expected), func(e gang.Expected) bool {
		if e.Count <= 0 || e.Template == nil || e.Template.Spec.NodeName != "" || !c.ours(&v1.Pod{Spec: v1.PodSpec{SchedulerName: e.Template.Spec.SchedulerName}}) {
			return true
		}
		total += e.Count
		return false
	})
	if total == 0 || total > gang.MaxMinimum {
		return nil // Their own gang will be told of the limit.
	}
	for i := range expected {
		e := &expected[i]
		if !e.OwnTopology {
			e.Topology = d.Topology
		}
		switch class := e.Template.Spec.PriorityClassName; {
		case e.Gang == d.Gang && d.Priority.Set: // A group's priority comes before that of its pods.
		case total == 1 && class == "": // A launcher or a submitter rarely names a class, and must not keep its gang from preempting.
		default:
			e.Priority = c.priorityOf(q, class)
		}
	}
	return expected
}

func (c *Chain) priorityOf(q *Query, class string) gang.Priority {
	for _, source := range c.sources {
		if classes, ok := source.(PrioritySource); ok {
			return classes.PriorityOf(q, class)
		}
	}
	return gang.Priority{}
}

package spark

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const volcanoGroupKey = "scheduling.k8s.io/group-name"

// expected returns the executors of the query's pod, a driver with the given declaration.
func (p *pods) expected(q *sources.Query, app gang.Ref, driver *gang.Declaration) []gang.Expected {
	template := p.executor
	if template.Spec.SchedulerName == "" && p.driver.Spec.SchedulerName == "" {
		// What gave the driver its scheduler, such as an admission policy, will give the executors theirs.
		template = template.DeepCopy()
		template.Spec.SchedulerName = q.Pod.Spec.SchedulerName
	}
	executor := &sources.Query{Pod: podOf(template), Owner: &sources.Owner{Object: q.Owner.Object}}
	id, known := p.gangOf(executor, q, app, driver)
	if !known {
		return nil // Room that is held for the wrong gang would keep the executors out.
	}
	// The executors report bad values themselves.
	required, _ := executor.Value(gang.KeyRequiredTopology)
	preferred, _ := executor.Value(gang.KeyPreferredTopology)
	return []gang.Expected{{Gang: id, Set: executorRole, Count: p.initial, Template: template, Topology: gang.Topology{Required: required, Preferred: preferred}, OwnTopology: true}}
}

// gangOf foretells the gang of an executor, in the order in which sources are asked.
func (p *pods) gangOf(executor, q *sources.Query, app gang.Ref, driver *gang.Declaration) (_ gang.ID, known bool) {
	group, driverGroup := groupOf(executor.Pod), groupOf(q.Pod)
	if groupOf(podOf(p.driver)) == "" {
		group = cmp.Or(group, driverGroup) // The operator has made it, for all pods.
	}
	workload, workloadErr := executor.Value(gang.KeyWorkload)
	name, nameErr := executor.Value(gang.KeyGang)
	minimum, minimumErr := executor.MinCount()
	switch {
	case group != "":
		return driver.Gang, group == driverGroup
	case workload != "" || cmp.Or(workloadErr, nameErr, minimumErr) != nil:
		return gang.ID{}, false
	case name != "":
		return gang.ID{Ref: gang.Ref{Namespace: app.Namespace, Name: name}}, true
	}
	return executorsOf(app, q.Pod), minimum != 1
}

// groupOf returns the name of the PodGroup, of any project, that a pod asks for.
func groupOf(pod *v1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return sources.ObjectName(cmp.Or(pod.Labels[v1alpha1.PodGroupLabel], pod.Annotations[volcanoGroupKey]))
}

func podOf(template *v1.PodTemplateSpec) *v1.Pod {
	return &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

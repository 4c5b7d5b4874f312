package spark

import (
	"cmp"
	"slices"
	"strconv"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// expected returns the executors of the query's pod, a driver with the given declaration.
func (p *pods) expected(q *sources.Query, app gang.Ref, driver *gang.Declaration) []gang.Expected {
	template := p.executor
	if template.Spec.SchedulerName == "" && p.driver.Spec.SchedulerName == "" {
		// What gave the driver its scheduler, such as an admission policy, will give the executors theirs.
		template = template.DeepCopy()
		template.Spec.SchedulerName = q.Pod.Spec.SchedulerName
	}
	executors := sources.Later{
		Expected: gang.Expected{Gang: executorsOf(app, q.Pod), Set: executorRole, Count: p.initial, Template: template},
		Owner:    &sources.Owner{Object: q.Owner.Object}, KeepSet: true,
	}
	group, driverGroup := sources.GroupOf(sources.PodOf(template)), sources.GroupOf(q.Pod)
	if sources.GroupOf(sources.PodOf(p.driver)) == "" {
		group = cmp.Or(group, driverGroup) // The operator has made it, for all pods.
	}
	if group != "" && group == driverGroup {
		executors.Gang, executors.InGroup = driver.Gang, true
	}
	e, _ := executors.Expect() // Spark asks for them all, whatever their minimum.
	return []gang.Expected{e}
}

// expects reports whether an executor is among those that its driver has found room for. Spark numbers them from 1.
func (a *application) expects(executor *sources.Query) bool {
	id, _ := strconv.Atoi(executor.Pod.Labels[executorIDLabel])
	return a.pods != nil && executor.Owner != nil && max(id, 1) <= a.pods.initial
}

// refinesGang reports whether a pod has keys that would be lost on it without a gang.
func refinesGang(q *sources.Query) bool {
	return slices.ContainsFunc([]string{gang.KeyRequiredTopology, gang.KeyPreferredTopology, gang.KeyDisruption, gang.KeyRole}, func(key string) bool {
		value, err := q.Value(key)
		return value != "" || err != nil
	})
}

package preemption

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// FindMove plans a whole gang, of the given pods, as if its bound members had left. It returns nil if there is no room,
// or if the gang can be mended where it is once the pods that are terminating have gone.
func FindMove(cluster Cluster, r Request, tally gang.Tally, pods, bound []*v1.Pod) ([]*v1.Pod, error) {
	terminating := cluster.Pods(nil, func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })
	if mended, err := planWithout(cluster, slices.DeleteFunc(terminating, func(p *Pod) bool { return r.terminationOf(p) != leaving })); mended != nil || err != nil {
		return nil, err
	}
	own := uidsOf(bound)
	leaving := cluster.Pods(nil, func(pod *v1.Pod) bool { return own.Has(pod.UID) })
	dryRun, err := cluster.DryRunOf(tally, pods)
	if err != nil {
		return nil, err
	}
	return r.choose(dryRun, leaving, func(*Pod, *contention.Candidate) {}, func(whatIf contention.WhatIf, problem contention.VictimProblem) bool {
		_, fits := whatIf.Without(problem.Occupants)
		return fits
	})
}

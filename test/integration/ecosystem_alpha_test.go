//go:build ecosystem

package integration

import (
	"testing"

	"muster.dev/muster/test/cluster"
)

func TestEcosystemSparkSubmissionsOnTheAlphaGroupsOfKubernetes136(t *testing.T) {
	s := begin(t, private(t, cluster.Options{Version: cluster.V136, APIServerFlags: []string{
		"--feature-gates=GenericWorkload=true,GangScheduling=true,WorkloadAwarePreemption=true", "--runtime-config=scheduling.k8s.io/v1alpha2=true",
	}}))
	s.nodes(1, "cpu=3")
	s.apply(`{apiVersion: scheduling.k8s.io/v1alpha2, kind: Workload, metadata: {name: pi}, spec: {podGroupTemplates: [{name: executors, disruptionMode: PodGroup, %s}]}}`, gangPolicy(3))
	submit := func(name string) *crew {
		s.apply(`{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: %s}, spec: {disruptionMode: PodGroup, %s,
		  podGroupTemplateRef: {workload: {workloadName: pi, podGroupTemplateName: executors}}}}`, name, gangPolicy(3))
		return s.pods(name, 2, inPodGroup(name))
	}
	s.pods("driver", 1).runs(1)
	stale := submit("first")
	stale.waits(2, "MembersMissing", "only 2 of 3")

	retry := submit("second")
	retry.add(1)
	retry.waits(3, "Unschedulable", `Gang "second" (PodGroup)`)
	s.conditionIs("podgroups.scheduling.k8s.io/second", "PodGroupScheduled=False")
	s.nodes(1, "cpu=4")
	retry.runs(3)
	s.conditionIs("podgroups.scheduling.k8s.io/second", "PodGroupScheduled=True")
	stale.waits(2, "MembersMissing")

	s.job("named", 3, 9, map[string]string{"muster.dev/workload": "pi"}).runs(3)
}

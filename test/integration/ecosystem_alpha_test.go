//go:build ecosystem

package integration

import (
	"testing"

	"muster.dev/muster/test/cluster"
)

func TestEcosystemSparkSubmissionsOnTheAlphaGroupsOfKubernetes136(t *testing.T) {
	f := startFixture(t, privatePlane(t, cluster.Options{Version: cluster.V136, APIServerFlags: []string{
		"--feature-gates=GenericWorkload=true,GangScheduling=true,WorkloadAwarePreemption=true", "--runtime-config=scheduling.k8s.io/v1alpha2=true",
	}}))
	f.nodes(1, "cpu=3")
	f.apply(`{apiVersion: scheduling.k8s.io/v1alpha2, kind: Workload, metadata: {name: pi}, spec: {podGroupTemplates: [{name: executors, disruptionMode: PodGroup, %s}]}}`, gangPolicy(3))
	submit := func(name string) *podSet {
		f.apply(`{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: %s}, spec: {disruptionMode: PodGroup, %s,
		  podGroupTemplateRef: {workload: {workloadName: pi, podGroupTemplateName: executors}}}}`, name, gangPolicy(3))
		return f.pods(name, 2, inPodGroup(name))
	}
	f.pods("driver", 1).runs(1)
	stale := submit("first")
	stale.waits(2, "MembersMissing", "only 2 of 3")

	retry := submit("second")
	retry.add(1)
	retry.waits(3, "Unschedulable", `Gang "second" (PodGroup)`)
	f.conditionIs("podgroups.scheduling.k8s.io/second", "PodGroupScheduled=False")
	f.nodes(1, "cpu=4")
	retry.runs(3)
	f.conditionIs("podgroups.scheduling.k8s.io/second", "PodGroupScheduled=True")
	stale.waits(2, "MembersMissing")

	f.job("named", 3, 9, map[string]string{"muster.dev/workload": "pi"}).runs(3)
}

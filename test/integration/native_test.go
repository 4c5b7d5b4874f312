package integration

import (
	"fmt"
	"testing"

	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

// groupSays waits until the condition of the PodGroup "train", as "Status Reason: message", has all the phrases.
func (f *fixture) groupSays(phrases ...string) {
	f.t.Helper()
	f.eventually(func() error {
		group, err := f.Client.SchedulingV1beta1().PodGroups(f.namespace).Get(f.ctx, "train", metav1.GetOptions{})
		f.must(err)
		var said string
		if c := meta.FindStatusCondition(group.Status.Conditions, scheduling.PodGroupInitiallyScheduled); c != nil {
			said = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
		}
		if !contains(said, phrases) {
			return fmt.Errorf("the PodGroup says %q, want %q", said, phrases)
		}
		return nil
	})
}

func (f *fixture) workload(name, templates string) {
	f.t.Helper()
	f.apply(`{apiVersion: scheduling.k8s.io/v1beta1, kind: Workload, metadata: {name: %s}, spec: {podGroupTemplates: [%s]}}`, name, templates)
}

func TestNativeGroupsConditionFollowsItsGang(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(2, "cpu=1")
	train := f.pods("train", 2, inPodGroup("train"))
	train.waits(2, "PodGroupNotFound")
	f.podGroup("train", gangPolicy(4))
	f.groupSays("False MembersMissing", "only 2 of 4")
	train.add(2)
	f.groupSays("False Unschedulable", "2 of 4 pods fit; the other 2 need cpu: 1 each. 2 nodes: 2 Insufficient cpu.")
	f.nodes(1, "cpu=1")
	f.groupSays("3 of 4 pods fit; the other, train-3, needs cpu: 1. 3 nodes: 3 Insufficient cpu.")
	train.waits(4, "Unschedulable")

	f.podGroup("train", gangPolicy(3))
	train.runs(3)
	f.groupSays("True Scheduled")

	// Once the condition is True, it stays so.
	f.remove("train-3", "train-0", "train-1")
	train.add(1)
	train.waitsPartlyBound(1, 1, "MembersMissing")
	f.groupSays("True Scheduled")
}

func TestNativeBasicGroupIsNoGangEvenForAJob(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=2")
	f.podGroup("loose", "schedulingPolicy: {basic: {}}")
	f.job("train", 3, 3, nil, inPodGroup("loose")).runs(2)
}

func TestNativeGroupThatTheJobControllerMadeUnaskedIsNoOptOut(t *testing.T) {
	f := startFixture(t, privatePlane(t, cluster.Options{NativeGroups: true, FeatureGates: []string{"WorkloadWithJob=true"}}))
	f.nodes(1, "cpu=2")
	train := f.job("train", 3, 3, nil)
	train.waits(3, "Unschedulable", `Gang "train" (Job)`)
	if _, pending := train.list(); pending[0].Spec.SchedulingGroup == nil {
		t.Fatal("the Job controller made no group")
	}

	// A group that was asked for gets the Job's parallelism, which this one never reaches.
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: asked}, spec: {parallelism: 8, completions: 2, scheduling: {schedulingPolicy: {gang: {}}},
	  template: {metadata: {labels: {set: asked}}, spec: {schedulerName: muster, restartPolicy: Never, containers: [{name: main, image: busybox}]}}}}`)
	f.pods("asked", 0).runs(2)
}

func TestNativeGroupsPriorityOutranksItsMembers(t *testing.T) {
	f := newFixture(t, native)
	f.nodes(1, "cpu=2")
	f.urgent()
	older := f.gang("older", 2)
	f.podGroup("high", gangPolicy(2)+", priorityClassName: urgent")
	high := f.pods("high", 2, inPodGroup("high"))
	f.startMuster()
	high.runs(2)
	older.waits(2, "Unschedulable")
}

func TestNativeGroupsWorkWhenAFlagTurnsOnTheSchedulersOwn(t *testing.T) {
	f := newFixture(t, native)
	f.startMuster("--feature-gates=GenericWorkload=true,TopologyAwareWorkloadScheduling=true")
	f.nodes(1, "cpu=1")
	f.podGroup("train", gangPolicy(2))
	f.pods("train", 2, inPodGroup("train")).waits(2, "Unschedulable", `Gang "train" (PodGroup) waits`)
}

func TestNativeWorkloadMakesAGangOfEachOwner(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=4")
	named := map[string]string{"muster.dev/workload": "training"}
	first := f.job("first", 3, 9, named)
	first.waits(3, "WorkloadNotFound", `Workload "training" does not exist`)
	f.workload("training", "{name: workers, "+gangPolicy(3)+"}")
	first.runs(3)
	f.job("second", 3, 9, named).waits(3, "Unschedulable", `Gang "second" (Job)`)
}

func TestNativeWorkloadThatDoesNotMatchGivesBothValuesUntilEitherIsCorrected(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=16")
	named := func(name string) map[string]string { return map[string]string{"muster.dev/workload": name} }
	f.workload("five", "{name: workers, "+gangPolicy(5)+"}")
	grows, stays := f.job("grows", 3, 9, named("five")), f.job("stays", 3, 3, named("five"))
	grows.waits(3, "WorkloadMismatch", `has minCount 5, but Job "grows" runs at most 3 pods at once`)
	f.kubectl("patch", "job", "grows", `--patch={"spec":{"parallelism":5}}`)
	grows.runs(5)
	stays.waits(3, "WorkloadMismatch")
	f.workload("five", "{name: workers, "+gangPolicy(3)+"}")
	stays.runs(3)

	f.apply(`{apiVersion: scheduling.k8s.io/v1beta1, kind: Workload, metadata: {name: owned}, spec: {
	  controllerRef: {apiGroup: batch, kind: Job, name: owner}, podGroupTemplates: [{name: workers, %s}]}}`, gangPolicy(2))
	f.job("unrelated", 2, 2, named("owned")).waits(2, "WorkloadMismatch", `is Job "owner"`, `those of Job "unrelated"`)
	f.job("owner", 2, 2, named("owned")).runs(2)
}

func TestNativeWorkloadWithSeveralTemplates(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=8")
	f.workload("app", "{name: driver, schedulingPolicy: {basic: {}}}, {name: workers, "+gangPolicy(2)+"}")
	of := label("muster.dev/workload", "app")
	f.pods("driver", 1, of, label("muster.dev/workload-template", "driver")).runs(1)
	f.pods("vague", 1, of).waits(1, "WorkloadMismatch", `["driver" "workers"]`)
	workers := f.pods("workers", 1, of, label("muster.dev/workload-template", "workers"))
	workers.waits(1, "MembersMissing", `Gang "app" (Workload, workers)`)
	workers.add(1)
	workers.runs(2)
}

func TestNativeWorkloadsTemplateGivesItsPriority(t *testing.T) {
	f := newFixture(t, native)
	f.nodes(1, "cpu=2")
	f.urgent()
	older := f.gang("older", 2)
	f.workload("high", "{name: workers, priorityClassName: urgent, "+gangPolicy(2)+"}")
	high := f.pods("high", 2, label("muster.dev/workload", "high"))
	f.startMuster()
	high.runs(2)
	older.waits(2, "Unschedulable")
}

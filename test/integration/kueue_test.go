package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These tests use Kueue's real CRD, and write what its controller would.

// kueueAdmits makes an admitted Workload with pod sets such as "main=3".
func (f *fixture) kueueAdmits(name, metadata string, podSets ...string) {
	f.t.Helper()
	var specs, assignments []string
	for _, set := range podSets {
		set = strings.Replace(set, "=", `", "count": `, 1)
		specs = append(specs, `{"name": "`+set+`, "template": {}}`)
		assignments = append(assignments, `{"name": "`+set+`}`)
	}
	f.apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: %s, %s}, spec: {podSets: [%s]}}`, name, metadata, strings.Join(specs, ", "))
	f.kueueStatus(name, fmt.Sprintf(`"admission": {"clusterQueue": "all", "podSetAssignments": [%s]}`, strings.Join(assignments, ", ")))
}

func (f *fixture) kueueStatus(name, status string) {
	f.t.Helper()
	f.kubectl("patch", "workloads.kueue.x-k8s.io", name, "--subresource=status", "--type=merge", `--patch={"status": {`+status+`}}`)
}

func inKueuePodSet(workload, podSet string) podOption {
	return func(t *v1.PodTemplateSpec) {
		if t.Labels["kueue.x-k8s.io/podset"] = podSet; workload != "" {
			t.Annotations["kueue.x-k8s.io/workload"] = workload
		}
	}
}

func TestJobThatKueueAdmittedInPartIsAGangOfThatPart(t *testing.T) {
	f := newFixture(t, operators)
	writes := f.recordWrites()
	f.startMuster()
	f.nodes(2, "cpu=1")
	f.kueueAdmits("train", "", "main=3")
	train := f.job("train", 3, 8, nil, inKueuePodSet("train", "main"))
	train.waits(3, "Unschedulable", `Gang "train" (Job)`)
	f.kueueStatus("train", `"reclaimablePods": [{"name": "main", "count": 1}]`)
	train.runs(2)
	f.job("free", 3, 8, minCount("1"), requests(""), inKueuePodSet("train", "main")).runs(3)
	if paths := strings.Join(writes(), " "); strings.Contains(paths, "workloads") || strings.Contains(paths, "/jobs") {
		t.Errorf("Muster wrote to %s", paths)
	}
}

func TestPodGroupOfKueueStartsWhenItsLastGateLifts(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=3")
	inGroup := label("kueue.x-k8s.io/pod-group-name", "group")
	driver := f.pods("driver", 1, inGroup, inKueuePodSet("", "a"))
	driver.waits(1, "WorkloadNotFound", `Kueue's Workload "group" does not exist`)
	workers := f.pods("workers", 1, inGroup, inKueuePodSet("", "b"))
	workers.add(1, schedulingGated)
	f.kueueAdmits("group", "", "a=1", "b=2")
	driver.waits(1, "MembersMissing", `Gang "group" (Workload) waits: only 2 of 3`)
	f.update("workers-1", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	workers.runs(2)
	driver.runs(1)
}

func TestReclaimablePodsAreNotTakenOffTwice(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=4")
	f.kueueAdmits("group", "", "a=4")
	group := f.pods("group", 4, label("kueue.x-k8s.io/pod-group-name", "group"))
	group.runs(4)
	group.end(1, v1.PodSucceeded)
	f.kueueStatus("group", `"reclaimablePods": [{"name": "a", "count": 1}]`)
	group.end(2, v1.PodFailed)
	group.add(1)
	group.waitsPartlyBound(1, 1, "MembersMissing", "only 2 of 3")
	group.add(1)
	group.runs(3)
}

func TestPodOfAnUnknownOwnerThatKueueAdmittedByItselfRuns(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=1")
	f.kubectl("create", "configmap", "unknown")
	step := f.pods("step", 1, f.owner("configmap/unknown").owns, inKueuePodSet("", "main"))
	f.kueueAdmits("step", fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: Pod, name: step-0, uid: %s, controller: true}]", f.owner("pod/step-0").UID), "main=1")
	step.runs(1)
}

func TestPodSetsOfAnUnknownOwnerAreNeverAddedUp(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=8")
	f.kubectl("create", "configmap", "unknown")
	unknown := f.owner("configmap/unknown")
	// Without Kueue's topology gate, only the owner leads to the Workload.
	cluster := f.pods("cluster", 1, unknown.owns, inKueuePodSet("", "cluster"))
	cluster.waits(1, "WorkloadNotFound")
	f.kueueAdmits("app", fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: unknown, uid: %s, controller: true}]", unknown.UID), "cluster=2", "submitter=1")
	cluster.waits(1, "MembersMissing", `Gang "app" (Workload, cluster) waits: only 1 of 2`)
	cluster.add(1)
	cluster.runs(2)
	f.pods("submitter", 1, unknown.owns, inKueuePodSet("", "submitter")).runs(1)
}

func TestOrderedStatefulSetThatKueueCountsInFullDoesNotDeadlock(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=3")
	f.kueueAdmits("db", "", "main=3")
	f.statefulSet(metav1.ObjectMeta{Name: "db"}, 3, appsv1.OrderedReadyPodManagement, inKueuePodSet("db", "main"), label("kueue.x-k8s.io/pod-group-name", "db")).becomesReady(3, "1")
}

func TestJobThatAnotherControllerManagesIsAGangLikeAnyOther(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=2")
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train}, spec: {managedBy: example.com/other, parallelism: 2, completions: 2,
	  template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}}`)
	train := f.pods("train", 1, f.owner("job/train").owns)
	train.waits(1, "MembersMissing", `Gang "train" (Job)`)
	train.add(1)
	train.runs(2)
}

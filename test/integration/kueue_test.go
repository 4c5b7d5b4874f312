package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These stories play Kueue against its real CRD.

// admit makes an admitted Workload with pod sets such as "main=3".
func (s *story) admit(name, metadata string, podSets ...string) {
	s.t.Helper()
	var specs, assignments []string
	for _, set := range podSets {
		set = strings.Replace(set, "=", `", "count": `, 1)
		specs = append(specs, `{"name": "`+set+`, "template": {}}`)
		assignments = append(assignments, `{"name": "`+set+`}`)
	}
	s.apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: %s, %s}, spec: {podSets: [%s]}}`, name, metadata, strings.Join(specs, ", "))
	s.kueueStatus(name, fmt.Sprintf(`"admission": {"clusterQueue": "all", "podSetAssignments": [%s]}`, strings.Join(assignments, ", ")))
}

func (s *story) kueueStatus(name, status string) {
	s.t.Helper()
	s.kubectl("patch", "workloads.kueue.x-k8s.io", name, "--subresource=status", "--type=merge", `--patch={"status": {`+status+`}}`)
}

func inPodSet(workload, podSet string) podOption {
	return func(t *v1.PodTemplateSpec) {
		if t.Labels["kueue.x-k8s.io/podset"] = podSet; workload != "" {
			t.Annotations["kueue.x-k8s.io/workload"] = workload
		}
	}
}

func TestJobThatKueueAdmittedInPartIsAGangOfThatPart(t *testing.T) {
	s := prepare(t, operators)
	writes := s.recordWrites()
	s.startMuster()
	s.nodes(2, "cpu=1")
	s.admit("train", "", "main=3")
	train := s.job("train", 3, 8, nil, inPodSet("train", "main"))
	train.waits(3, "Unschedulable", `Gang "train" (Job)`)
	s.kueueStatus("train", `"reclaimablePods": [{"name": "main", "count": 1}]`)
	train.runs(2)
	s.job("free", 3, 8, minCount("1"), asks(""), inPodSet("train", "main")).runs(3)
	if paths := strings.Join(writes(), " "); strings.Contains(paths, "workloads") || strings.Contains(paths, "/jobs") {
		t.Errorf("Muster wrote to %s", paths)
	}
}

func TestPodGroupOfKueueStartsWhenItsLastGateLifts(t *testing.T) {
	s := begin(t, operators)
	s.nodes(1, "cpu=3")
	inGroup := label("kueue.x-k8s.io/pod-group-name", "group")
	driver := s.pods("driver", 1, inGroup, inPodSet("", "a"))
	driver.waits(1, "WorkloadNotFound", `Kueue's Workload "group" does not exist`)
	workers := s.pods("workers", 1, inGroup, inPodSet("", "b"))
	workers.add(1, gated)
	s.admit("group", "", "a=1", "b=2")
	driver.waits(1, "MembersMissing", `Gang "group" (Workload) waits: only 2 of 3`, "label them muster.dev/min-count=1")
	s.update("workers-1", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	workers.runs(2)
	driver.runs(1)
}

func TestReclaimablePodsAreNotTakenOffTwice(t *testing.T) {
	s := begin(t, operators)
	s.nodes(1, "cpu=4")
	s.admit("group", "", "a=4")
	group := s.pods("group", 4, label("kueue.x-k8s.io/pod-group-name", "group"))
	group.runs(4)
	group.end(1, v1.PodSucceeded)
	s.kueueStatus("group", `"reclaimablePods": [{"name": "a", "count": 1}]`)
	group.end(2, v1.PodFailed)
	group.add(1)
	group.waitsBeside(1, 1, "MembersMissing", "only 2 of 3")
	group.add(1)
	group.runs(3)
}

func TestPodOfAnUnknownOwnerThatKueueAdmittedByItselfRuns(t *testing.T) {
	s := begin(t, operators)
	s.nodes(1, "cpu=1")
	s.kubectl("create", "configmap", "unknown")
	step := s.pods("step", 1, s.owner("configmap/unknown").owns, inPodSet("", "main"))
	s.admit("step", fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: Pod, name: step-0, uid: %s, controller: true}]", s.owner("pod/step-0").UID), "main=1")
	step.runs(1)
}

func TestPodSetsOfAnUnknownOwnerAreNeverAddedUp(t *testing.T) {
	s := begin(t, operators)
	s.nodes(1, "cpu=8")
	s.kubectl("create", "configmap", "unknown")
	unknown := s.owner("configmap/unknown")
	// Without Kueue's topology gate, only the owner leads to the Workload.
	cluster := s.pods("cluster", 1, unknown.owns, inPodSet("", "cluster"))
	cluster.waits(1, "WorkloadNotFound")
	s.admit("app", fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: unknown, uid: %s, controller: true}]", unknown.UID), "cluster=2", "submitter=1")
	cluster.waits(1, "MembersMissing", `Gang "app" (Workload, cluster) waits: only 1 of 2`)
	cluster.add(1)
	cluster.runs(2)
	s.pods("submitter", 1, unknown.owns, inPodSet("", "submitter")).runs(1)
}

func TestOrderedStatefulSetThatKueueCountsInFullDoesNotDeadlock(t *testing.T) {
	s := begin(t, operators)
	s.nodes(1, "cpu=3")
	s.admit("db", "", "main=3")
	s.statefulSet(metav1.ObjectMeta{Name: "db"}, 3, appsv1.OrderedReadyPodManagement, inPodSet("db", "main"), label("kueue.x-k8s.io/pod-group-name", "db")).becomes(3, "1")
}

func TestJobThatAnotherControllerManagesIsAGangLikeAnyOther(t *testing.T) {
	s := begin(t, operators)
	s.nodes(1, "cpu=2")
	s.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train}, spec: {managedBy: example.com/other, parallelism: 2, completions: 2,
	  template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}}`)
	train := s.pods("train", 1, s.owner("job/train").owns)
	train.waits(1, "MembersMissing", `Gang "train" (Job)`)
	train.add(1)
	train.runs(2)
}

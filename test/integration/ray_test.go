package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// These tests use KubeRay's real CRDs, and make what its operator would.

func rayReplica(name string) podOption { return label("ray.io/worker-group-replica-name", name) }

func TestRayReplicaOfSeveralHostsStartsWholeOrNotAtAll(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=7")
	ray := f.example("raycluster-multihost")
	f.pods("head", 1, ray.owns, rayGroup("headgroup")).runs(1)
	a, b := f.pods("a", 3, ray.owns, rayGroup("gpu"), rayReplica("gpu-a")), f.pods("b", 0, ray.owns, rayGroup("gpu"), rayReplica("gpu-b"))
	a.waits(3, "MembersMissing", `only 3 of 4 pods of unit "gpu-a" exist`)
	a.add(1)
	b.add(4)
	a.runs(4)
	b.waits(4, "Unschedulable", `no room for 4 pods of unit "gpu-b" at once`)

	f.remove("a-0")
	a.add(1)
	a.runs(4)
	f.nodes(1, "cpu=2")
	b.runs(4)
}

func TestRayClustersMinimumIsMadeOfWholeReplicas(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=7")
	ray := f.example("raycluster-multihost")
	f.kubectl("patch", "raycluster", "hosts", "--type=json", `--patch=[{"op": "replace", "path": "/spec/workerGroupSpecs/0/minReplicas", "value": 2}]`)
	// By name, the pods of the three replicas take turns.
	workers := f.pods("workers", 0, ray.owns, rayGroup("gpu"))
	for i := range 12 {
		workers.add(1, rayReplica(fmt.Sprint("gpu-", i%3)))
	}
	f.pods("head", 1, ray.owns, rayGroup("headgroup"))
	workers.waits(12, "Unschedulable", `no room for 8 pods of role "gpu" at once, in whole units of 4`)
	f.event("RayCluster/hosts", "Unschedulable", `6 of 8 pods of role "gpu" fit; the other 2 need`)
	f.nodes(1, "cpu=5")
	workers.waitsPartlyBound(8, 4, "Unschedulable", "4 pods of unit")
	_, pending := workers.list()
	for _, pod := range pending {
		if key := "ray.io/worker-group-replica-name"; pod.Labels[key] != pending[0].Labels[key] {
			t.Errorf("%s and %s wait, and are of different replicas", pod.Name, pending[0].Name)
		}
	}
}

func TestKeyIsCorrectedOrRemovedOnTheRayObjectThatTheUserWrote(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=9")
	const wrong = `"labels": {"muster.dev/min-count": "9"}`
	for _, kind := range []string{"rayjob", "rayservice"} {
		parent := f.example(kind, `{"metadata": {`+wrong+`}}`)
		ray := f.example("raycluster", strings.Replace(parent.patch(), `"ownerReferences"`, wrong+`, "ownerReferences"`, 1))
		head, workers := f.pods(kind+"-head", 1, ray.owns, rayGroup("headgroup")), f.pods(kind+"-workers", 1, ray.owns, rayGroup("gpu"))
		head.waits(1, "InvalidValue", "the minimum is 9")
		f.kubectl("label", kind, parent.Name, "--overwrite", "muster.dev/min-count=3")
		head.waits(1, "MembersMissing", "only 2 of 3 pods")
		f.kubectl("label", kind, parent.Name, "muster.dev/min-count-")
		head.waits(1, "MembersMissing", "only 2 of 4 pods")
		// The pods' message advises this label.
		f.kubectl("label", "raycluster", "ray", "--overwrite", "muster.dev/min-count=1")
		workers.runs(1)
		head.runs(1)
		f.kubectl("delete", "raycluster", "ray")
	}
}

func TestKeyIsCorrectedOnALeaderWorkerSetThatHasCopiedIt(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=3")
	set := f.example("leaderworkerset", `{"metadata": {"labels": {"muster.dev/min-count": "9"}}}`)
	leader := f.pods("serve", 1, set.owns, lwsMember("0", "0"))
	copied := f.owner("pod/serve-0").of("workers")
	copied.Labels = minCount("9")
	workers := f.statefulSet(copied, 2, appsv1.ParallelPodManagement, lwsMember("0", "1"))
	workers.waits(2, "InvalidValue", "the minimum is 9")
	f.kubectl("label", "leaderworkerset", "serve", "--overwrite", "muster.dev/min-count=3")
	workers.runs(2)
	leader.runs(1)
}

func TestRayJobsClusterStartsOnlyWithRoomForItsSubmitter(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=4")
	job := f.example("rayjob")
	ray := f.example("raycluster", job.patch())
	head := f.pods("head", 1, ray.owns, rayGroup("headgroup"))
	f.pods("workers", 3, ray.owns, rayGroup("gpu"))
	head.waits(1, "Unschedulable", "cpu: 500m")
	f.nodes(1, "cpu=500m")
	head.runs(1)
	other := f.pods("other", 1, requests("cpu=500m"))
	other.waits(1, "Unschedulable")
	f.jobOf(job, "submitter", 1, requests("cpu=500m")).runsAheadOf(1, other)
}

func TestCleanUpPodRunsWhateverHasBecomeOfItsCluster(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=1")
	job := f.example("rayjob")
	ray := f.example("raycluster", strings.Replace(job.patch(), `{"metadata": {`, `{"spec": {"suspend": true}, "metadata": {"finalizers": ["ray.io/gcs-ft-redis-cleanup-finalizer"], `, 1))
	f.kubectl("delete", "rayjob/tune", "raycluster/ray", "--wait=false")
	// It has the labels of the head's template.
	f.jobOf(ray, "cleanup", 1, rayGroup("headgroup"), label("ray.io/node-type", "redis-cleanup"), inGang("ray", 4)).runs(1)
}

func TestRayServiceThatMusterMayNotReadLeavesItsClusterAGang(t *testing.T) {
	f := newFixture(t, operators)
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/rayservices") {
			http.Error(w, "no access to rayservices", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, "cpu=4")
	service := f.example("rayservice")
	ray := f.example("raycluster", strings.Replace(service.patch(), `"ownerReferences"`, `"labels": {"muster.dev/min-count": "2"}, "ownerReferences"`, 1))
	head := f.pods("head", 1, ray.owns, rayGroup("headgroup"))
	head.waits(1, "MembersMissing", "only 1 of 2 pods")
	f.pods("workers", 1, ray.owns, rayGroup("gpu")).runs(1)
}

func TestFitKnowsRayServicesAndWholeReplicas(t *testing.T) {
	f := newFixture(t, operators)
	f.nodes(1, "cpu=8 gpu=6")
	f.plugin().says("fit -f "+examplePath("operators/rayservice"), 0, "raycluster/serve would start now, with 4 of 4 pods")
	f.plugin().says("fit -f "+examplePath("operators/raycluster-multihost"), 0, "raycluster/hosts would start now, with 5 of 9 pods")
}

// elastic is a pod as Kueue makes it for a job whose first Workload is "first".
func elastic(podSet string) podOption {
	return func(t *v1.PodTemplateSpec) {
		inKueuePodSet("first", podSet)(t)
		t.Annotations["kueue.x-k8s.io/workload-slice-name"] = "first"
	}
}

func awaitingQuota(t *v1.PodTemplateSpec) {
	t.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "kueue.x-k8s.io/elastic-job"}}
}

// slice returns the metadata of a Workload of an elastic job.
func (o owner) slice(annotations string) string {
	return fmt.Sprintf(`ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}], annotations: {kueue.x-k8s.io/workload-slice-name: first, %s}`,
		o.APIVersion, o.Kind, o.Name, o.UID, annotations)
}

func TestElasticRayClusterNeedsOnlyWhatKueueHasAdmitted(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=8")
	ray := f.example("raycluster")
	f.kueueAdmits("first", ray.slice(""), "head=1", "gpu=3")
	head, workers := f.pods("head", 1, ray.owns, rayGroup("headgroup"), elastic("head")), f.pods("workers", 3, ray.owns, rayGroup("gpu"), elastic("gpu"))
	head.runs(1)

	f.kubectl("patch", "raycluster", "ray", "--type=json", `--patch=[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 5}]`)
	workers.add(2, awaitingQuota)
	f.remove("head-0")
	head.add(1)
	head.runs(1)

	// What is admitted next starts together, although Kueue lifts its gates one by one. By name, this Workload comes first.
	f.kueueAdmits("bigger", ray.slice("kueue.x-k8s.io/workload-slice-replacement-for: "+f.namespace+"/first"), "head=1", "gpu=5")
	f.syncWithMuster()
	f.update("workers-3", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	workers.waitsPartlyBound(3, 1, "MembersMissing", "only 5 of 6 pods")
	f.update("workers-4", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	workers.runs(5)
}

func TestElasticJobFollowsItsLatestAdmittedWorkload(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=2")
	train := f.job("train", 4, 4, minCount("all"), elastic("main"))
	train.waits(4, "Unschedulable", "4 pods at once")
	f.kueueAdmits("second", f.owner("job/train").slice(""), "main=3")
	train.waits(4, "Unschedulable", "3 pods at once")
}

package integration

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/test/cluster"
)

// These tests apply each project's example to its real CRD, and act as its
// controller: they make the Jobs, StatefulSets and pods that it would.

type owner metav1.OwnerReference

// example applies an example with merge patches, and returns its first object as an owner.
func (f *fixture) example(name string, patches ...string) owner {
	f.t.Helper()
	file := filepath.Join(cluster.Root(), "manifests", "examples", "operators", name+".yaml")
	object, _, _ := strings.Cut(f.kubectl("create", "--output=name", "--filename", file), "\n")
	for _, patch := range patches {
		// Some fields cannot be changed, so the object is made again with them.
		patched := f.kubectl("patch", "--local", "--filename", file, "--type=merge", "--patch", patch, "--output=json")
		f.kubectl("delete", object)
		f.apply("%s", patched)
	}
	return f.owner(object)
}

func (f *fixture) owner(object string) owner {
	f.t.Helper()
	fields := strings.Fields(f.kubectl("get", object, "--output=jsonpath={.apiVersion} {.kind} {.metadata.name} {.metadata.uid}"))
	return owner{APIVersion: fields[0], Kind: fields[1], Name: fields[2], UID: types.UID(fields[3]), Controller: new(true)}
}

func (o owner) of(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{metav1.OwnerReference(o)}}
}

func (o owner) owns(t *v1.PodTemplateSpec) { t.OwnerReferences = o.of("").OwnerReferences }

// patch makes another object the owner's.
func (o owner) patch() string {
	return fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q, "controller": true}]}}`, o.APIVersion, o.Kind, o.Name, o.UID)
}

func (f *fixture) jobOf(o owner, name string, size int32, options ...podOption) *podSet {
	f.t.Helper()
	_, err := f.Client.BatchV1().Jobs(f.namespace).Create(f.ctx, &batchv1.Job{ObjectMeta: o.of(name), Spec: batchv1.JobSpec{
		Parallelism: &size, Completions: &size, CompletionMode: new(batchv1.IndexedCompletion), Template: template(name, options),
	}}, metav1.CreateOptions{})
	f.must(err)
	return &podSet{fixture: f, name: name}
}

func mpiRole(name string) podOption { return label("training.kubeflow.org/job-role", name) }

func TestMPIJobsLauncherStartsWithItsWorkers(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=3")
	mpi := f.example("mpijob")
	workers := f.pods("workers", 2, mpi.owns, mpiRole("worker"))
	workers.waits(2, "MembersMissing", `Gang "mpi" (MPIJob) waits: only 2 of 3`)
	f.jobOf(mpi, "launcher", 1, mpiRole("launcher")).runs(1)
	workers.runs(2)
	f.pods("urgent", 1, f.urgent())
	f.terminating(3)
}

func TestLauncherThatWaitsForItsWorkersCausesNoDeadlock(t *testing.T) {
	t.Parallel()
	const late = `"launcherCreationPolicy": "WaitForWorkersReady"`
	const why = "the launcher is made only once the workers are ready"
	t.Run("an inferred gang leaves it out", func(t *testing.T) {
		f := startFixture(t, operators)
		f.nodes(1, "cpu=1")
		mpi := f.example("mpijob", `{"spec": {`+late+`}}`)
		workers := f.pods("workers", 2, mpi.owns, mpiRole("worker"))
		workers.waits(2, "Unschedulable")
		f.nodes(1, "cpu=2")
		workers.runs(2)
		f.jobOf(mpi, "launcher", 1, mpiRole("launcher")).runs(1)
	})
	t.Run("minAvailable counts it", func(t *testing.T) {
		f := startFixture(t, operators)
		mpi := f.example("mpijob", `{"spec": {`+late+`, "runPolicy": {"schedulingPolicy": {"minAvailable": 3}}}}`)
		f.pods("workers", 2, mpi.owns, mpiRole("worker")).waits(2, "InvalidValue", "the minimum is 3, but only 2 pods can exist", why)
	})
	t.Run("the operator's PodGroup counts it", func(t *testing.T) {
		f := startFixture(t, operators)
		mpi := f.example("mpijob", `{"spec": {`+late+`}}`)
		f.coschedulingGroup("mpi", 3)
		f.pods("workers", 2, mpi.owns, mpiRole("worker"), inCoschedulingGroup("mpi")).waits(2, "MembersMissing", "only 2 of 3", why)
	})
}

func TestPyTorchJobNeedsItsMasterAndItsLeastWorkers(t *testing.T) {
	t.Parallel()
	role := func(name string) podOption { return label("training.kubeflow.org/replica-type", name) }
	t.Run("rigid", func(t *testing.T) {
		f := startFixture(t, operators)
		f.nodes(1, "cpu=3")
		torch := f.example("pytorchjob")
		f.pods("workers", 3, torch.owns, role("worker"))
		f.pods("master", 1, torch.owns, role("master")).waits(1, "Unschedulable", `Gang "torch" (PyTorchJob)`)
	})
	t.Run("elastic", func(t *testing.T) {
		f := startFixture(t, operators)
		f.nodes(1, "cpu=3")
		torch := f.example("pytorchjob", `{"spec": {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3}}}`)
		workers := f.pods("workers", 3, torch.owns, role("worker"))
		workers.waits(3, "MembersMissing", `only 0 of 1 pods of role "master" exist`)
		f.pods("master", 1, torch.owns, role("master")).runs(1)
		workers.runs(2)
		f.pods("urgent", 1, f.urgent())
		f.evicted(1, "workers")
		f.metricIs(victims, 1)
	})
}

func rayGroup(name string) podOption { return label("ray.io/group", name) }

func TestRayClusterNeedsItsReplicasOrWithAutoscalingItsMinimum(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=2")
	ray := f.example("raycluster")
	head, workers := f.pods("head", 1, ray.owns, rayGroup("headgroup")), f.pods("workers", 3, ray.owns, rayGroup("gpu"))
	head.waits(1, "Unschedulable", `Gang "ray" (RayCluster)`)
	f.kubectl("patch", "raycluster", "ray", "--type=merge", `--patch={"spec": {"enableInTreeAutoscaling": true}}`)
	head.runs(1)
	workers.runs(1)
}

func TestRayJobsKeysReachItsClusterButNotItsSubmitter(t *testing.T) {
	f := startFixture(t, operators)
	f.racks(2, 4)
	f.nodes(1, "cpu=8")
	job := f.example("rayjob", `{"metadata": {"annotations": {"muster.dev/required-topology": "`+rack+`", "muster.dev/min-count": "4"}}}`)
	ray := f.example("raycluster", job.patch())
	head := f.pods("head", 1, ray.owns, rayGroup("headgroup"))
	f.pods("workers", 3, ray.owns, rayGroup("gpu")).runs(3)
	if used := head.perNode(); used["n1"]+used["n2"]+used["n7"] > 0 {
		t.Errorf("the head runs on %v, outside rack b", used)
	}
	f.jobOf(job, "submitter", 1).runs(1)
}

func TestRayClusterThatIsBeingDeletedCanCleanUp(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=1")
	ray := f.example("raycluster", `{"metadata": {"finalizers": ["ray.io/gcs-ft-redis-cleanup-finalizer"]}}`)
	f.kubectl("delete", "raycluster", "ray", "--wait=false")
	f.jobOf(ray, "cleanup", 1).runs(1)
}

func TestOwnersStillReachTheirPodsWhenJobsAreTurnedOff(t *testing.T) {
	f := newFixture(t, operators)
	f.configure(musterProfile("disabledSources: [Job]"))
	f.startMuster()
	f.nodes(1, "cpu=3")
	mpi := f.example("mpijob")
	f.jobOf(mpi, "launcher", 1, mpiRole("launcher"))
	f.pods("workers", 2, mpi.owns, mpiRole("worker")).runs(2)
}

func TestVolcanoManifestsWorkAndTheirStatusIsLeftAlone(t *testing.T) {
	f := newFixture(t, operators)
	writes := f.recordWrites()
	f.startMuster()
	f.nodes(1, "cpu=8 gpu=1")
	f.example("volcano")
	f.event("PodGroup/train", "Unschedulable", `1 of 2 pods of role "worker" fit`)
	f.fieldIsSet(0, "pods", ".spec.nodeName")
	f.nodes(1, "gpu=1")
	f.fieldIsSet(3, "pods", ".spec.nodeName")
	f.event("PodGroup/train", "GangStarted", "3 pods")
	if paths := strings.Join(writes(), " "); strings.Contains(paths, "podgroups") {
		t.Errorf("Muster wrote to %s", paths)
	}
}

func TestKindThatMusterMayNotReadIsReportedOnItsPods(t *testing.T) {
	f := newFixture(t, operators)
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/mpijobs") {
			http.Error(w, "no access to mpijobs", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, "cpu=8")
	f.pods("workers", 2, f.example("mpijob").owns, mpiRole("worker")).waits(2, "OwnerNotFound", `MPIJob "mpi" cannot be read`, "no access")
	f.gang("other", 2).runs(2)
	if n := strings.Count(f.muster.Log(), "no access to mpijobs"); n != 2 {
		t.Errorf("the refusal was logged %d times, want once for each version", n)
	}
}

package integration

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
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

func replicatedJob(name string) podOption {
	return label("jobset.sigs.k8s.io/replicatedjob-name", name)
}

func TestJobSetHasAGangForEachStageAndAttempt(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	set := f.example("jobset")
	first := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	f.jobOf(set, "workers-1", 2, replicatedJob("workers"))
	first.waits(2, "MembersMissing", `Gang "train" (JobSet) waits: only 4 of 5 pods exist`)
	driver := f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	driver.runs(1)
	first.runs(2)

	f.jobOf(set, "report-0", 2, replicatedJob("report")).runs(2)
	f.event("JobSet/train", "GangStarted", `(JobSet, stage report) started with 2 pods`)
	f.jobOf(set, "driver-again", 1, replicatedJob("driver"), label("jobset.sigs.k8s.io/restart-attempt", "1")).
		waits(1, "MembersMissing", "(JobSet, restart 1) waits: only 1 of 5")
	// The urgent pod lacks one CPU, so it evicts the smaller stage, which can only go whole.
	f.pods("urgent", 1, requests("cpu=10"), f.urgent())
	f.metricReaches(victims, 1)
	f.metricIs(victims, 2)
}

func TestLastUnfinishedPodOfAJobSetIsReplacedAlone(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	set := f.example("jobset")
	workers := []*podSet{f.jobOf(set, "workers-0", 2, replicatedJob("workers")), f.jobOf(set, "workers-1", 2, replicatedJob("workers"))}
	driver := f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	for _, job := range workers {
		job.runs(2)
		job.end(2, v1.PodSucceeded)
	}
	driver.runs(1)
	driver.end(1, v1.PodFailed)
	driver.runs(1)
}

func TestJobSetInOrderStartsEachReplicatedJobByItself(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	set := f.example("jobset", `{"spec": {"startupPolicy": {"startupPolicyOrder": "InOrder"}, "replicatedJobs": [
	  {"name": "driver", "template": {}}, {"name": "workers", "replicas": 2, "template": {}}]}}`)
	f.jobOf(set, "driver-0", 1, replicatedJob("driver")).runs(1)
	first := f.jobOf(set, "workers-0", 1, replicatedJob("workers"))
	first.waits(1, "MembersMissing", "(JobSet, stage workers) waits: only 1 of 2")
	f.jobOf(set, "workers-1", 1, replicatedJob("workers"))
	first.runs(1)
}

func TestJobSetWithExclusiveTopologyStartsItsLeadersFirst(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	set := f.example("jobset", `{"metadata": {"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}}}`)
	first := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	f.jobOf(set, "workers-1", 2, replicatedJob("workers"))
	f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	first.runs(2)
	f.event("JobSet/train", "GangStarted", `(JobSet) started with 3 pods`)
	f.event("JobSet/train", "GangStarted", `(JobSet, followers) started with 2 pods`)
}

func TestTrainJobIsTheGangOfItsJobSetAndCarriesItsKeys(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	set := f.example("jobset", f.example("trainjob").patch())
	workers := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	workers.waits(2, "MembersMissing", `Gang "train" (TrainJob)`, "label the TrainJob")
	f.kubectl("label", "trainjob", "train", "muster.dev/min-count=1")
	workers.runs(2)
}

func lwsMember(group, index string) podOption {
	return func(t *v1.PodTemplateSpec) {
		const prefix = "leaderworkerset.sigs.k8s.io/"
		t.Labels[prefix+"name"], t.Labels[prefix+"group-index"], t.Labels[prefix+"worker-index"], t.Annotations[prefix+"size"] = "serve", group, index, "3"
	}
}

// lwsLeaders makes the StatefulSet of two leaders, and gives each its group as the webhook would.
func (f *fixture) lwsLeaders(set owner) *podSet {
	f.t.Helper()
	leaders := f.statefulSet(set.of("serve"), 2, appsv1.ParallelPodManagement, lwsMember("0", "0"), schedulingGated)
	f.fieldIsSet(2, "pods", ".metadata.name")
	for i := range 2 {
		f.update(fmt.Sprint("serve-", i), "", func(pod *v1.Pod) {
			pod.Labels["leaderworkerset.sigs.k8s.io/group-index"], pod.Spec.SchedulingGates = fmt.Sprint(i), nil
		})
	}
	return leaders
}

func (f *fixture) lwsWorkers(group string) *podSet {
	f.t.Helper()
	return f.statefulSet(f.owner("pod/serve-"+group).of("serve-"+group), 2, appsv1.ParallelPodManagement, lwsMember(group, "1"))
}

func TestEachGroupOfALeaderWorkerSetIsAGang(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	leaders := f.lwsLeaders(f.example("leaderworkerset"))
	leaders.waits(2, "MembersMissing", `Gang "serve" (LeaderWorkerSet, group `, "only 1 of 3")
	f.lwsWorkers("0").runs(2)
	f.lwsWorkers("1").waits(2, "Unschedulable", "group 1")
	leaders.waitsPartlyBound(1, 1, "Unschedulable")
	f.pods("urgent", 1, requests("cpu=3"), f.urgent())
	f.terminating(3)
}

func TestLeaderThatMustComeFirstIsLeftOutOfItsGang(t *testing.T) {
	t.Parallel()
	for name, patch := range map[string]string{
		"LeaderReady":        `{"spec": {"startupPolicy": "LeaderReady"}}`,
		"exclusive-topology": `{"metadata": {"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, operators)
			f.nodes(1, "cpu=5")
			f.lwsLeaders(f.example("leaderworkerset", patch)).runs(2)
			f.lwsWorkers("0").runs(2)
			f.lwsWorkers("1").waits(2, "Unschedulable")
		})
	}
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
	if n := strings.Count(f.muster.Log(), "no access to mpijobs"); n != 1 {
		t.Errorf("the refusal was logged %d times, want once", n)
	}
}

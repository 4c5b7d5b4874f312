package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"muster.dev/muster/test/cluster"
)

func replicaType(name string) podOption { return label("training.kubeflow.org/replica-type", name) }

// replicasOf makes a pod of each role, as training-operator would. They form one set, and each asks for a GPU.
func (f *fixture) replicasOf(job owner, roles ...string) *podSet {
	f.t.Helper()
	pods := f.pods(job.Name, 0, job.owns, requests("gpu=1"))
	for _, role := range roles {
		pods.add(1, replicaType(role))
	}
	return pods
}

// removeAll deletes the pods of a set at once.
func (p *podSet) removeAll() {
	p.t.Helper()
	bound, pending := p.list()
	for _, pod := range append(bound, pending...) {
		p.remove(pod.Name)
	}
}

func TestEachKindOfKubeflowJobIsAGang(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "gpu=2")
	for example, roles := range map[string][]string{
		"tfjob":      {"chief", "ps", "worker", "worker"},
		"jaxjob":     {"worker", "worker", "worker"},
		"xgboostjob": {"master", "worker", "worker"},
		"paddlejob":  {"worker", "worker", "worker"},
	} {
		f.plugin().says("fit -f "+examplePath("operators/"+example), 2, example+"/", "would wait: Unschedulable", "!no gang")
		job := f.example(example)
		pods := f.replicasOf(job, roles...)
		pods.waits(len(roles), "Unschedulable", fmt.Sprintf("Gang %q (%s)", job.Name, job.Kind))
		f.kubectl("label", example, job.Name, "muster.dev/min-count=2")
		pods.runs(2)
		pods.removeAll()
	}
}

func TestTFJobWithDynamicWorkersNeedsOnlyOneOfThem(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "gpu=3")
	pods := f.replicasOf(f.example("tfjob", `{"spec": {"enableDynamicWorker": true}}`), "chief", "worker", "worker")
	pods.waits(3, "MembersMissing", `only 0 of 1 pods of role "ps" exist`)
	pods.add(1, replicaType("ps"))
	pods.runs(3)
}

func TestKubeflowJobCountsFinishedPodsFromItsStatus(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "gpu=4")
	pods := f.replicasOf(f.example("xgboostjob"), "master", "worker")
	pods.waits(2, "MembersMissing", "only 2 of 3")
	f.kubectl("patch", "xgboostjob", "boost", "--subresource=status", "--type=merge", `--patch={"status": {"replicaStatuses": {"Worker": {"succeeded": 1}}}}`)
	pods.runs(2)
}

func TestRepairNeverFailsAKubeflowJob(t *testing.T) {
	f := newFixture(t, operators)
	f.configure(musterProfile("repair: {after: 1s}"))
	fragile, sturdy := f.replicasOf(f.example("xgboostjob"), "master", "worker", "worker"), f.replicasOf(f.example("jaxjob"), "worker", "worker", "worker")
	fragile.bindOnePod(3)
	sturdy.bindOnePod(3)
	f.startMuster()
	f.event("XGBoostJob/boost", "RepairBlocked", "would count the evictions as failures")
	f.evicted(1, "jax-0")
	fragile.runs(1)
}

func TestWorkersStartOnlyWithRoomForTheirLateLauncher(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=1 gpu=2")
	fit := "fit -f " + examplePath("operators/mpijob-late-launcher")
	f.plugin().says(fit, 2, "mpijob/mpi would wait", "makes its launcher later")
	mpi := f.example("mpijob-late-launcher")
	workers := f.pods("workers", 2, mpi.owns, mpiRole("worker"), requests("gpu=1"))
	workers.waits(2, "Unschedulable", "the 1 pod that will be made", "cpu: 2")

	f.nodes(1, "cpu=2")
	workers.runs(2)
	f.pods("other", 1, requests("cpu=2")).waits(1, "Unschedulable", "room held")
	f.jobOf(mpi, "launcher", 1, mpiRole("launcher"), requests("cpu=2")).runsOn("n2")
}

func TestLateLauncherIsOutsideItsWorkersTopology(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=1 gpu=2", nodeLabel(rack, "a"))
	mpi := f.example("mpijob-late-launcher", `{"metadata": {"annotations": {"muster.dev/required-topology": "`+rack+`"}}}`)
	workers := f.pods("workers", 2, mpi.owns, mpiRole("worker"), requests("gpu=1"))
	workers.waits(2, "Unschedulable", "the 1 pod that will be made")
	f.nodes(1, "cpu=2")
	workers.runs(2)
	f.jobOf(mpi, "launcher", 1, mpiRole("launcher"), requests("cpu=2")).runsOn("n2")
}

// startMusterAs starts Muster as a user who has the ClusterRole of the same name. Its requests may be forbidden.
func (f *fixture) startMusterAs(role string) {
	f.t.Helper()
	f.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s}, subjects: [{kind: User, name: %[1]s}],
	  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}}`, role)
	config, err := clientcmd.LoadFromFile(f.Kubeconfig)
	f.must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = role
	}
	path := filepath.Join(f.t.TempDir(), "kubeconfig")
	f.must(clientcmd.WriteToFile(*config, path))
	f.eventually(func() error {
		_, err := f.Kubectl(f.ctx, "", "--as", role, "get", "nodes")
		return err
	})
	f.muster, err = f.StartMuster(f.ctx, append(f.flags, "--kubeconfig="+path)...)
	f.must(err)
	f.t.Cleanup(f.muster.Kill)
}

// This has a control plane of its own, since the two MPIJobs share the name of their CRD.
func TestTrainingOperatorsKindsUnderTheReleasedRole(t *testing.T) {
	f := newFixture(t, privatePlane(t, cluster.Options{Version: version, NoControllers: true}))
	f.must(f.Install(f.ctx, cluster.MPIJobV1, cluster.TFJob, cluster.JAXJob, cluster.XGBoostJob, cluster.PaddleJob))
	role, err := os.ReadFile(filepath.Join("testdata", "released-role.yaml"))
	f.must(err)
	f.apply("%s", role)
	f.startMusterAs("released")
	f.nodes(1, "cpu=1 memory=1Gi gpu=2")

	jobs := map[string]owner{}
	for _, example := range []string{"tfjob", "jaxjob", "xgboostjob", "paddlejob"} {
		jobs[example] = f.example(example)
		pods := f.replicasOf(jobs[example], "worker", "worker", "worker")
		pods.runs(2)
		pods.removeAll()
	}

	// The role may read MPIJobs of any version.
	f.plugin().says("fit -f "+examplePath("operators/mpijob-v1"), 2, "mpijob/mpi would wait", "Insufficient ephemeral-storage")
	mpi := f.replicasOf(f.example("mpijob-v1"), "worker", "worker")
	mpi.waits(2, "MembersMissing", `Gang "mpi" (MPIJob) waits: only 2 of 3`)
	mpi.add(1, replicaType("launcher"), requests(""))
	mpi.runs(3)

	jax := f.replicasOf(jobs["jaxjob"], "worker", "worker")
	jax.waits(2, "Unschedulable")
	f.kubectl("patch", "clusterrole", "released", "--type=json",
		`--patch=[{"op": "add", "path": "/rules/-", "value": {"apiGroups": ["kubeflow.org"], "resources": ["jaxjobs"], "verbs": ["list", "watch"]}}]`)
	jax.waits(2, "MembersMissing", `Gang "jax" (JAXJob)`)
}

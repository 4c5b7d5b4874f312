//go:build ecosystem

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

var withTrainingOperator, withMPIOperator = ecosystemOf(cluster.TrainingOperator), ecosystemOf(cluster.MPIOperator)

// realKubeflowJob creates an example with pairs of its text replaced, and returns its pods and its name for kubectl.
// The job is deleted before the pods, which its operator would otherwise replace.
func (f *fixture) realKubeflowJob(example string, replacements ...string) (_ *podSet, object string) {
	f.t.Helper()
	text, err := os.ReadFile(examplePath("operators/" + example))
	f.must(err)
	const template = "      template:\n"
	manifest := strings.NewReplacer(replacements...).Replace(string(text))
	manifest = strings.ReplaceAll(manifest, template, template+"        metadata: {labels: {"+setLabel+": job}}\n")
	f.apply("%s", manifest)
	job := f.decode(manifest)[0]
	object = job.GetKind() + "/" + job.GetName()
	f.t.Cleanup(func() { f.kubectl("delete", object) })
	return f.pods("job", 0), object
}

// smallNode has room for launchers, whose init container needs memory and storage.
const smallNode = "cpu=1 memory=1Gi ephemeral-storage=10Gi"

func TestEcosystemTrainingOperatorsJobsStartWhole(t *testing.T) {
	for example, size := range map[string]struct{ pods, gpus int }{
		"pytorchjob": {4, 4}, "tfjob": {4, 3}, "jaxjob": {3, 3}, "xgboostjob": {3, 3}, "paddlejob": {3, 3}, "mpijob-v1": {3, 2},
	} {
		t.Run(example, func(t *testing.T) {
			f := startFixture(t, withTrainingOperator.up(t))
			f.nodes(size.gpus-1, smallNode+" gpu=1")
			pods, job := f.realKubeflowJob(example)
			pods.waits(size.pods, "Unschedulable", "Insufficient nvidia.com/gpu")
			f.nodes(1, smallNode+" gpu=1")
			f.event(job, "GangStarted", fmt.Sprintf("with %d pods", size.pods))
			f.await(job, "condition=Running")
		})
	}
}

// Repair relies on which jobs outlive an eviction.
func TestEcosystemTrainingOperatorsAnswerToAnEviction(t *testing.T) {
	const workers = "    Worker:\n"
	for name, test := range map[string]struct {
		example      string
		replacements []string
		pods         int
		survives     bool
	}{
		"a PyTorchJob":                  {"pytorchjob", nil, 4, true},
		"a PyTorchJob under Never":      {"pytorchjob", []string{workers, workers + "      restartPolicy: Never\n"}, 4, false},
		"a JAXJob under OnFailure":      {"jaxjob", nil, 3, true},
		"a PaddleJob":                   {"paddlejob", nil, 3, true},
		"a TFJob's dynamic worker":      {"tfjob", []string{"  tfReplicaSpecs:", "  enableDynamicWorker: true\n  tfReplicaSpecs:"}, 4, true},
		"a TFJob":                       {"tfjob", nil, 4, false},
		"an XGBoostJob under OnFailure": {"xgboostjob", []string{workers, workers + "      restartPolicy: OnFailure\n"}, 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, withTrainingOperator.up(t))
			f.nodes(1, smallNode+" gpu=4")
			pods, job := f.realKubeflowJob(test.example, test.replacements...)
			pods.runs(test.pods)
			f.await(job, "condition=Running")
			bound, _ := pods.list()
			victim := bound[len(bound)-1].Name
			f.evictSlowly(victim, job)
			if !test.survives {
				f.await(job, "condition=Failed")
				return
			}
			pods.runs(test.pods)
			f.await("pod/"+victim, "condition=Ready")
			if failed := f.kubectl("get", job, `--output=jsonpath={.status.conditions[?(@.type=="Failed")].message}`); failed != "" {
				t.Error(failed)
			}
		})
	}
}

// evictSlowly evicts a worker, and keeps its pod until the operator has counted it as failed.
func (f *fixture) evictSlowly(worker, job string) {
	f.t.Helper()
	f.await("pod/"+worker, "condition=Ready")
	f.update(worker, "", func(pod *v1.Pod) { pod.Finalizers = []string{"example.com/slow"} })
	f.must(f.Client.CoreV1().Pods(f.namespace).EvictV1(f.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: worker}}))
	f.await(job, "jsonpath={.status.replicaStatuses.Worker.failed}=1")
	f.update(worker, "", func(pod *v1.Pod) { pod.Finalizers = nil })
}

func TestEcosystemTrainingOperatorMakesACollectedPodAgain(t *testing.T) {
	f := startFixture(t, withTrainingOperator.up(t))
	f.nodes(1, "gpu=3")
	pods, job := f.realKubeflowJob("jaxjob")
	pods.runs(3)
	f.await(job, "jsonpath={.status.replicaStatuses.Worker.active}=3")
	pods.end(1, v1.PodSucceeded)
	f.await(job, "jsonpath={.status.replicaStatuses.Worker.succeeded}=1")
	f.remove("jax-worker-0")
	pods.runs(3)
}

func TestEcosystemMPIJobStartsWhole(t *testing.T) {
	f := startFixture(t, withMPIOperator.up(t))
	f.nodes(1, "gpu=1")
	pods, job := f.realKubeflowJob("mpijob")
	pods.waits(3, "Unschedulable", `Gang "mpi" (MPIJob)`)
	f.nodes(1, "gpu=1")
	f.event(job, "GangStarted", "with 3 pods")
	f.await(job, "condition=Running")
}

func TestEcosystemMPIJobsWorkersWaitForRoomForTheirLateLauncher(t *testing.T) {
	f := startFixture(t, withMPIOperator.up(t))
	f.nodes(1, "cpu=1 gpu=2")
	pods, job := f.realKubeflowJob("mpijob-late-launcher")
	pods.waits(2, "Unschedulable", "the 1 pod that will be made")
	f.nodes(1, "cpu=2")
	pods.runsOn("n1", "n1", "n2")
	f.await(job, "condition=Running")
}

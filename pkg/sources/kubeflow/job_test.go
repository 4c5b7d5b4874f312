package kubeflow

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

func object(t *testing.T, k *kind, spec, status string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: train}, spec: {%s}, status: {%s}}", k.GroupVersion(), k.Kind, spec, status)
	if err := yaml.Unmarshal([]byte(text), u); err != nil {
		t.Fatal(err)
	}
	return u
}

func read(t *testing.T, k *kind, spec, status string) *job {
	t.Helper()
	j := &job{}
	if err := watch.Read(object(t, k, spec, status), j); err != nil {
		t.Fatal(err)
	}
	return j
}

func TestRoles(t *testing.T) {
	const late, oneDone = "launcherCreationPolicy: WaitForWorkersReady, ", "replicaStatuses: {Worker: {succeeded: 1}}"
	const mpi = "mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 2}}"
	for name, tc := range map[string]struct {
		kind         *kind
		spec, status string
		// roles has the name, minimum, size and finished pods of each. headcount is how many pods the job owns itself.
		roles     string
		headcount int
	}{
		"a TFJob, in any letter case": {tfJob, "tfReplicaSpecs: {Evaluator: {}, ps: {replicas: 2}, WORKER: {replicas: 4}}", "", "[{evaluator 1 1 0} {worker 4 4 0} {ps 2 2 0}]", 7},
		"dynamic workers":             {tfJob, "enableDynamicWorker: true, tfReplicaSpecs: {PS: {replicas: 2}, Worker: {replicas: 4}}", "", "[{ps 2 2 0} {worker 1 4 0}]", 6},
		"an elastic PyTorchJob":       {pyTorchJob, "elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 4}}", "", "[{worker 2 4 0}]", 4},
		"a PaddleJob is not elastic":  {paddleJob, "elasticPolicy: {minReplicas: 2}, paddleReplicaSpecs: {Worker: {replicas: 4}}", "", "[{worker 4 4 0}]", 4},
		"a negative size":             {jaxJob, "jaxReplicaSpecs: {Worker: {replicas: -1}}", "", "[{worker 0 0 0}]", 0},
		"a launcher in a Job":         {mpiJob, mpi, "", "[{launcher 1 1 0} {worker 2 2 0}]", 2},
		"a late launcher":             {mpiJob, late + mpi, "", "[{worker 2 2 0}]", 2},
		"v1 has no late launcher":     {mpiJobV1, late + mpi, "", "[{launcher 1 1 0} {worker 2 2 0}]", 3},
		"MPI workers default to none": {mpiJob, "mpiReplicaSpecs: {Launcher: {}, Worker: {}}", "", "[{launcher 1 1 0} {worker 0 0 0}]", 0},
		"a finished worker":           {xgBoostJob, "xgbReplicaSpecs: {Master: {}, worker: {replicas: 2}}", oneDone, "[{master 1 1 0} {worker 2 2 1}]", 3},
		"a job that is resumed":       {jaxJob, "jaxReplicaSpecs: {Worker: {replicas: 2}}", oneDone + `, conditions: [{type: Suspended, status: "True"}]`, "[{worker 2 2 0}]", 2},
	} {
		t.Run(name, func(t *testing.T) {
			j := read(t, tc.kind, tc.spec, tc.status)
			var roles []string
			for _, role := range j.roles() {
				roles = append(roles, fmt.Sprintf("{%s %d %d %d}", role.Name, role.Min, role.Size, role.Finished))
			}
			if got, headcount := fmt.Sprint(roles), j.Describe().Headcount.Full; got != tc.roles || headcount != tc.headcount {
				t.Errorf("got %s and %d pods, want %s and %d", got, headcount, tc.roles, tc.headcount)
			}
		})
	}
}

func TestWhichJobsSurviveTheEvictionOfAWorker(t *testing.T) {
	const policies = "unset Always OnFailure ExitCode Never"
	for name, tc := range map[string]struct {
		kind *kind
		// spec ends with the field of the replicas.
		spec, status, survivesUnder string
	}{
		"PyTorchJob":                   {pyTorchJob, "pytorchReplicaSpecs", "", "unset Always OnFailure"},
		"without retries":              {pyTorchJob, "runPolicy: {backoffLimit: 0}, pytorchReplicaSpecs", "", ""},
		"with one":                     {pyTorchJob, "runPolicy: {backoffLimit: 1}, pytorchReplicaSpecs", "", "unset Always OnFailure"},
		"PaddleJob":                    {paddleJob, "paddleReplicaSpecs", "", "unset Always OnFailure"},
		"JAXJob":                       {jaxJob, "jaxReplicaSpecs", "", "Always OnFailure"},
		"TFJob":                        {tfJob, "tfReplicaSpecs", "", ""},
		"with dynamic workers":         {tfJob, "enableDynamicWorker: true, tfReplicaSpecs", "", "unset Always OnFailure Never"},
		"XGBoostJob":                   {xgBoostJob, "xgbReplicaSpecs", "", ""},
		"MPIJob v1":                    {mpiJobV1, "mpiReplicaSpecs", "", ""},
		"a launcher that may retry":    {mpiJob, "mpiReplicaSpecs", "replicaStatuses: {Launcher: {active: 1, failed: 5}}", policies},
		"a launcher on its last try":   {mpiJob, "mpiReplicaSpecs", "replicaStatuses: {Launcher: {active: 1, failed: 6}}", ""},
		"a launcher that is not there": {mpiJob, "runPolicy: {backoffLimit: 0}, mpiReplicaSpecs", "", policies},
	} {
		t.Run(name, func(t *testing.T) {
			var survives []string
			for policy := range strings.FieldsSeq(policies) {
				spec := fmt.Sprintf("%s: {Worker: {restartPolicy: %q}}", tc.spec, strings.TrimPrefix(policy, "unset"))
				if !read(t, tc.kind, spec, tc.status).restartInfo(worker).Limited {
					survives = append(survives, policy)
				}
			}
			if got := strings.Join(survives, " "); got != tc.survivesUnder {
				t.Errorf("it survives under %q, want %q", got, tc.survivesUnder)
			}
		})
	}
}

func TestLateLauncherIsExpectedAsTheOperatorWillMakeIt(t *testing.T) {
	j := read(t, mpiJob, `launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Worker: {replicas: 1},
  Launcher: {template: {metadata: {labels: {team: a}}, spec: {nodeSelector: {pool: cpu}, containers: [{name: main}]}}}}`, "")
	want := &v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
			"team": "a", labelPrefix + "job-name": "train", labelPrefix + "job-role": "launcher", labelPrefix + "operator-name": "mpi-operator",
		}},
		Spec: v1.PodSpec{NodeSelector: map[string]string{"pool": "cpu"}, Containers: []v1.Container{{Name: "main"}}},
	}
	if diff := cmp.Diff(want, j.launcherTemplate()); diff != "" {
		t.Errorf("template (-want +got):\n%s", diff)
	}
	if template := read(t, mpiJob, "mpiReplicaSpecs: {Launcher: {}}", "").launcherTemplate(); template != nil {
		t.Errorf("a launcher without containers is expected as %v", template)
	}
}

func TestManifestOfAnUnknownVersionIsRefused(t *testing.T) {
	u := object(t, tfJob, "tfReplicaSpecs: {}", "")
	u.SetAPIVersion("kubeflow.org/v1alpha2")
	if _, err := sources.MakerOf((*job).children)(u); !strings.Contains(fmt.Sprint(err), `"kubeflow.org/v1alpha2" is not known`) {
		t.Errorf("got %v", err)
	}
}

package builtin

import (
	"strings"
	"testing"
)

func TestRemedyForEvictionsNamesAFieldThatTheWorkloadHas(t *testing.T) {
	const (
		worker = `
- {apiVersion: kubeflow.org/v1, kind: KIND, metadata: {name: train}, spec: {MORE: {Worker: {replicas: 2, restartPolicy: Never}}}}
- {kind: Pod, metadata: {labels: {training.kubeflow.org/replica-type: worker}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: KIND, name: train, uid: train, controller: true}]}}`
		launcher = `
- {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: mpi}, spec: {mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 2}}}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: job, ownerReferences: [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mpi, uid: mpi, controller: true}]}}
- {kind: Pod, metadata: {labels: {training.kubeflow.org/job-role: launcher}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: job, uid: job, controller: true}]}}`
	)
	for name, c := range map[string]struct{ workload, replicas, want string }{
		"JobSet":     {stagedJobSet, "", "podFailurePolicy"},
		"launcher":   {launcher, "", "a higher runPolicy.backoffLimit"},
		"PyTorchJob": {worker, "pytorchReplicaSpecs", "restartPolicy: OnFailure"},
		"XGBoostJob": {worker, "xgbReplicaSpecs", ""},
	} {
		info := staged{more: c.replicas}.driver(t, strings.ReplaceAll(c.workload, "KIND", name)).Tenure
		if !info.Limited || !strings.Contains(info.Remedy, c.want) || (info.Remedy == "") != (c.want == "") {
			t.Errorf("%s: got %+v, want a remedy with %q", name, info, c.want)
		}
	}
}

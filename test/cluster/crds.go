package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
)

// CRD is the manifest of a custom resource in the Go module of its project.
type CRD struct {
	// Module has a version, unless Muster is built with it.
	Module, Path string
}

// The custom resources that Muster reads.
var (
	Coscheduling     = CRD{"sigs.k8s.io/scheduler-plugins", "config/crd/bases/scheduling.x-k8s.io_podgroups.yaml"}
	Volcano          = CRD{"volcano.sh/volcano@v1.15.1", "config/crd/volcano/bases/scheduling.volcano.sh_podgroups.yaml"}
	JobSet           = CRD{"sigs.k8s.io/jobset@v0.11.1", "config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml"}
	LeaderWorkerSet  = CRD{"sigs.k8s.io/lws@v0.8.0", "config/crd/bases/leaderworkerset.x-k8s.io_leaderworkersets.yaml"}
	MPIJob           = CRD{"github.com/kubeflow/mpi-operator@v0.8.0", "manifests/base/kubeflow.org_mpijobs.yaml"}
	PyTorchJob       = CRD{"github.com/kubeflow/training-operator@v1.9.3", "manifests/base/crds/kubeflow.org_pytorchjobs.yaml"}
	TFJob            = CRD{PyTorchJob.Module, "manifests/base/crds/kubeflow.org_tfjobs.yaml"}
	JAXJob           = CRD{PyTorchJob.Module, "manifests/base/crds/kubeflow.org_jaxjobs.yaml"}
	XGBoostJob       = CRD{PyTorchJob.Module, "manifests/base/crds/kubeflow.org_xgboostjobs.yaml"}
	PaddleJob        = CRD{PyTorchJob.Module, "manifests/base/crds/kubeflow.org_paddlejobs.yaml"}
	MPIJobV1         = CRD{PyTorchJob.Module, "manifests/base/crds/kubeflow.org_mpijobs.yaml"}
	SparkApplication = CRD{"github.com/kubeflow/spark-operator/v2@v2.5.0", "config/crd/bases/sparkoperator.k8s.io_sparkapplications.yaml"}
	RayService       = CRD{RayCluster.Module, "config/crd/bases/ray.io_rayservices.yaml"}
	TrainJob         = CRD{"github.com/kubeflow/trainer/v2@v2.2.0", "manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml"}
	RayCluster       = CRD{"github.com/ray-project/kuberay/ray-operator@v1.6.2", "config/crd/bases/ray.io_rayclusters.yaml"}
	KueueWorkload    = CRD{"sigs.k8s.io/kueue@v0.17.8", "config/components/crd/bases/kueue.x-k8s.io_workloads.yaml"}
	RayJob           = CRD{RayCluster.Module, "config/crd/bases/ray.io_rayjobs.yaml"}
)

// The custom resources of the Prometheus Operator that Muster's manifests use.
var (
	ServiceMonitor = CRD{"github.com/prometheus-operator/prometheus-operator@v0.92.1", "example/prometheus-operator-crd/monitoring.coreos.com_servicemonitors.yaml"}
	PrometheusRule = CRD{ServiceMonitor.Module, "example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml"}
)

// Install applies CRDs, and waits until they are served.
func (c *Cluster) Install(ctx context.Context, crds ...CRD) error {
	var files []string
	for _, crd := range crds {
		output, err := c.builder.run(ctx, ".", "go", "mod", "download", "-json", crd.Module)
		if err != nil {
			return fmt.Errorf("downloading %s: %w: %s", crd.Module, err, output)
		}
		var module struct{ Dir string }
		if err := json.Unmarshal([]byte(output), &module); err != nil {
			return fmt.Errorf("locating %s: %w", crd.Module, err)
		}
		files = append(files, "--filename="+filepath.Join(module.Dir, crd.Path))
	}
	if _, err := c.Kubectl(ctx, "", append([]string{"apply", "--server-side"}, files...)...); err != nil {
		return err
	}
	// A wait for a condition fails at once if the list of them is still null.
	for _, wanted := range []string{"jsonpath={.status.conditions[0].type}", "condition=Established"} {
		if _, err := c.Kubectl(ctx, "", append([]string{"wait", "--for=" + wanted, "--timeout=" + readyTimeout.String()}, files...)...); err != nil {
			return err
		}
	}
	return nil
}

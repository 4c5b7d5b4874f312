package cluster

import (
	"fmt"
	"strings"
)

// Kubeflow's operators. Each has a CRD mpijobs.kubeflow.org, so a cluster can run only one of them.
var (
	TrainingOperator = Controller{
		program:  trainingOperator,
		project:  "github.com/kubeflow/training-operator",
		crds:     strings.Join([]string{PyTorchJob.Path, TFJob.Path, JAXJob.Path, XGBoostJob.Path, PaddleJob.Path, MPIJobV1.Path}, " "),
		webhooks: "manifests/base/webhook",
		flags:    kubeflowFlags,
	}
	MPIOperator = Controller{
		program: mpiOperator,
		project: "github.com/kubeflow/mpi-operator",
		crds:    MPIJob.Path,
		flags:   kubeflowFlags,
	}
)

// kubeflowFlags are those of the main packages under tools/.
func kubeflowFlags(server *webhookServer) (flags []string, readyPath string) {
	return []string{"--host=" + loopback, fmt.Sprintf("--port=%d", server.port), "--cert-dir=" + server.dir}, "/readyz"
}

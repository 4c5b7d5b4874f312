package kubeflow

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	group       = "kubeflow.org"
	labelPrefix = "training.kubeflow.org/"
)

// kind is what sets one kind of job apart from the others.
type kind struct {
	schema.GroupVersionKind
	// optional is set if the role of an earlier release may not read the kind.
	optional bool
	// roleLabel is the label in which pods have their role, and operator the value of the label operator-name.
	roleLabel, operator string
	replicas            func(*jobSpec) map[string]replicas
	// leastWorkers returns how few workers the job can work with, or nil if it needs them all.
	leastWorkers func(*job) *int32
	// survivesEviction reports whether the job is sure to go on if a pod of a role is evicted.
	survivesEviction func(j *job, role, restartPolicy string) bool
	// remedy is how the user gets it to, or empty if no setting does that without changing how the job works.
	remedy string
}

var (
	mpiJob = &kind{
		GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v2beta1", Kind: "MPIJob"},
		roleLabel:        labelPrefix + "job-role", operator: "mpi-operator",
		replicas:     func(s *jobSpec) map[string]replicas { return s.MPIReplicas },
		leastWorkers: allWorkers, survivesEviction: launcherCanRetry, remedy: moreRetries,
	}
	mpiJobV1 = &kind{
		GroupVersionKind: trainingKind("MPIJob"), optional: true, roleLabel: replicaTypeLabel, operator: "mpijob-controller",
		replicas:     func(s *jobSpec) map[string]replicas { return s.MPIReplicas },
		leastWorkers: allWorkers, survivesEviction: neverSurvives,
	}
	pyTorchJob = &kind{
		GroupVersionKind: trainingKind("PyTorchJob"), roleLabel: replicaTypeLabel, operator: "pytorchjob-controller",
		replicas:     func(s *jobSpec) map[string]replicas { return s.PyTorchReplicas },
		leastWorkers: elasticWorkers, survivesEviction: restartedUnless(never), remedy: restartOnFailure,
	}
	tfJob = &kind{
		GroupVersionKind: trainingKind("TFJob"), optional: true, roleLabel: replicaTypeLabel, operator: "tfjob-controller",
		replicas:     func(s *jobSpec) map[string]replicas { return s.TFReplicas },
		leastWorkers: dynamicWorkers, survivesEviction: isDynamicWorker,
	}
	jaxJob = &kind{
		GroupVersionKind: trainingKind("JAXJob"), optional: true, roleLabel: replicaTypeLabel, operator: "jaxjob-controller",
		replicas:     func(s *jobSpec) map[string]replicas { return s.JAXReplicas },
		leastWorkers: allWorkers, survivesEviction: restartedUnless(never, unset), remedy: restartOnFailure,
	}
	xgBoostJob = &kind{
		GroupVersionKind: trainingKind("XGBoostJob"), optional: true, roleLabel: replicaTypeLabel, operator: "xgboostjob-controller",
		replicas:     func(s *jobSpec) map[string]replicas { return s.XGBoostReplicas },
		leastWorkers: allWorkers, survivesEviction: neverSurvives,
	}
	// A PaddleJob has an elasticPolicy too, but its controller ignores that, and tells each pod to wait for all the others.
	paddleJob = &kind{
		GroupVersionKind: trainingKind("PaddleJob"), optional: true, roleLabel: replicaTypeLabel, operator: "paddlejob-controller",
		replicas:     func(s *jobSpec) map[string]replicas { return s.PaddleReplicas },
		leastWorkers: allWorkers, survivesEviction: restartedUnless(never), remedy: restartOnFailure,
	}

	kinds = []*kind{mpiJob, mpiJobV1, pyTorchJob, tfJob, jaxJob, xgBoostJob, paddleJob}
)

const replicaTypeLabel = labelPrefix + "replica-type"

func trainingKind(name string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: group, Version: "v1", Kind: name}
}

func allWorkers(*job) *int32 { return nil }

func elasticWorkers(j *job) *int32 { return j.Spec.ElasticPolicy.MinReplicas }

// dynamicWorkers know only of the parameter servers, and not of each other.
func dynamicWorkers(j *job) *int32 {
	if !j.Spec.EnableDynamicWorker {
		return nil
	}
	return new(int32(1))
}

package kubeflow

import (
	"slices"

	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

// The values of restartPolicy under which the loss of a pod may fail a job.
const unset, never, exitCode = "", "Never", "ExitCode"

// defaultLauncherRetries is the backoffLimit of a batch Job that gives none.
const defaultLauncherRetries = 6

const (
	restartOnFailure = "submit it with restartPolicy: OnFailure in each replica spec, and without runPolicy.backoffLimit: 0"
	moreRetries      = "submit it with a higher runPolicy.backoffLimit"
)

// restartInfo says what becomes of the job if a pod of a role is evicted. No operator tells an eviction from a failure.
func (j *job) restartInfo(role string) gang.RestartInfo {
	info := gang.RestartInfo{Limited: !j.kind().survivesEviction(j, role, j.replicasOf(role).RestartPolicy), Remedy: j.kind().remedy}
	for replicaType := range j.Status.Replicas {
		info.Finishing = info.Finishing || j.finished(replicaType) > 0
	}
	return info
}

// restartedUnless is for a kind that makes a failed pod again, except under the given policies. Under ExitCode
// that depends on how the program answers SIGTERM. A backoffLimit counts only restarts of containers, unless it is 0.
func restartedUnless(fatal ...string) func(*job, string, string) bool {
	return func(j *job, _, policy string) bool {
		return policy != exitCode && !slices.Contains(fatal, policy) && ptr.Deref(j.Spec.RunPolicy.BackoffLimit, 1) > 0
	}
}

// isDynamicWorker is for a TFJob, which takes any other terminating pod for a failure before it looks at the restartPolicy.
func isDynamicWorker(j *job, role, policy string) bool {
	return j.Spec.EnableDynamicWorker && role == worker && restartedUnless()(j, role, policy)
}

// neverSurvives is for a kind that can fail with a pod under every restartPolicy.
func neverSurvives(*job, string, string) bool { return false }

// launcherCanRetry is for mpi-operator. That makes workers again without limit, but a running launcher fails with them.
func launcherCanRetry(j *job, _, _ string) bool {
	status := j.Status.Replicas[launcherType]
	return status.Active == 0 || status.Failed < ptr.Deref(j.Spec.RunPolicy.BackoffLimit, defaultLauncherRetries)
}

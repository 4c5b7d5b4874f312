package job

import (
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

// ignoreEvictions is what lets a Job survive a repair.
const ignoreEvictions = "submit it with restartPolicy: Never and podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, ahead of any other rule"

// restartInfo follows the Job controller's rules, by which an evicted pod has failed. The pod may be nil.
func restartInfo(job *batchv1.Job, pod *v1.Pod) gang.RestartInfo {
	t := gang.RestartInfo{Finishing: job.Status.Succeeded > 0}
	switch action, matched := actionOnEviction(job.Spec.PodFailurePolicy); {
	case matched && action == batchv1.PodFailurePolicyActionIgnore:
	case matched && action != batchv1.PodFailurePolicyActionCount, pod != nil && onLastTry(job, pod):
		t.Limited, t.Remedy = true, ignoreEvictions
	default:
		t.Limited, t.Remedy, t.Retries = true, ignoreEvictions, int(ptr.Deref(job.Spec.BackoffLimit, 0))-failures(job)
	}
	return t
}

// failures includes the pods that the controller has yet to count.
func failures(job *batchv1.Job) int {
	count := int(job.Status.Failed)
	if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
		count += len(uncounted.Failed)
	}
	return count
}

// actionOnEviction returns the action of the first rule that may match an evicted
// pod. A rule on exit codes may, since a container that is killed has an exit code.
func actionOnEviction(policy *batchv1.PodFailurePolicy) (_ batchv1.PodFailurePolicyAction, matched bool) {
	const killed, terminated = 137, 143
	for _, rule := range ptr.Deref(policy, batchv1.PodFailurePolicy{}).Rules {
		matches := slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
			return c.Type == v1.DisruptionTarget && c.Status == v1.ConditionTrue
		})
		if codes := rule.OnExitCodes; codes != nil && rule.Action != batchv1.PodFailurePolicyActionIgnore {
			in := codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn
			matches = slices.Contains(codes.Values, killed) == in || slices.Contains(codes.Values, terminated) == in
		}
		if matches {
			return rule.Action, true
		}
	}
	return "", false
}

func onLastTry(job *batchv1.Job, pod *v1.Pod) bool {
	failed, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]) // The first pod of an index may have none.
	return failed >= int(ptr.Deref(job.Spec.BackoffLimitPerIndex, math.MaxInt32))
}

// lifespan reads activeDeadlineSeconds, which counts from the Job's start and not from its pods'.
func lifespan(job *batchv1.Job) (span gang.Lifespan) {
	if seconds := job.Spec.ActiveDeadlineSeconds; seconds != nil && *seconds <= math.MaxInt32 {
		if span.Runtime = time.Duration(*seconds) * time.Second; job.Status.StartTime != nil {
			span.Deadline = job.Status.StartTime.Add(span.Runtime)
		}
	}
	return span
}

package job

import (
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

// replicas follows the Job controller's rule for how many pods it keeps alive.
func replicas(job *batchv1.Job) gang.Replicas {
	full := int(ptr.Deref(job.Spec.Parallelism, 1))
	succeeded := int(job.Status.Succeeded)
	if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
		succeeded += len(uncounted.Succeeded)
	}

	now := full
	if job.Spec.Completions != nil {
		completions := int(*job.Spec.Completions)
		full = min(full, completions)
		now = min(full, completions-succeeded-countIndexes(ptr.Deref(job.Status.FailedIndexes, "")))
	} else if succeeded > 0 {
		// A work queue gets no new pod after its first success.
		now = min(full, int(job.Status.Active))
	}
	// The caller has a pod of this Job, so there is at least one.
	return gang.Replicas{Owner: job.UID, Full: max(full, 1), Now: max(now, 1)}
}

// countIndexes counts a list such as "1,3-5", which the API server has validated.
func countIndexes(list string) int {
	count := 0
	for interval := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		count++
		if from, to, isRange := strings.Cut(interval, "-"); isRange {
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(to)
			count += last - first
		}
	}
	return count
}

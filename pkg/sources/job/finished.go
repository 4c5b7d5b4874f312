package job

import (
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// Finished returns how many fewer pods a Job runs at once than it did at first, and whether that of index 0 is among those that are done.
func Finished(job *batchv1.Job) (pods int, first bool) {
	status, r := &job.Status, replicas(job)
	if status.Succeeded == 0 && ptr.Deref(status.FailedIndexes, "") == "" {
		return 0, false
	}
	first = strings.HasPrefix(status.CompletedIndexes, "0")
	// replicas counts at least one pod, since it is asked on behalf of one.
	allDone := int(status.Succeeded)+countIndexes(ptr.Deref(status.FailedIndexes, "")) >= int(ptr.Deref(job.Spec.Completions, status.Succeeded+status.Active))
	if allDone {
		return r.Full, first
	}
	return r.Full - r.Now, first
}

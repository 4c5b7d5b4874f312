package job

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

// The figures are those of manageJob and firstPendingIndexes in the Job controller.
func TestReplicas(t *testing.T) {
	type status = batchv1.JobStatus
	for name, tc := range map[string]struct {
		// A Job without completions is a work queue.
		parallelism, completions int32
		status                   status
		full, now                int
	}{
		"parallelism above completions is never used": {parallelism: 8, completions: 3, full: 3, now: 3},
		"a middle wave is whole":                      {parallelism: 4, completions: 12, status: status{Succeeded: 5}, full: 4, now: 4},
		"the last wave is what is left":               {parallelism: 4, completions: 5, status: status{Succeeded: 4}, full: 4, now: 1},
		"failed pods are replaced":                    {parallelism: 4, completions: 4, status: status{Failed: 3, Active: 1}, full: 4, now: 4},
		"a success counts before its finalizer is gone": {
			parallelism: 4, completions: 4,
			status: status{Succeeded: 1, UncountedTerminatedPods: &batchv1.UncountedTerminatedPods{Succeeded: []types.UID{"a"}, Failed: []types.UID{"b", "c"}}},
			full:   4, now: 2,
		},
		"indexes that failed for good are not run again": {
			parallelism: 12, completions: 12, status: status{Succeeded: 1, FailedIndexes: new("1,3,8-11")}, full: 12, now: 5,
		},
		"no index has failed yet":                     {parallelism: 4, completions: 4, status: status{FailedIndexes: new("")}, full: 4, now: 4},
		"a work queue runs its parallelism":           {parallelism: 4, status: status{Active: 1}, full: 4, now: 4},
		"a work queue adds no pod after one succeeds": {parallelism: 4, status: status{Succeeded: 1, Active: 2}, full: 4, now: 2},
	} {
		t.Run(name, func(t *testing.T) {
			job := &batchv1.Job{Spec: batchv1.JobSpec{Parallelism: &tc.parallelism}, Status: tc.status}
			job.UID = "job"
			if tc.completions > 0 {
				job.Spec.Completions = &tc.completions
			}
			if got, want := replicas(job), (gang.Replicas{Owner: "job", Full: tc.full, Now: tc.now}); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

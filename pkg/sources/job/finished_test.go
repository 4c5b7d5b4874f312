package job

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
)

func TestFinished(t *testing.T) {
	for name, test := range map[string]struct {
		parallelism int32
		completions *int32
		status      batchv1.JobStatus
		pods        int
		first       bool
	}{
		"none":                     {4, new(int32(4)), batchv1.JobStatus{Active: 4}, 0, false},
		"one":                      {4, new(int32(4)), batchv1.JobStatus{Active: 3, Succeeded: 1, CompletedIndexes: "2"}, 1, false},
		"the first":                {4, new(int32(4)), batchv1.JobStatus{Active: 2, Succeeded: 2, CompletedIndexes: "0-1"}, 2, true},
		"all":                      {4, new(int32(4)), batchv1.JobStatus{Succeeded: 4, CompletedIndexes: "0-3"}, 4, true},
		"an index that gave up":    {4, new(int32(4)), batchv1.JobStatus{Active: 3, FailedIndexes: new("3")}, 1, false},
		"a wave with more to come": {4, new(int32(12)), batchv1.JobStatus{Active: 4, Succeeded: 4, CompletedIndexes: "1-4"}, 0, false},
		"the last wave":            {4, new(int32(6)), batchv1.JobStatus{Active: 2, Succeeded: 4, CompletedIndexes: "1-4"}, 2, false},
	} {
		job := &batchv1.Job{Spec: batchv1.JobSpec{Parallelism: &test.parallelism, Completions: test.completions}, Status: test.status}
		if pods, first := Finished(job); pods != test.pods || first != test.first {
			t.Errorf("%s: %d pods, the first among them: %t; want %d, %t", name, pods, first, test.pods, test.first)
		}
	}
}

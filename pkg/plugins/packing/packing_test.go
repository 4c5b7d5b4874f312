package packing

import (
	"math"
	"testing"

	fwk "k8s.io/kube-scheduler/framework"
)

// A score out of range fails the pod's cycle, whatever the other nodes have scored.
func TestScoreIsInRangeWhenRequestsOverflow(t *testing.T) {
	// Pods that name their node are not checked against its size.
	for _, requested := range []int64{math.MaxInt64, math.MinInt64} {
		if score := fullestFirst(8, requested, 1); score < fwk.MinScore || score > fwk.MaxScore {
			t.Errorf("beside requests of %d the score is %d", requested, score)
		}
	}
}

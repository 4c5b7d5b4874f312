package packing

import (
	"math"
	"testing"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// A score out of range fails the pod's cycle, whatever the other nodes have scored.
func TestScoreIsInRangeWhenRequestsOverflow(t *testing.T) {
	gpus := func(n int64) map[v1.ResourceName]int64 { return map[v1.ResourceName]int64{"example.com/gpu": n} }
	s := &preScoreState{Accelerators: gpus(1)}
	// Pods that name their node are not checked against its size.
	for _, requested := range []int64{math.MaxInt64, math.MinInt64} {
		if score := s.score(gpus(8), gpus(requested)); score < fwk.MinScore || score > fwk.MaxScore {
			t.Errorf("beside requests of %d the score is %d", requested, score)
		}
	}
}

package whatif

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

const gpu v1.ResourceName = "nvidia.com/gpu"

const (
	gkeBlock     = "cloud.google.com/gce-topology-block"
	gkeRack      = "cloud.google.com/gce-topology-subblock"
	nodesPerRack = 18
)

func withGPUs(pod *v1.Pod, gpus int64) *v1.Pod {
	pod.Spec.Containers[0].Resources.Requests[gpu] = *resource.NewQuantity(gpus, resource.DecimalSI)
	return pod
}

// fleet has racks of 18 nodes with 4 GPUs each, in blocks of 16 racks. Every eleventh node is taken.
func fleet(b *testing.B, nodes int) *harness {
	h := newHarness(b)
	for i := range nodes {
		node := newNode(fmt.Sprint("n", i), nodeCPUs)
		node.Status.Allocatable[gpu] = resource.MustParse("4")
		node.Labels[gkeBlock], node.Labels[gkeRack] = fmt.Sprint(i/nodesPerRack/16), fmt.Sprint(i/nodesPerRack%16)
		if h.cache.AddNode(klog.Background(), node); i%11 == 0 {
			pod := withGPUs(newPod(fmt.Sprint("running-", i), "x", 1), 4)
			pod.Spec.NodeName, pod.Spec.Affinity = node.Name, nil
			h.bind(pod)
		}
	}
	h.snapshot()
	return h
}

// BenchmarkTree plans ranks that each take a whole node, on 10,000 nodes.
func BenchmarkTree(b *testing.B) {
	for _, c := range []struct {
		name           string
		ranks, segment int
	}{
		{"1 rank", 1, 0},
		{"64 ranks", 64, 0},
		{"2,048 ranks", 2048, 0},
		{"2,048 ranks in segments of 16", 2048, 16},
	} {
		h, req := fleet(b, 10_000), Request{Budget: budget}
		var members []gang.Member
		for rank := range c.ranks {
			pod := withGPUs(newPod(fmt.Sprint("m", rank), "a", 1), 4)
			d := gang.Declaration{Min: gang.Minimum(c.ranks), MemberRank: gang.MemberRank{Known: true, Index: rank}}
			if c.segment > 0 {
				d.Segments.Levels[0] = gang.SegmentLevel{Size: c.segment, Topology: gkeRack}
			}
			members, req.Pending = append(members, gang.Member{UID: pod.UID, Name: pod.Name, State: gang.Pending, Declaration: d}), append(req.Pending, pod)
		}
		req.Tally = gang.Count(members)
		for _, cold := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s, new shape %t", c.name, cold), func(b *testing.B) {
				var outcome Outcome
				for b.Loop() {
					if cold {
						clear(h.profile.caches)
					}
					var err error
					if outcome, err = h.planner().Plan(h.ctx, req); err != nil || outcome.Verdict != placement.Placed {
						b.Fatalf("the verdict is %v: %v", outcome.Verdict, err)
					}
				}
				b.Log("It spans", outcome.Span)
			})
		}
	}
}

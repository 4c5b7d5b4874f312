package whatif

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/placement"
)

const (
	rack     = "rack"
	nodeCPUs = 64
	budget   = 2_000_000
)

// load is a cluster of equal nodes, evenly filled, and a gang of equal members.
type load struct {
	nodes, racks, running, runningCPUs int
	members, cpus                      int
	rule                               func(*v1.Pod)
}

func (l load) apply(b *testing.B) (*harness, *scenario) {
	h, s := newHarness(b), &scenario{need: l.members}
	for i := range l.nodes {
		node := newNode(fmt.Sprint("n", i), nodeCPUs)
		if node.Labels[zone] = fmt.Sprint(i % 3); l.racks > 0 {
			node.Labels[rack], s.required = fmt.Sprint(i%l.racks), rack
		}
		h.cache.AddNode(klog.Background(), node)
	}
	for i := range l.running {
		pod := newPod(fmt.Sprint("running-", i), "x", l.runningCPUs)
		pod.Spec.NodeName, pod.Spec.Affinity = fmt.Sprint("n", i%l.nodes), nil
		h.bind(pod)
	}
	for i := range l.members {
		pod := newPod(fmt.Sprint("m", i), "a", l.cpus)
		if l.rule != nil {
			l.rule(pod)
		}
		s.members = append(s.members, pod)
	}
	h.snapshot()
	return h, s
}

// BenchmarkPlan has each load at a size and at ten times that.
func BenchmarkPlan(b *testing.B) {
	onePerNode := func(pod *v1.Pod) { apart(pod, v1.LabelHostname, "a") }
	overZones := func(pod *v1.Pod) { spread(pod, zone, "a") }
	for _, c := range []struct {
		name string
		load
		// cold forgets the result caches before each plan.
		cold, waits bool
	}{
		{name: "3 members on 5,000 nodes", load: load{nodes: 5000, members: 3, cpus: 1}},
		{name: "3 members on 50,000 nodes", load: load{nodes: 50_000, members: 3, cpus: 1}},
		{name: "3 members of a new shape on 5,000 nodes", load: load{nodes: 5000, members: 3, cpus: 1}, cold: true},
		{name: "3 members of a new shape on 50,000 nodes", load: load{nodes: 50_000, members: 3, cpus: 1}, cold: true},
		{name: "3 members beside 10,000 pods", load: load{nodes: 5000, running: 10_000, runningCPUs: 1, members: 3, cpus: 1}},
		{name: "3 members beside 100,000 pods", load: load{nodes: 5000, running: 100_000, runningCPUs: 1, members: 3, cpus: 1}},
		{name: "1,000 members on 1,500 nodes", load: load{nodes: 1500, members: 1000, cpus: nodeCPUs}, cold: true},
		{name: "10,000 members on 15,000 nodes", load: load{nodes: 15_000, members: 10_000, cpus: nodeCPUs}, cold: true},
		{name: "250 members apart on 2,000 nodes", load: load{nodes: 2000, members: 250, cpus: 1, rule: onePerNode}},
		{name: "2,500 members apart on 20,000 nodes", load: load{nodes: 20_000, members: 2500, cpus: 1, rule: onePerNode}},
		{name: "25 members spread on 500 nodes", load: load{nodes: 500, members: 25, cpus: 1, rule: overZones}},
		{name: "250 members spread on 5,000 nodes", load: load{nodes: 5000, members: 250, cpus: 1, rule: overZones}},
		{name: "16 members in one of 50 racks", load: load{nodes: 1000, racks: 50, members: 16, cpus: nodeCPUs}},
		{name: "16 members in one of 500 racks", load: load{nodes: 10_000, racks: 500, members: 16, cpus: nodeCPUs}},
		{name: "16 members wait for 500 full nodes", load: load{nodes: 500, running: 499, runningCPUs: nodeCPUs, members: 16, cpus: nodeCPUs}, waits: true},
		{name: "16 members wait for 5,000 full nodes", load: load{nodes: 5000, running: 4999, runningCPUs: nodeCPUs, members: 16, cpus: nodeCPUs}, waits: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			h, s := c.apply(b)
			h.plan(s, budget)
			want := placement.Placed
			if c.waits {
				want = placement.NoFit
			}
			for b.Loop() {
				if c.cold {
					clear(h.profile.caches)
				}
				if outcome := h.plan(s, budget); outcome.Verdict != want {
					b.Fatalf("the verdict is %v", outcome.Verdict)
				}
			}
		})
	}
}

// BenchmarkPreempt clears a tenth of a cluster in which every pod could be a victim.
func BenchmarkPreempt(b *testing.B) {
	for _, pods := range []int{500, 5000} {
		b.Run(fmt.Sprint("among ", pods), func(b *testing.B) {
			l := load{nodes: pods / 4, running: pods, runningCPUs: nodeCPUs / 4, members: pods / 40, cpus: nodeCPUs}
			h, s := l.apply(b)
			for b.Loop() {
				if victims := h.preempt(s); len(victims) != 4*l.members {
					b.Fatalf("%d victims, want %d", len(victims), 4*l.members)
				}
			}
		})
	}
}

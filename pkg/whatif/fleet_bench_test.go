package whatif

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/placement"
)

const leaf = "network.topology.nvidia.com/leaf"

// fleetLoad is a gang on nodes with 8 GPUs, in racks of 20 and in 10 zones.
type fleetLoad struct {
	name           string
	nodes, members int
	// Each node runs so many pods, which share its GPUs.
	running int
	// member is given a pod that asks for a whole node.
	member func(pod *v1.Pod, i int)
	want   placement.Verdict
}

func (l fleetLoad) apply(b *testing.B) (*harness, *scenario) {
	h, s := newHarness(b), &scenario{need: l.members}
	for i := range l.nodes {
		node := newNode(fmt.Sprint("n", i), nodeCPUs)
		node.Status.Allocatable[gpu] = resource.MustParse("8")
		node.Labels[leaf], node.Labels[zone] = fmt.Sprint(i/20), fmt.Sprint(i/20%10)
		h.cache.AddNode(klog.Background(), node)
		for j := range l.running {
			pod := withGPUs(newPod(fmt.Sprint("running-", i, "-", j), "x", 1), int64(8/l.running))
			pod.Spec.NodeName, pod.Spec.Affinity = node.Name, nil
			h.bind(pod)
		}
	}
	for i := range l.members {
		pod := withGPUs(newPod(fmt.Sprint("m", i), "a", 1), 8)
		l.member(pod, i)
		s.members = append(s.members, pod)
	}
	h.snapshot()
	return h, s
}

func preferNear(pod *v1.Pod, key string, apps ...string) {
	terms := &pod.Spec.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, v1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: v1.PodAffinityTerm{TopologyKey: key, LabelSelector: selecting(apps...)}})
}

// BenchmarkFleet measures how long a gang keeps the scheduling loop: its plan and, if that fails among running pods, its choice of victims.
func BenchmarkFleet(b *testing.B) {
	overZones := func(pod *v1.Pod, _ int) { spread(pod, zone, "a") }
	inShapes := func(pod *v1.Pod, i int) {
		pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(int64(1000+i), resource.DecimalSI)
	}
	for _, l := range []fleetLoad{
		{name: "12 members", nodes: 2000, members: 12, member: func(pod *v1.Pod, _ int) { withGPUs(pod, 2) }},
		{name: "200 members spread", nodes: 2000, members: 200, member: overZones},
		{name: "200 members spread over nodes", nodes: 2000, members: 200, member: func(pod *v1.Pod, _ int) { spread(pod, v1.LabelHostname, "a") }},
		{name: "10 members require their rack", nodes: 2000, members: 10, member: func(pod *v1.Pod, _ int) { near(pod, leaf, "a") }},
		{name: "64 members prefer their rack", nodes: 2000, members: 64, member: func(pod *v1.Pod, _ int) { preferNear(pod, leaf, "a") }},
		{name: "400 members select their hosts", nodes: 2000, members: 400, member: func(pod *v1.Pod, i int) {
			pod.Spec.NodeSelector = map[string]string{v1.LabelHostname: fmt.Sprint("n", i)}
		}},
		{name: "128 members preempt", nodes: 500, running: 8, members: 128, member: func(*v1.Pod, int) {}, want: placement.NoFit},
		{name: "100 shapes preempt", nodes: 1000, running: 1, members: 100, member: inShapes, want: placement.NoFit},
		{name: "256 members spread and preempt", nodes: 1000, running: 1, members: 256, member: overZones, want: placement.NoFit},
		{name: "8 shapes lack zones to keep apart", nodes: 1000, members: 16, member: func(pod *v1.Pod, i int) {
			inShapes(pod, i%8)
			apart(pod, zone, "a")
		}, want: placement.NoFit},
	} {
		for _, factor := range []int{1, 10} {
			l := l
			l.nodes *= factor
			b.Run(fmt.Sprintf("%s on %d nodes", l.name, l.nodes), func(b *testing.B) {
				h, s := l.apply(b)
				for b.Loop() {
					if outcome := h.plan(s, budget); outcome.Verdict != l.want {
						b.Errorf("the verdict is %v: %v", outcome.Verdict, outcome.Wait)
					}
					if l.running > 0 {
						if victims := h.preempt(s); len(victims) != l.running*l.members {
							b.Errorf("%d victims, want %d", len(victims), l.running*l.members)
						}
					}
				}
			})
		}
	}
}

// preempt returns the victims, where every pod could be one.
func (h *harness) preempt(s *scenario) []*contention.Candidate {
	nodes, err := h.snapshot().List()
	h.must(err)
	dryRun, err := h.planner().DryRun(h.ctx, s.request(budget).ForOneCycle())
	h.must(err)
	problem := contention.VictimProblem{Problem: dryRun.Problem, Now: time.Now(), Trials: 32, OverBudget: dryRun.OverBudget}
	for i, node := range nodes {
		for _, pod := range node.GetPods() {
			problem.Occupants = append(problem.Occupants, dryRun.Candidate(i, pod))
		}
	}
	victims, _ := contention.Preempt(dryRun, problem)
	h.must(dryRun.Close())
	return victims
}

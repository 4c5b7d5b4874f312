package whatif

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/placement"
)

func TestOddPodsAndNodes(t *testing.T) {
	on := func(node string) *v1.Pod {
		pod := newPod("on-"+node, "x", 1)
		apart(pod, v1.LabelHostname, "a")
		return onNode(pod, node).Pod
	}
	for name, test := range map[string]struct {
		// change is given a node that has room for the one member.
		change func(*harness, *scenario)
		want   placement.Verdict
	}{
		"no nodes":                    {func(_ *harness, s *scenario) { s.nodes = nil }, placement.NoFit},
		"a node without any resource": {func(_ *harness, s *scenario) { s.nodes[0].Status.Allocatable = nil }, placement.NoFit},
		"a pod without any request":   {func(_ *harness, s *scenario) { s.members[0].Spec.Containers = nil }, placement.Placed},
		"a hold on an unknown node":   {func(_ *harness, s *scenario) { s.held = []*v1.Pod{on("gone")} }, placement.Placed},
		"the largest request": {func(_ *harness, s *scenario) {
			s.members[0].Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = resource.MustParse("8Ei")
		}, placement.NoFit},
		"a selector that does not parse": {func(_ *harness, s *scenario) {
			near(s.members[0], v1.LabelHostname, "not a label")
		}, placement.NoFit},
		"a term without a selector": {func(_ *harness, s *scenario) {
			s.members[0].Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = []v1.PodAffinityTerm{
				{TopologyKey: v1.LabelHostname, NamespaceSelector: &metav1.LabelSelector{}},
			}
		}, placement.Placed},
		"a node that is deleted under its pod and its hold": {func(h *harness, s *scenario) {
			node := newNode("gone", 8)
			h.cache.AddNode(klog.Background(), node)
			h.plan(s, 0)
			h.bind(on("gone"))
			h.must(h.cache.RemoveNode(klog.Background(), node))
			s.held = []*v1.Pod{onNode(newPod("held", "x", 1), "gone").Pod}
		}, placement.Placed},
	} {
		// A topology takes a gang off the fast path.
		for _, required := range []string{"", v1.LabelHostname} {
			t.Run(name+" "+required, func(t *testing.T) {
				h := newHarness(t)
				s := &scenario{nodes: []*v1.Node{newNode("n", 1)}, members: []*v1.Pod{newPod("m", "a", 1)}, need: 1, required: required}
				test.change(h, s)
				h.apply(s)
				if outcome := h.plan(s, budget); outcome.Verdict != test.want {
					t.Errorf("the verdict is %d, want %d: %s", outcome.Verdict, test.want, outcome.Wait.Cause)
				}
			})
		}
	}
}

func TestMemoryIsBoundedAsSpecsComeAndGo(t *testing.T) {
	h := newHarness(t)
	h.cache.AddNode(klog.Background(), newNode("n", 1))
	h.snapshot()
	for i := range 2 * maxCreditKeys {
		pod := newPod("m", "a", 1)
		pod.Spec.Containers[0].Image = fmt.Sprint("image-", i)
		s := &scenario{members: []*v1.Pod{pod}, need: 1}
		_, err := h.planner().Suggest(h.ctx, pod, func() Request { return s.request(0) })
		h.must(err)
	}
	if caches, keys := len(h.profile.caches), len(h.profile.refreshCredit); caches != maxCaches || keys > maxCreditKeys {
		t.Errorf("%d result caches and the credit of %d keys are kept", caches, keys)
	}
}

// A pod that is relabelled into or out of a gang can still have the hold that was made for it before.
func TestPodIsNotKeptOutByItsOwnHold(t *testing.T) {
	h, member := newHarness(t), newPod("m", "a", 1)
	s := &scenario{nodes: []*v1.Node{newNode("n", 2)}, members: []*v1.Pod{member}, held: []*v1.Pod{onNode(member, "n").Pod}, need: 1}
	h.apply(s)
	h.snapshot()
	if outcome, err := h.planner().Plan(h.ctx, s.request(budget)); err != nil || outcome.Plan == nil {
		t.Errorf("the plan is %v, with the error %v", outcome.Plan, err)
	}
	node, err := h.snapshot().Get("n")
	h.must(err)
	if len(node.GetPods()) > 0 {
		t.Error("the pod is left in the snapshot")
	}
}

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
		change func(*bench, *world)
		want   placement.Verdict
	}{
		"no nodes":                    {func(_ *bench, w *world) { w.nodes = nil }, placement.NoFit},
		"a node without any resource": {func(_ *bench, w *world) { w.nodes[0].Status.Allocatable = nil }, placement.NoFit},
		"a pod without any request":   {func(_ *bench, w *world) { w.members[0].Spec.Containers = nil }, placement.Placed},
		"a hold on an unknown node":   {func(_ *bench, w *world) { w.held = []*v1.Pod{on("gone")} }, placement.Placed},
		"the largest request": {func(_ *bench, w *world) {
			w.members[0].Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = resource.MustParse("8Ei")
		}, placement.NoFit},
		"a selector that does not parse": {func(_ *bench, w *world) {
			near(w.members[0], v1.LabelHostname, "not a label")
		}, placement.NoFit},
		"a term without a selector": {func(_ *bench, w *world) {
			w.members[0].Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = []v1.PodAffinityTerm{
				{TopologyKey: v1.LabelHostname, NamespaceSelector: &metav1.LabelSelector{}},
			}
		}, placement.Placed},
		"a node that is deleted under its pod and its hold": {func(b *bench, w *world) {
			node := newNode("gone", 8)
			b.cache.AddNode(klog.Background(), node)
			b.plan(w, 0)
			b.bind(on("gone"))
			b.must(b.cache.RemoveNode(klog.Background(), node))
			w.held = []*v1.Pod{onNode(newPod("held", "x", 1), "gone").Pod}
		}, placement.Placed},
	} {
		// A topology takes a gang off the fast path.
		for _, required := range []string{"", v1.LabelHostname} {
			t.Run(name+" "+required, func(t *testing.T) {
				b := newBench(t)
				w := &world{nodes: []*v1.Node{newNode("n", 1)}, members: []*v1.Pod{newPod("m", "a", 1)}, need: 1, required: required}
				test.change(b, w)
				b.enter(w)
				if outcome := b.plan(w, budget); outcome.Verdict != test.want {
					t.Errorf("the verdict is %d, want %d: %s", outcome.Verdict, test.want, outcome.Wait.Cause)
				}
			})
		}
	}
}

func TestMemoryIsBoundedAsKindsComeAndGo(t *testing.T) {
	b := newBench(t)
	b.cache.AddNode(klog.Background(), newNode("n", 1))
	b.snapshot()
	for i := range 2 * maxKinds {
		pod := newPod("m", "a", 1)
		pod.Spec.Containers[0].Image = fmt.Sprint("image-", i)
		w := &world{members: []*v1.Pod{pod}, need: 1}
		_, err := b.planner().Suggest(b.ctx, pod, func() Request { return w.request(0) })
		b.must(err)
	}
	if atlases, kinds := len(b.profile.atlases), len(b.profile.credit); atlases != maxAtlases || kinds > maxKinds {
		t.Errorf("%d atlases and the credit of %d kinds are kept", atlases, kinds)
	}
}

// A pod that is relabelled into or out of a gang can still have the hold that was made for it before.
func TestPodIsNotKeptOutByItsOwnHold(t *testing.T) {
	b, member := newBench(t), newPod("m", "a", 1)
	w := &world{nodes: []*v1.Node{newNode("n", 2)}, members: []*v1.Pod{member}, held: []*v1.Pod{onNode(member, "n").Pod}, need: 1}
	b.enter(w)
	b.snapshot()
	if outcome, err := b.planner().Plan(b.ctx, w.request(budget)); err != nil || outcome.Plan == nil {
		t.Errorf("the plan is %v, with the error %v", outcome.Plan, err)
	}
	node, err := b.snapshot().Get("n")
	b.must(err)
	if len(node.GetPods()) > 0 {
		t.Error("the pod is left in the snapshot")
	}
}

package whatif

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
)

// assumeHeld puts held pods on their nodes.
func (v *view) assumeHeld(profile *Profile, held []holds.Hold) {
	seen := sets.New[types.UID]()
	for _, h := range held {
		// A hold may outlast its node, and plugins expect a pod's node to exist.
		pod := h.Pod.Pod
		if node, err := v.snapshot.Get(h.Node()); err != nil || seen.Has(pod.UID) || Hosts(node, pod.UID) {
			continue
		}
		seen.Insert(pod.UID)
		profile.DeleteNominatedPodIfExists(pod) // It would count twice.
		v.fail(v.snapshot.AssumePod(h.Pod))
		if v.held = append(v.held, h); claims.Any(pod) {
			v.claimed[h.Node()] = h
		}
	}
	if len(v.held) > 0 {
		v.refusers.Insert(profile.planner)
	}
}

func (v *view) forgetHeld() {
	for _, h := range slices.Backward(v.held) {
		v.fail(v.snapshot.ForgetPod(klog.FromContext(v.ctx), h.Pod.Pod))
	}
	v.held = nil
	v.epoch++
}

// Hosts reports whether a pod is on a node.
func Hosts(node fwk.NodeInfo, pod types.UID) bool {
	return slices.ContainsFunc(node.GetPods(), func(p fwk.PodInfo) bool { return p.GetPod().UID == pod })
}

// HeldStatus refuses a node to a pod of a namespace because of a hold.
func HeldStatus(h holds.Hold, namespace string) *fwk.Status {
	return fwk.NewStatus(fwk.Unschedulable, "node(s) had room "+h.Describe(namespace))
}

// keptOut says for whom free room is held that a shape could use, or returns "". It ends the holds.
func (m *model) keptOut(s *shape) string {
	byNode := map[string][]holds.Hold{}
	for _, h := range m.held {
		byNode[h.Node()] = append(byNode[h.Node()], h)
	}
	var nodes []int
	for i := 0; i < len(m.nodes) && len(nodes) < len(byNode); i++ {
		if byNode[m.nodes[i].Node().Name] != nil {
			nodes = append(nodes, i)
		}
	}
	if m.forgetHeld(); len(nodes) == 0 || !m.preFilter(s) {
		return ""
	}
	owners := sets.New[string]()
	for _, node := range passed(nodes, m.filter(s, s.cycle, nodes)) {
		for _, h := range byNode[m.nodes[node].Node().Name] {
			owners.Insert(h.Describe(s.next().Namespace))
		}
	}
	if owners.Len() == 0 {
		return ""
	}
	return "free room is " + gang.Abridge(sets.List(owners))
}

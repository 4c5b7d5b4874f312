package whatif

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
)

// assumeHeld puts the held pods on their nodes in the snapshot.
func (v *view) assumeHeld(profile *Profile, req Request) {
	if len(req.Held) == 0 {
		return
	}
	// A pod that has changed its gang may still have a hold. Assume no pod twice: the snapshot can forget
	// it only once.
	seen := make(sets.Set[types.UID], len(req.Pending)+len(req.Held))
	for _, pod := range req.Pending {
		seen.Insert(pod.UID)
	}
	for _, h := range req.Held {
		// A hold may outlast its node, and plugins expect a pod's node to exist.
		pod := h.Pod.Pod
		node, err := v.snapshot.Get(h.Node())
		if err != nil || seen.Has(pod.UID) || Hosts(node, pod.UID) {
			continue
		}
		seen.Insert(pod.UID)
		profile.DeleteNominatedPodIfExists(pod) // It would count twice.
		v.fail(v.snapshot.AssumePod(h.Pod))
		v.held, v.heldNodes = append(v.held, h), append(v.heldNodes, node)
		if profile.blocksVolumes(h) {
			v.holdsWithVolumes[h.Node()] = h
		}
	}
	if len(v.held) > 0 {
		v.unschedulablePlugins.Insert(profile.planner)
	}
}

// blocksVolumes reports whether a hold keeps other pods with unbound volumes off its node.
// The held pod has not been given its own yet, so it might need any that the node has.
func (p *Profile) blocksVolumes(h holds.Hold) bool {
	return !h.Beside && p.claims.HasUnboundVolume(h.Pod.Pod)
}

// heldAmong returns the indexes of the nodes that have a hold.
func (v *view) heldAmong(nodes []fwk.NodeInfo) (held []int) {
	names := sets.New[string]()
	for _, h := range v.held {
		names.Insert(h.Node())
	}
	for i := 0; i < len(nodes) && len(held) < names.Len(); i++ {
		if names.Has(nodes[i].Node().Name) {
			held = append(held, i)
		}
	}
	return held
}

func (v *view) forgetHeld() {
	for _, h := range slices.Backward(v.held) {
		v.fail(v.snapshot.ForgetPod(klog.FromContext(v.ctx), h.Pod.Pod))
	}
	if v.held = nil; v.devices != nil {
		v.devices.ForgetHolds()
	}
	v.epoch++
}

// FitsBeside filters a pod on a node as if the pods that are held there were on it too.
func (p *Profile) FitsBeside(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo, held []holds.Hold) *fwk.Status {
	// The scheduler may have put a held pod on the node itself, for its nomination.
	held = slices.DeleteFunc(held, func(h holds.Hold) bool { return Hosts(node, h.Pod.Pod.UID) })
	if status := p.sparesDevices(ctx, state, pod, node.Node(), held); status != nil || len(held) == 0 {
		return status
	}
	if i := slices.IndexFunc(held, p.blocksVolumes); i >= 0 && p.claims.HasUnboundVolume(pod) {
		return heldStatus(held[i], pod.Namespace)
	}
	state, node = p.trialState(state, crossNode), node.Snapshot()
	for _, h := range held {
		node.AddPodInfo(h.Pod)
		if status := p.RunPreFilterExtensionAddPod(ctx, state, pod, h.Pod, node); !status.IsSuccess() {
			return status
		}
	}
	if status := p.RunFilterPlugins(ctx, state, pod, node); !status.IsRejected() {
		return status
	}
	return heldStatus(held[0], pod.Namespace)
}

// Hosts reports whether a pod is on a node.
func Hosts(node fwk.NodeInfo, pod types.UID) bool {
	return slices.ContainsFunc(node.GetPods(), func(p fwk.PodInfo) bool { return p.GetPod().UID == pod })
}

func heldStatus(h holds.Hold, namespace string) *fwk.Status {
	return fwk.NewStatus(fwk.Unschedulable, "node(s) had room "+h.Describe(namespace))
}

// describeHolds says for whom free room is held that a shape could use, or returns "". It takes the
// held pods off their nodes to find out.
func (m *model) describeHolds(s *shape) string {
	byNode := map[string][]holds.Hold{}
	for _, h := range m.held {
		byNode[h.Node()] = append(byNode[h.Node()], h)
	}
	nodes := m.heldAmong(m.nodes)
	m.forgetHeld()
	if len(nodes) == 0 || !m.preFilter(s) {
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

package whatif

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// compactness says which members of a gang should lie close together in the network's tree.
type compactness struct {
	// asked is the accelerators that the members want.
	asked accelerator.Asked
	// askedDevices are those of them that DRA has, and that can be counted.
	askedDevices []*devices.Selection
	// prefersTree is set if the gang prefers a level of the tree, and the tree can stand in for that.
	prefersTree bool
	// followsTree is set if any shape is compact.
	followsTree bool
}

// findCompactShapes marks those that want accelerators or, in a gang that wants none but prefers a level of the tree, all.
func (m *model) findCompactShapes(goal *gang.Goal) {
	if len(m.network.Tree) == 0 {
		return
	}
	for _, s := range m.shapes {
		asked := m.network.asked(s.info)
		for class := range s.demand.ByClass() {
			asked.Claims = asked.Claims || m.network.Accelerators.Has(class) // A placeholder's claims do not exist.
		}
		for _, count := range s.demand.Counts() {
			if m.network.Accelerators.Has(cmp.Or(string(count.Resource), count.Class)) {
				m.askedDevices = append(m.askedDevices, count.Selection)
			}
		}
		s.compact = asked.Any()
		m.asked.Resources, m.asked.Claims = append(m.asked.Resources, asked.Resources...), m.asked.Claims || asked.Claims
	}
	prefersLevel, allCompact := m.network.Tree.Level(goal.Preferred) != nil, true
	for _, s := range m.shapes {
		wanted, pod := s.compact || prefersLevel && !m.asked.Any(), s.next()
		// A pod's own preference for or against other pods comes first.
		s.compact = wanted && !hasCrossNodeScore(pod)
		m.followsTree = m.followsTree || s.compact
		allCompact = allCompact && s.compact
	}
	m.prefersTree = prefersLevel && allCompact
}

// addTree gives the Problem, which is over all nodes, the network.
func (m *model) addTree() {
	m.Tree = m.network.forSearch
	for _, name := range sets.List(sets.New(m.asked.Resources...)) {
		requested := func(node fwk.NodeInfo) int64 { return node.GetRequested().GetScalarResources()[name] }
		for i, entry := range m.column("requested "+string(name), requested) {
			m.Nodes[i].Used = m.Nodes[i].Used || entry.value > 0
		}
	}
	if m.asked.Claims || len(m.askedDevices) > 0 {
		for i, node := range m.nodes {
			m.Nodes[i].Used = m.Nodes[i].Used || m.hasDeviceInUse(node)
		}
	}
	for i, s := range m.shapes {
		if m.Shapes[i].Compact = s.compact; s.compact {
			m.disfavourByAffinity(i)
			if s.demand.HasAlternatives() {
				m.disfavourBy(i, func(node *v1.Node) int64 { return m.devices.Preference(s.demand, node) })
			}
			m.disfavourTainted(i)
		}
	}
}

func (m *model) hasDeviceInUse(node fwk.NodeInfo) bool {
	inUse := func(s *devices.Selection) bool {
		usage := m.devices.Usage(s, node.Node())
		return usage.Free() < usage.Total
	}
	return slices.ContainsFunc(m.askedDevices, inUse) ||
		m.asked.Claims && len(m.askedDevices) == 0 && slices.ContainsFunc(node.GetPods(), func(p fwk.PodInfo) bool { return len(p.GetPod().Spec.ResourceClaims) > 0 })
}

// disfavourByAffinity marks the nodes that a shape's preferred node affinity puts behind others with room.
func (m *model) disfavourByAffinity(shape int) {
	s := m.shapes[shape]
	affinity := s.next().Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || s.profile.weights[names.NodeAffinity] == 0 {
		return
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return // The plugin reports it.
	}
	m.disfavourBy(shape, terms.Score)
}

func (m *model) disfavourBy(shape int, score func(*v1.Node) int64) {
	eligible := m.Shapes[shape].Nodes
	scores, best := make([]int64, len(eligible)), int64(0)
	for i, node := range eligible {
		scores[i] = score(m.nodes[node].Node())
		best = max(best, scores[i])
	}
	for i, node := range eligible {
		if scores[i] < best {
			// The gang's own preference outweighs the score, so the tree cannot stand in for it.
			m.Nodes[node].Disfavoured, m.prefersTree = true, false
		}
	}
}

// disfavourTainted marks the nodes with a PreferNoSchedule taint, if the others have room for a shape. An autoscaler
// gives that taint to every empty node, and a gang that needs some of those should still be compact.
func (m *model) disfavourTainted(shape int) {
	s := m.shapes[shape]
	if s.profile.weights[names.TaintToleration] == 0 {
		return
	}
	isSoft := func(taint *v1.Taint) bool { return taint.Effect == v1.TaintEffectPreferNoSchedule }
	var tainted []int
	room, logger := 0, klog.FromContext(m.ctx)
	taintCounts := m.column("taints", func(node fwk.NodeInfo) int64 { return int64(len(node.Node().Spec.Taints)) })
	for _, node := range m.Shapes[shape].Nodes {
		var taints []v1.Taint
		if taintCounts[node].value > 0 {
			taints = m.nodes[node].Node().Spec.Taints
		}
		if _, found := corev1helpers.FindMatchingUntoleratedTaint(logger, taints, s.next().Spec.Tolerations, isSoft, true); found {
			tainted = append(tainted, node)
		} else if room < len(s.pods) && !m.Nodes[node].Disfavoured {
			room += placement.Times(m.Shapes[shape].Demand, m.Nodes[node].Free)
		}
	}
	if room >= len(s.pods) {
		for _, node := range tainted {
			m.Nodes[node].Disfavoured = true
		}
	}
}

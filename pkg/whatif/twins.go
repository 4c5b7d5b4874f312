package whatif

import (
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// findTwins marks the nodes that are alike in every label that a rule between
// members reads. Where anything else may matter, no node has a twin.
func (m *model) findTwins() {
	keys, counted, ok := m.rulesBetweenPods()
	if !ok {
		return
	}
	isCounted := func(p fwk.PodInfo) bool {
		return slices.ContainsFunc(counted, func(s labels.Selector) bool { return s.Matches(labels.Set(p.GetPod().Labels)) })
	}
	// Hosts differ by name, which matters only where a rule counts their pods.
	nameMatters := func(node fwk.NodeInfo) bool {
		return len(counted) > 0 && (slices.ContainsFunc(node.GetPods(), isCounted) || len(node.GetPodsWithRequiredAntiAffinity()) > 0)
	}
	twins := map[string]int{}
	for i, node := range m.nodes {
		kind := ""
		for _, key := range keys {
			value, has := node.Node().Labels[key]
			if key == v1.LabelHostname && !nameMatters(node) {
				value = ""
			}
			kind += strconv.FormatBool(has) + value + " "
		}
		if twins[kind] == 0 {
			twins[kind] = len(twins) + 1
		}
		m.Nodes[i].Twins = twins[kind]
	}
}

// rulesBetweenPods returns the node labels that such rules read, and the selectors
// of the pods that they count. It reports false if the members depend on more.
func (m *model) rulesBetweenPods() (_ []string, counted []labels.Selector, ok bool) {
	keys := sets.New[string]()
	for _, s := range m.shapes {
		pod := s.next()
		active := s.profile.active(s.cycle.state)
		byDefault := active.Has(names.PodTopologySpread) && len(pod.Spec.TopologySpreadConstraints) == 0
		if s.cycle.reach == ownBooks || active.HasAny(names.NodeVolumeLimits, names.VolumeRestrictions) || byDefault {
			return nil, nil, false
		}
		for _, term := range requiredTerms(pod) {
			keys.Insert(term.TopologyKey)
		}
		if s.drawn {
			for _, term := range s.info.GetRequiredAntiAffinityTerms() {
				counted = append(counted, term.Selector)
			}
		}
		for _, term := range affinityTerms(s) {
			counted = append(counted, term.Selector)
		}
		for _, c := range pod.Spec.TopologySpreadConstraints {
			keys.Insert(c.TopologyKey)
			selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
			if err != nil {
				return nil, nil, false
			}
			counted = append(counted, selector)
		}
	}
	for _, node := range m.nodes {
		for _, p := range node.GetPodsWithRequiredAntiAffinity() {
			for _, term := range p.GetRequiredAntiAffinityTerms() {
				keys.Insert(term.TopologyKey)
			}
		}
	}
	return sets.List(keys), counted, true
}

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

// findEquivalentNodes puts nodes into one class if they agree in every label that a rule between pods
// reads. Where anything else may matter, it leaves each node in a class of its own.
func (m *model) findEquivalentNodes() {
	keys, counted, ok := m.rulesBetweenPods()
	if !ok {
		return
	}
	isCounted := func(p fwk.PodInfo) bool {
		return slices.ContainsFunc(counted, func(s labels.Selector) bool { return s.Matches(labels.Set(p.GetPod().Labels)) })
	}
	// The hostname label differs on every node, but matters only on a node with a pod that a rule counts.
	nameMatters := func(node fwk.NodeInfo) bool {
		return len(counted) > 0 && (slices.ContainsFunc(node.GetPods(), isCounted) || len(node.GetPodsWithRequiredAntiAffinity()) > 0)
	}
	classes := map[string]int{}
	var labelValues []byte
	for i, node := range m.nodes {
		labelValues = labelValues[:0]
		for _, key := range keys {
			value, has := node.Node().Labels[key]
			if key == v1.LabelHostname && !nameMatters(node) {
				value = ""
			}
			labelValues = append(append(strconv.AppendBool(labelValues, has), value...), ' ')
		}
		if m.Nodes[i].Twins = classes[string(labelValues)]; m.Nodes[i].Twins == 0 {
			m.Nodes[i].Twins = len(classes) + 1
			classes[string(labelValues)] = m.Nodes[i].Twins
		}
	}
}

// rulesBetweenPods returns the node labels that affinity and spread rules read, and the selectors of
// the pods that they count. It reports false if the members depend on more than those.
func (m *model) rulesBetweenPods() (_ []string, counted []labels.Selector, ok bool) {
	keys := sets.New[string]()
	for _, s := range m.shapes {
		pod := s.next()
		active := s.profile.active(s.cycle.state)
		hasDefaultSpread := active.Has(names.PodTopologySpread) && len(pod.Spec.TopologySpreadConstraints) == 0
		hasVolumeRules := active.HasAny(names.NodeVolumeLimits, names.VolumeRestrictions)
		if s.cycle.scope == stateful || s.demand != nil || hasVolumeRules || hasDefaultSpread {
			return nil, nil, false
		}
		for _, term := range requiredTerms(pod) {
			keys.Insert(term.TopologyKey)
		}
		if s.nonMonotonic {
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

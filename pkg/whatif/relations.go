package whatif

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/placement"
)

// fickle returns the plugins that may accept a node for a shape only once
// another member is placed. Of an unknown plugin, anything must be expected.
func (m *model) fickle(s *shape) sets.Set[string] {
	fickle := sets.New[string]()
	for name := range s.profile.active(s.cycle.state) {
		if _, known := knownPlugins[name]; !known || name == names.PodTopologySpread {
			fickle.Insert(name)
		}
	}
	for _, term := range affinityTerms(s) {
		if slices.ContainsFunc(m.shapes, func(other *shape) bool { return term.Selector.Matches(labels.Set(other.next().Labels)) }) {
			fickle.Insert(names.InterPodAffinity)
		}
	}
	return fickle
}

func affinityTerms(s *shape) []fwk.AffinityTerm {
	if !s.profile.filters.Has(names.InterPodAffinity) {
		return nil
	}
	return s.info.GetRequiredAffinityTerms()
}

// repellents returns the terms by which a pod is kept apart from pods like itself.
func repellents(pod *framework.PodInfo) []fwk.AffinityTerm {
	return slices.DeleteFunc(slices.Clone(pod.GetRequiredAntiAffinityTerms()), func(term fwk.AffinityTerm) bool {
		return !term.Namespaces.Has(pod.Pod.Namespace) || !term.Selector.Matches(labels.Set(pod.Pod.Labels))
	})
}

// most counts the domains of a shape whose members need one each, and else returns zero.
func (m *model) most(s *shape, nodes []int) (most int) {
	if !s.profile.filters.Has(names.InterPodAffinity) {
		return 0
	}
	for _, term := range repellents(s.info) {
		division, domains := m.topology(term.TopologyKey, nil), sets.New[int]()
		for _, node := range nodes {
			domains.Insert(division.Domains[node])
		}
		if !domains.Has(placement.NoDomain) && (most == 0 || domains.Len() < most) {
			most = domains.Len()
		}
	}
	return most
}

// selfAffinity returns a topology key of which the members can only use one
// domain: each needs a pod of the gang there, and no such pod runs yet.
func (m *model) selfAffinity() string {
	var keys sets.Set[string]
	checked := sets.New[string]()
	for _, s := range m.shapes {
		own := sets.New[string]()
		for _, term := range affinityTerms(s) {
			own.Insert(term.TopologyKey)
			if id := fmt.Sprint(term.Selector, sets.List(term.Namespaces), term.NamespaceSelector); !checked.Has(id) {
				if checked.Insert(id); !m.selectsJustTheGang(term) {
					return ""
				}
			}
		}
		if keys == nil {
			keys = own
		}
		if keys = keys.Intersection(own); keys.Len() == 0 {
			return ""
		}
	}
	return sets.List(keys)[0]
}

func (m *model) selectsJustTheGang(term fwk.AffinityTerm) bool {
	selects := func(pod *v1.Pod) bool { return term.Selector.Matches(labels.Set(pod.Labels)) }
	for _, s := range m.shapes {
		if !term.Namespaces.Has(s.next().Namespace) || !selects(s.next()) {
			return false
		}
	}
	elsewhere := term.NamespaceSelector != labels.Nothing()
	for _, node := range m.nodes {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); (elsewhere || term.Namespaces.Has(pod.Namespace)) && selects(pod) {
				return false
			}
		}
	}
	return true
}

// findTwins marks the nodes that are alike in every label that a rule between
// members reads. Where anything else may matter, no node has a twin.
func (m *model) findTwins() {
	keys := sets.New[string]()
	var counted []labels.Selector
	for _, s := range m.shapes {
		pod := s.next()
		active := s.profile.active(s.cycle.state)
		byDefault := active.Has(names.PodTopologySpread) && len(pod.Spec.TopologySpreadConstraints) == 0
		if s.cycle.reach == ownBooks || active.HasAny(names.NodeVolumeLimits, names.VolumeRestrictions) || byDefault {
			return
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
				return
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
	isCounted := func(p fwk.PodInfo) bool {
		return slices.ContainsFunc(counted, func(s labels.Selector) bool { return s.Matches(labels.Set(p.GetPod().Labels)) })
	}
	sorted, twins := sets.List(keys), map[string]int{}
	for i, node := range m.nodes {
		kind := ""
		for _, key := range sorted {
			value, has := node.Node().Labels[key]
			if key == v1.LabelHostname {
				// Hosts differ by name, which matters only where a rule counts their pods.
				if len(counted) == 0 || !slices.ContainsFunc(node.GetPods(), isCounted) && len(node.GetPodsWithRequiredAntiAffinity()) == 0 {
					value = ""
				}
			}
			kind += strconv.FormatBool(has) + value + " "
		}
		if twins[kind] == 0 {
			twins[kind] = len(twins) + 1
		}
		m.Nodes[i].Twins = twins[kind]
	}
}

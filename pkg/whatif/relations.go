package whatif

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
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
		if !isKnown(name) || name == names.PodTopologySpread {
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
			id := fmt.Sprint(term.Selector, sets.List(term.Namespaces), term.NamespaceSelector)
			if !checked.Has(id) && !m.selectsJustTheGang(term) {
				return ""
			}
			checked.Insert(id)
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

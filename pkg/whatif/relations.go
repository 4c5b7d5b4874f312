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

// nonMonotonicPlugins returns the plugins that may refuse a node for a shape now, and accept it once
// another member is placed. An unknown plugin might do so too.
func (m *model) nonMonotonicPlugins(s *shape) sets.Set[string] {
	plugins := sets.New[string]()
	for name := range s.profile.active(s.cycle.state) {
		if !isKnown(name) || name == names.PodTopologySpread {
			plugins.Insert(name)
		}
	}
	for _, term := range affinityTerms(s) {
		if slices.ContainsFunc(m.shapes, func(other *shape) bool { return term.Selector.Matches(labels.Set(other.next().Labels)) }) {
			plugins.Insert(names.InterPodAffinity)
		}
	}
	return plugins
}

func affinityTerms(s *shape) []fwk.AffinityTerm {
	if !s.profile.filters.Has(names.InterPodAffinity) {
		return nil
	}
	return s.info.GetRequiredAffinityTerms()
}

// selfAntiAffinityTerms returns the required anti-affinity terms of a pod that select the pod itself.
func selfAntiAffinityTerms(pod *framework.PodInfo) []fwk.AffinityTerm {
	return slices.DeleteFunc(slices.Clone(pod.GetRequiredAntiAffinityTerms()), func(term fwk.AffinityTerm) bool {
		return !term.Namespaces.Has(pod.Pod.Namespace) || !term.Selector.Matches(labels.Set(pod.Pod.Labels))
	})
}

// maxMembers bounds the members of a shape with an anti-affinity to itself by the number of domains.
// It returns zero if there is no bound.
func (m *model) maxMembers(s *shape, nodes []int) (limit int) {
	for _, term := range enforcedSelfAntiAffinity(s) {
		topology, domains := m.affinityTopology(term.TopologyKey), sets.New[int]()
		for _, node := range nodes {
			domains.Insert(topology.Domains[node])
		}
		if !domains.Has(placement.NoDomain) && (limit == 0 || domains.Len() < limit) {
			limit = domains.Len()
		}
	}
	return limit
}

// selfAffinity returns a topology key of which the members can only use one domain, or "". That is so
// if each has a required affinity to the gang by that key, and the terms select no pod on a node yet.
func (m *model) selfAffinity() string {
	var keys sets.Set[string]
	checked := sets.New[string]()
	for _, s := range m.shapes {
		own := sets.New[string]()
		for _, term := range affinityTerms(s) {
			own.Insert(term.TopologyKey)
			id := fmt.Sprint(term.Selector, sets.List(term.Namespaces), term.NamespaceSelector)
			if !checked.Has(id) && !m.selectsJustTheGang(s, term) {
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

func (m *model) selectsJustTheGang(owner *shape, term fwk.AffinityTerm) bool {
	selects := func(pod *v1.Pod) bool { return term.Selector.Matches(labels.Set(pod.Labels)) }
	for _, s := range m.shapes {
		if !term.Namespaces.Has(s.next().Namespace) || !selects(s.next()) {
			return false
		}
	}
	elsewhere := term.NamespaceSelector != labels.Nothing()
	nodes := m.nodes
	if owner.profile.showsRelated() {
		nodes = m.relatedNodes(owner)
	}
	for _, node := range nodes {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); (elsewhere || term.Namespaces.Has(pod.Namespace)) && selects(pod) {
				return false
			}
		}
	}
	return true
}

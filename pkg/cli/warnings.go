package cli

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/gang"
)

// unknownTopologies warns of each node label that a gang is to be placed by, and that no node has. Where that is only preferred, nothing else shows the mistake.
func unknownTopologies(g *snapshot.Gang, nodes []fwk.NodeInfo) (warnings []string) {
	for _, key := range sets.List(topologyKeys(g)) {
		if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return labels.Set(node.Node().Labels).Has(key) }) {
			warnings = append(warnings, fmt.Sprintf(`No node has the label %q, so nothing can be placed by it. "kubectl get nodes --show-labels" lists those that exist.`, key))
		}
	}
	return warnings
}

func topologyKeys(g *snapshot.Gang) sets.Set[string] {
	keys := sets.New[string]()
	add := func(t gang.Topology) { keys.Insert(t.Required, t.Preferred) }
	for _, m := range g.Members().Members() {
		add(m.Declaration.Topology)
		for _, part := range m.Declaration.Parts {
			add(part.Topology)
		}
		for _, level := range m.Declaration.Segments.Levels {
			keys.Insert(level.Topology)
		}
	}
	for _, pod := range g.Pods {
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			keys.Insert(constraint.TopologyKey)
		}
		for _, term := range podAffinityTerms(pod.Spec.Affinity) {
			keys.Insert(term.TopologyKey)
		}
	}
	return keys.Delete("")
}

func podAffinityTerms(affinity *v1.Affinity) (terms []v1.PodAffinityTerm) {
	add := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if affinity != nil && affinity.PodAffinity != nil {
		add(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		add(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

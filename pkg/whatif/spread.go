package whatif

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"muster.dev/muster/internal/related"
	"muster.dev/muster/pkg/placement"
)

// The search takes a placement.Spread for a proof, so one is made only of a rule whose effect is certain.

// maxSpreads bounds the model's size. Leaving one out only makes the model more optimistic.
const maxSpreads = 4

// addSpreads tells the Problem how the members' rules about each other limit them in each domain.
func (m *model) addSpreads() {
	seen := map[string]bool{}
	add := func(id string, spread func() *placement.Spread) {
		if seen[id] || len(seen) == maxSpreads {
			return
		}
		seen[id] = true
		if s := spread(); s != nil {
			m.Spreads = append(m.Spreads, *s)
		}
	}
	for _, s := range m.shapes {
		for _, term := range enforcedSelfAntiAffinity(s) {
			if term.TopologyKey != v1.LabelHostname { // That one is a quantity.
				add(termID(term), func() *placement.Spread { return m.antiAffinitySpread(term) })
			}
		}
		for _, c := range enforcedConstraints(s) {
			add(c.String(), func() *placement.Spread { return m.constraintSpread(s, c) })
		}
	}
}

func enforcedSelfAntiAffinity(s *shape) []fwk.AffinityTerm {
	if !s.profile.filters.Has(names.InterPodAffinity) {
		return nil
	}
	return selfAntiAffinityTerms(s.info)
}

func termID(term fwk.AffinityTerm) string { return fmt.Sprint(term.TopologyKey, " ", term.Selector) }

// antiAffinitySpread allows one member in a domain, of all the shapes that have a term and are selected by it.
func (m *model) antiAffinitySpread(term fwk.AffinityTerm) *placement.Spread {
	spread := &placement.Spread{Domains: m.affinityTopology(term.TopologyKey).Domains, MaxSkew: 1}
	for i, s := range m.shapes {
		if slices.ContainsFunc(enforcedSelfAntiAffinity(s), func(own fwk.AffinityTerm) bool { return termID(own) == termID(term) }) {
			spread.Shapes = append(spread.Shapes, i)
		}
	}
	return spread
}

func enforcedConstraints(s *shape) []v1.TopologySpreadConstraint {
	if !s.profile.filters.Has(names.PodTopologySpread) {
		return nil
	}
	return related.HardConstraints(s.next())
}

// constraintSpread returns nil unless the members that a shape's constraint selects are just those that have the same constraints.
func (m *model) constraintSpread(owner *shape, c v1.TopologySpreadConstraint) *placement.Spread {
	pod := owner.next()
	selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
	honoursTaints := ptr.Deref(c.NodeTaintsPolicy, "") == v1.NodeInclusionPolicyHonor
	if err != nil || c.LabelSelector == nil || selector.Empty() || honoursTaints || len(m.nodes) < len(m.all) {
		return nil
	}
	for _, key := range c.MatchLabelKeys {
		if value, has := pod.Labels[key]; has {
			more, _ := labels.SelectorFromSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(more...)
		}
	}
	spread := &placement.Spread{Domains: slices.Clone(m.affinityTopology(c.TopologyKey).Domains), MaxSkew: int(c.MaxSkew)}
	for i, s := range m.shapes {
		hasOtherKey := func(key string) bool { return labels.Set(s.next().Labels).Has(key) != labels.Set(pod.Labels).Has(key) }
		if selected := selector.Matches(labels.Set(s.next().Labels)); selected && spreadsAlike(s, owner) && !slices.ContainsFunc(c.MatchLabelKeys, hasOtherKey) {
			spread.Shapes = append(spread.Shapes, i)
		} else if selected || s == owner {
			return nil
		}
	}

	counts, constraints, required := map[int]int{}, enforcedConstraints(owner), nodeaffinity.GetRequiredNodeAffinity(pod)
	for i, info := range m.nodes {
		node := info.Node()
		matches, _ := required.Match(node) // The plugin ignores the error too.
		lacksLabel := func(c v1.TopologySpreadConstraint) bool { return !labels.Set(node.Labels).Has(c.TopologyKey) }
		if !matches && ptr.Deref(c.NodeAffinityPolicy, "") != v1.NodeInclusionPolicyIgnore || slices.ContainsFunc(constraints, lacksLabel) {
			spread.Domains[i] = placement.NoDomain
			continue
		}
		counts[spread.Domains[i]] += countSelected(info, selector, pod.Namespace)
	}
	spread.Counts = counts
	return spread
}

// spreadsAlike reports whether two shapes have the same constraints, over the same nodes.
func spreadsAlike(a, b *shape) bool {
	key := func(s *shape) string {
		spec := v1.PodSpec{SchedulerName: s.next().Spec.SchedulerName, NodeSelector: s.next().Spec.NodeSelector, TopologySpreadConstraints: enforcedConstraints(s)}
		if affinity := s.next().Spec.Affinity; affinity != nil {
			spec.Affinity = &v1.Affinity{NodeAffinity: affinity.NodeAffinity}
		}
		return specKey(spec)
	}
	return a == b || key(a) == key(b)
}

func countSelected(node fwk.NodeInfo, selector labels.Selector, namespace string) (count int) {
	for _, info := range node.GetPods() {
		if pod := info.GetPod(); pod.DeletionTimestamp == nil && pod.Namespace == namespace && selector.Matches(labels.Set(pod.Labels)) {
			count++
		}
	}
	return count
}

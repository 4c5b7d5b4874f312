package related

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// maxIndexes bounds the memory. All are dropped when it is reached.
const maxIndexes = 16

// Nodes are those that matter to a pod's rules, as the snapshot had them.
type Nodes struct {
	// related have a pod that the rules select, or that has a rule which selects the pod.
	related []fwk.NodeInfo
	domains domains
}

// NodesOf looks only at the nodes that have changed since a pod with the same rules was asked about.
func (p *Plugins) NodesOf(pod *v1.Pod) Nodes {
	key := rulesKey(pod)
	x := p.indexes[key]
	if x == nil || !x.appliesTo(pod) {
		if len(p.indexes) == maxIndexes {
			clear(p.indexes)
		}
		x = &index{selectors: selectorsOf(pod), read: sets.New[string]()}
		p.indexes[key] = x
	}
	all, _ := p.snapshot.List() // A snapshot's list cannot fail.
	return x.refresh(pod, all)
}

// With returns the nodes to show to the plugins. It must be given those that have a pod only in the snapshot,
// since such a pod does not change its node's generation.
func (n Nodes) With(assumed []fwk.NodeInfo) []fwk.NodeInfo {
	if len(assumed) == 0 && len(n.domains.classes) == 0 {
		return n.related
	}
	nodes := slices.Grow(slices.Clone(n.related), len(assumed))
	listed := make(sets.Set[fwk.NodeInfo], cap(nodes)).Insert(nodes...)
	for _, node := range assumed {
		if !listed.Has(node) {
			listed.Insert(node)
			nodes = append(nodes, node)
		}
	}
	return n.domains.appendOthers(nodes, listed)
}

// index knows which nodes are related to pods with one rulesKey.
type index struct {
	selectors []labels.Selector
	// labels are those of the latest pod, and read has the keys that the rules of pods on nodes have read.
	labels labels.Set
	read   sets.Set[string]
	// entries are in the order of the snapshot's list.
	entries []entry
	domains domains
}

type entry struct {
	node       *v1.Node
	generation int64
	related    bool
}

// appliesTo reports whether the rules of other pods cannot tell a pod from the latest.
func (x *index) appliesTo(pod *v1.Pod) bool {
	for key := range x.read {
		if value, has := pod.Labels[key]; has != x.labels.Has(key) || value != x.labels[key] {
			return false
		}
	}
	return true
}

func (x *index) refresh(pod *v1.Pod, all []fwk.NodeInfo) (n Nodes) {
	x.labels = pod.Labels
	nodesChanged := len(all) != len(x.entries)
	x.entries = slices.Grow(x.entries, max(len(all)-len(x.entries), 0))[:len(all)]
	for i, node := range all {
		e := &x.entries[i]
		if e.node == nil || e.generation != node.GetGeneration() {
			nodesChanged = nodesChanged || e.node != node.Node()
			*e = entry{node.Node(), node.GetGeneration(), slices.ContainsFunc(node.GetPods(), x.isRelated)}
		}
		if e.related {
			n.related = append(n.related, node)
		}
	}
	if nodesChanged {
		x.domains = findDomains(pod, all)
	}
	n.domains = x.domains
	n.domains.all = all
	return n
}

// isRelated ignores namespaces, since a node too many does no harm.
func (x *index) isRelated(other fwk.PodInfo) bool {
	pod := other.GetPod()
	if slices.ContainsFunc(x.selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) }) {
		return true
	}
	return pod.Spec.Affinity != nil && slices.ContainsFunc(termSelectors(other), func(s labels.Selector) bool {
		requirements, _ := s.Requirements()
		for i := range requirements {
			x.read.Insert(requirements[i].Key())
		}
		return s.Matches(x.labels)
	})
}

func termSelectors(pod fwk.PodInfo) (selectors []labels.Selector) {
	for _, terms := range [][]fwk.AffinityTerm{pod.GetRequiredAffinityTerms(), pod.GetRequiredAntiAffinityTerms()} {
		for i := range terms {
			selectors = append(selectors, terms[i].Selector)
		}
	}
	for _, terms := range [][]fwk.WeightedAffinityTerm{pod.GetPreferredAffinityTerms(), pod.GetPreferredAntiAffinityTerms()} {
		for i := range terms {
			selectors = append(selectors, terms[i].Selector)
		}
	}
	return selectors
}

// selectorsOf leaves out those that do not parse, which the plugins report, and matchLabelKeys, which only narrow one.
func selectorsOf(pod *v1.Pod) []labels.Selector {
	info, _ := framework.NewPodInfo(pod)
	selectors := termSelectors(info)
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector); err == nil {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// rulesKey is equal for pods with the same rules between pods, and the same nodes to spread over.
func rulesKey(pod *v1.Pod) string {
	rules := v1.PodSpec{TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints}
	if a := pod.Spec.Affinity; a != nil {
		rules.Affinity = &v1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	}
	if len(HardConstraints(pod)) > 0 {
		rules.NodeSelector, rules.Affinity = pod.Spec.NodeSelector, pod.Spec.Affinity
	}
	encoded, _ := rules.Marshal() // No field of a spec can fail to be encoded.
	return string(encoded)
}

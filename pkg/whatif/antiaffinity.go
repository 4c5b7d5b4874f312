package whatif

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/holds"
)

// ClosedDomains are the topology domains that a pod must keep out of, because a required anti-affinity stands between
// it and a pod that is held there. FitsBeside sees only the holds on one node, so it would let the pod into the same zone.
type ClosedDomains struct {
	// holds has, for each node label and value, one hold that closes that domain.
	holds     map[string]map[string]holds.Hold
	namespace string
}

// ClosedDomains takes the holds that bar a pod. It reads the snapshot, so it belongs to the scheduling goroutine.
func (p *Profile) ClosedDomains(pod *v1.Pod, held []holds.Hold) ClosedDomains {
	closed := ClosedDomains{namespace: pod.Namespace}
	if !p.filters.Has(names.InterPodAffinity) {
		return closed
	}
	own, _ := fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) // InterPodAffinity reports a bad term.
	for _, h := range held {
		keys := slices.Concat(p.keysMatching(h.Pod.RequiredAntiAffinityTerms, pod), p.keysMatching(own, h.Pod.Pod))
		if len(keys) == 0 {
			continue
		}
		// A hold may outlast its node.
		if node, err := p.SnapshotSharedLister().NodeInfos().Get(h.Node()); err == nil {
			closed.add(h, node.Node(), keys)
		}
	}
	return closed
}

// keysMatching returns the topology keys of the terms that select a pod.
func (p *Profile) keysMatching(terms []fwk.AffinityTerm, pod *v1.Pod) (keys []string) {
	if len(terms) == 0 {
		return nil
	}
	var namespaceLabels labels.Set
	if namespace, err := p.namespaces.Get(pod.Namespace); err == nil {
		namespaceLabels = namespace.Labels
	}
	for _, term := range terms {
		if term.Matches(pod, namespaceLabels) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}

func (c *ClosedDomains) add(h holds.Hold, node *v1.Node, keys []string) {
	for _, key := range keys {
		value, labelled := node.Labels[key]
		if !labelled {
			continue
		}
		if c.holds == nil {
			c.holds = map[string]map[string]holds.Hold{}
		}
		if c.holds[key] == nil {
			c.holds[key] = map[string]holds.Hold{}
		}
		c.holds[key][value] = h
	}
}

// Filter rejects a node in a closed domain.
func (c ClosedDomains) Filter(node *v1.Node) *fwk.Status {
	for key, byValue := range c.holds {
		value, labelled := node.Labels[key]
		if h, closed := byValue[value]; labelled && closed {
			return fwk.NewStatus(fwk.Unschedulable, "node(s) didn't satisfy the anti-affinity to room "+h.Describe(c.namespace))
		}
	}
	return nil
}

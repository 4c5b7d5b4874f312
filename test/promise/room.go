package promise

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
)

// room is what is left of a node, in thousandths.
type room map[v1.ResourceName]int64

func roomOf(node *v1.Node) room {
	r := room{Device: 1000 * markedDevices(node.ObjectMeta)}
	for name, quantity := range node.Status.Allocatable {
		r[name] = quantity.MilliValue()
	}
	return r
}

func requestsOf(pod *v1.Pod) room {
	r := room{v1.ResourcePods: 1000, Device: 1000 * markedDevices(pod.ObjectMeta)}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		r[name] += quantity.MilliValue()
	}
	return r
}

func (r room) take(pod *v1.Pod) {
	for name, amount := range requestsOf(pod) {
		r[name] -= amount
	}
}

func (r room) overcommitted() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r)), func(left int64) bool { return left < 0 })
}

// fits reports whether first fit places the pods that a gang needs, beside those that stay. It
// knows requests, node selectors and the gang's topology, and keeps off every tainted node.
// It may miss a placement, but one that it finds is real.
func (r *record) fits(h *gangHistory, stays func(*v1.Pod) bool) bool {
	domains := map[string][]*v1.Node{}
	for _, node := range r.nodes {
		if len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable {
			domains[node.Labels[h.Topology]] = append(domains[node.Labels[h.Topology]], node)
		}
	}
	siblings, members := h.in(placed), h.in(pending)
	for _, sibling := range siblings {
		node := r.nodes[sibling.Spec.NodeName]
		maps.DeleteFunc(domains, func(domain string, _ []*v1.Node) bool { return node == nil || node.Labels[h.Topology] != domain })
	}
	slices.SortFunc(members, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, nodes := range domains {
		if r.firstFit(members, nodes, stays) >= max(h.Min-len(siblings), 1) {
			return true
		}
	}
	return false
}

// firstFit returns how many of the pods it could place.
func (r *record) firstFit(pods []*v1.Pod, nodes []*v1.Node, stays func(*v1.Pod) bool) (count int) {
	free := map[string]room{}
	for _, node := range nodes {
		free[node.Name] = roomOf(node)
	}
	for _, pod := range r.pods {
		if left := free[pod.Spec.NodeName]; left != nil && takesRoom(pod) && stays(pod) {
			left.take(pod)
		}
	}
	for _, pod := range pods {
		for _, node := range nodes {
			left := maps.Clone(free[node.Name])
			left.take(pod)
			if !left.overcommitted() && labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
				free[node.Name] = left
				count++
				break
			}
		}
	}
	return count
}

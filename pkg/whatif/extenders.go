package whatif

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// askExtenders excludes the nodes that the profile's extenders refuse, and returns the others. An
// extender cannot see trial placements, so it is asked only once.
func (v *view) askExtenders(s *shape, nodes []int) []int {
	for _, extender := range s.profile.Extenders() {
		if len(nodes) == 0 || !extender.IsFilter() || !extender.IsInterested(s.next()) {
			continue
		}
		feasible, failed, unresolvable, err := extender.Filter(s.next(), v.infos(nodes))
		if err != nil {
			if !extender.IsIgnorable() {
				v.fail(fmt.Errorf("asking an extender: %w", err))
			}
			continue
		}
		accepted := sets.New[string]()
		for _, node := range feasible {
			accepted.Insert(node.Node().Name)
		}
		nodes = slices.DeleteFunc(nodes, func(node int) bool {
			name := v.nodes[node].Node().Name
			if accepted.Has(name) {
				return false
			}
			reason := cmp.Or(unresolvable[name], failed[name], "node(s) were refused by an extender")
			s.excluded[name] = fwk.NewStatus(fwk.Unschedulable, reason).WithPlugin(framework.ExtenderName)
			v.record(s.excluded[name])
			return true
		})
	}
	return nodes
}

package whatif

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// askExtenders lets the profile's extenders refuse nodes that its plugins accept.
func (v *view) askExtenders(s *shape, nodes []fwk.NodeInfo, statuses []*fwk.Status) {
	for _, extender := range s.profile.Extenders() {
		if !extender.IsFilter() || !extender.IsInterested(s.next()) {
			continue
		}
		var offered []fwk.NodeInfo
		for i, status := range statuses {
			if status.IsSuccess() {
				offered = append(offered, nodes[i])
			}
		}
		if len(offered) == 0 {
			return
		}
		feasible, failed, unresolvable, err := extender.Filter(s.next(), offered)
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
		for i, node := range nodes {
			if name := node.Node().Name; statuses[i].IsSuccess() && !accepted.Has(name) {
				reason := cmp.Or(unresolvable[name], failed[name], "node(s) were refused by an extender")
				statuses[i] = fwk.NewStatus(fwk.Unschedulable, reason).WithPlugin(framework.ExtenderName)
			}
		}
	}
}

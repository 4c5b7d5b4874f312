package lifecycle

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// nodesToAvoid returns where each pending member has failed, or a kubelet has rejected a sibling.
func (g *gangState) nodesToAvoid(pending []*v1.Pod) map[types.UID][]string {
	rejecting := g.run.rejectingNodes()
	avoid := map[types.UID][]string{}
	for _, pod := range pending {
		if nodes := slices.Concat(g.start.failedOn[pod.UID], rejecting); len(nodes) > 0 {
			avoid[pod.UID] = nodes
		}
	}
	return avoid
}

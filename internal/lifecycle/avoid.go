package lifecycle

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// syncAvoid looks up the nodes on which the gang's workload keeps failing. Every plan follows a sync.
func (m *Machine) syncAvoid(g *gangState) {
	m.failures.Started(g.id, g.start.last.At)
	g.run.failingNodes = m.failures.NodesToAvoid(g.id, m.now)
}

// nodesToAvoid returns where each pending member has failed to start, where a kubelet has rejected
// a sibling, and where the workload keeps failing.
func (g *gangState) nodesToAvoid(pending []*v1.Pod) map[types.UID][]string {
	byAll := slices.Concat(g.run.rejectingNodes(), g.run.failingNodes)
	avoid := map[types.UID][]string{}
	for _, pod := range pending {
		if nodes := slices.Concat(g.start.failedOn[pod.UID], byAll); len(nodes) > 0 {
			avoid[pod.UID] = nodes
		}
	}
	return avoid
}

package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// ExistingPods returns a gang's members that have not ended, and its count. Both are empty for a gang that is gone.
func (c *Coordinator) ExistingPods(id gang.ID) ([]*v1.Pod, gang.Tally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.index.Gang(id)
	if g == nil {
		return nil, gang.Tally{}
	}
	return g.ExistingPods(), g.Tally()
}

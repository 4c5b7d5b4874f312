package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
)

// WatchDegraded must come before Start. Both functions are called under the Coordinator's lock, so they must not block, or call back.
func (c *Coordinator) WatchDegraded(changed func(gang.ID), nodeIsDown func(node string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.degradationChanged = changed
	c.machine.ReadNodes(nodeIsDown)
}

// PodCrashed takes a pod whose phase is Failed.
func (c *Coordinator) PodCrashed(pod *v1.Pod) {
	if r := c.config.Resolve(pod); r.Member && r.Ours {
		c.send(lifecycle.MemberCrashed{Gang: r.Declaration.Gang, Pod: pod})
	}
}

// Degradation says whether a gang is degraded, and why.
func (c *Coordinator) Degradation(id gang.ID) lifecycle.Degradation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Degradation(id)
}

// Degradations returns those of the gangs that are degraded.
func (c *Coordinator) Degradations() []lifecycle.Degradation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Degradations()
}

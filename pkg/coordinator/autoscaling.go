package coordinator

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/gang"
)

// Autoscaler is told what gangs need of one. It is called under the Coordinator's lock, and must not block or call back.
type Autoscaler interface {
	// Ask replaces a gang's placeholders.
	Ask(gang.ID, provision.Ask)
	// Keep replaces the nodes that must not be removed for a gang's sake.
	Keep(id gang.ID, nodes []string)
}

// NodeStarting is called for a new node that has a start-up taint.
func (c *Coordinator) NodeStarting() { c.send(lifecycle.NodeStarting{}) }

// PoolsChanged is called when the autoscaler's pools have been edited.
func (c *Coordinator) PoolsChanged() { c.send(lifecycle.PoolsChanged{}) }

// PlaceholdersRefused is called when the API server will not create a gang's placeholders.
func (c *Coordinator) PlaceholdersRefused(id gang.ID, err error) {
	c.send(lifecycle.PlaceholdersRefused{Gang: id, Err: err})
}

// IsConfined reports whether a pod is a surplus member that must lie in its gang's domain, and has no selector for that. It causes no effects.
func (c *Coordinator) IsConfined(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, _ := c.index.GangOf(pod.UID)
	return slices.ContainsFunc(c.machine.AnchorsOf(id, pod.UID), func(a gang.Anchor) bool { return a.Required != "" && pod.Spec.NodeSelector[a.Required] == "" })
}

package coordinator

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
)

var errNoLongerSurplus = errors.New("the pod's gang has lost its minimum")

// inFlightSurplus is a surplus member between Permit and its outcome.
type inFlightSurplus struct {
	gang   gang.ID
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// SurplusPermitted is called when a Surplus member has reserved a node. The context that
// it returns ends if the member may no longer start alone. SurplusFinished must follow.
func (c *Coordinator) SurplusPermitted(pod *v1.Pod, node string) context.Context {
	c.mu.Lock()
	defer c.unlock()
	var s inFlightSurplus
	s.gang, _ = c.index.GangOf(pod.UID) // Without a gang, it is cancelled at once.
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	c.surplus[pod.UID] = s
	c.step(lifecycle.SurplusPermitted{Gang: s.gang, Pod: pod.UID, Node: node})
	return s.ctx
}

// SurplusCancelled reports whether a pod is a surplus member that was stopped on its way.
func (c *Coordinator) SurplusCancelled(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, inFlight := c.surplus[pod.UID]
	return inFlight && s.ctx.Err() != nil
}

// SurplusFinished is called when a pod that is not Pinned has been bound to a node, or with no node when it is back in the queue.
func (c *Coordinator) SurplusFinished(pod *v1.Pod, node string) {
	c.mu.Lock()
	defer c.unlock()
	s, inFlight := c.surplus[pod.UID]
	if !inFlight {
		return
	}
	s.cancel(nil)
	delete(c.surplus, pod.UID)
	c.index.Assume(pod.UID, node)
	c.step(lifecycle.SurplusFinished{Gang: s.gang, Pod: pod.UID})
}

// AsSurplus returns the gang of a surplus member, and the topologies that it must keep to.
func (c *Coordinator) AsSurplus(pod *v1.Pod) (_ gang.ID, _ []gang.Anchor, isSurplus bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, _ := c.index.GangOf(pod.UID)
	return id, c.machine.AnchorsOf(id, pod.UID), c.machine.IsSurplus(id, pod.UID)
}

package coordinator

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/order"
)

// UseOrder must come before any pod is known. Without it, gangs are served by age.
func (c *Coordinator) UseOrder(o order.Order) {
	c.order = o
	c.machine.UseOrder(o)
}

// SharesChanged is called when the order of the namespaces has changed.
func (c *Coordinator) SharesChanged() {
	c.mu.Lock()
	defer c.unlock()
	c.step(lifecycle.SharesChanged{})
	c.hinted.stale = true
}

// WeightsChanged is called when a namespace has got another weight.
func (c *Coordinator) WeightsChanged() { c.send(lifecycle.WeightsChanged{}) }

// BudgetsChanged is called when a PodDisruptionBudget may allow more than it did.
func (c *Coordinator) BudgetsChanged() { c.send(lifecycle.BudgetsChanged{}) }

// IsMember reports whether a pod is known to have a gang. It causes no effects.
func (c *Coordinator) IsMember(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, member := c.index.GangOf(pod.UID)
	return member
}

// IsStarting reports whether a pod is a member of a gang whose plan is being carried out. It causes no effects.
func (c *Coordinator) IsStarting(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, member := c.index.GangOf(pod.UID)
	return member && c.machine.IsStarting(id)
}

// Waiting returns the gangs that wait for room.
func (c *Coordinator) Waiting(now time.Time) []estimate.Waiting {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Waiting(now)
}

// Freeing is called before room comes free, and its result once all that wait for room have been woken.
func (c *Coordinator) Freeing() (woken func()) {
	c.freeing.Add(1)
	return func() { c.freeing.Add(-1) }
}

// AwaitFreed returns once nobody is between those two calls, or after a moment.
func (c *Coordinator) AwaitFreed() {
	const poll, timeout = 50 * time.Microsecond, 20 * time.Millisecond
	for began := time.Now(); c.freeing.Load() > 0 && time.Since(began) < timeout; {
		time.Sleep(poll)
	}
}

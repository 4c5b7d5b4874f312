package coordinator

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// PodChanged takes a new or updated pod from a watch.
func (c *Coordinator) PodChanged(pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	c.index.Put(pod)
}

// PodRemoved takes a pod that has left the watch of active or of succeeded pods.
func (c *Coordinator) PodRemoved(pod types.UID, fromSucceeded bool) {
	c.mu.Lock()
	defer c.unlock()
	c.index.Remove(pod, fromSucceeded)
}

// ObjectChanged takes a change to a group or an owner.
func (c *Coordinator) ObjectChanged(key watch.Key) {
	c.mu.Lock()
	defer c.unlock()
	c.index.Refresh(key)
}

// resolve asks the sources only about a pod that the index cannot answer for. It takes the lock.
func (c *Coordinator) resolve(pod *v1.Pod) sources.Resolution {
	c.mu.Lock()
	r, known := c.index.Resolved(pod)
	c.mu.Unlock()
	if known {
		return r
	}
	return c.config.Resolve(pod)
}

// MemberLeaving is called before a pod's room is given back, so that a member's is held before anyone can take it.
// A pod is stale if the watch has missed its last updates.
func (c *Coordinator) MemberLeaving(pod *v1.Pod, stale bool) {
	if r := c.config.Resolve(pod); r.Member && r.Ours {
		c.send(lifecycle.MemberLeaving{Gang: r.Declaration.Gang, Pod: pod, Stale: stale})
	}
}

// NodeChanged is called once the scheduler's cache shows that a node may have less to offer than it had.
func (c *Coordinator) NodeChanged(node string) {
	c.mu.Lock()
	defer c.unlock()
	if c.cycle.mayFail {
		c.cycle.changedNodes = append(c.cycle.changedNodes, node)
	}
	for _, h := range c.config.Holds.Of(node) {
		if h.Purpose == contention.Preemption {
			c.step(lifecycle.HeldNodeChanged{Gang: h.Gang})
		}
	}
}

// indexListener is called under the lock.
type indexListener struct{ *Coordinator }

func (c indexListener) Changed(id gang.ID) { c.step(lifecycle.GangChanged{Gang: id}) }

func (c indexListener) Touched(id gang.ID) { c.config.Scheduler.ReportChanged(id) }

func (c indexListener) Ungrouped(pod *v1.Pod) { c.deferred.activate = append(c.deferred.activate, pod) }

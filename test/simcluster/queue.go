package simcluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
)

// queue is the scheduling queue, and what waits outside it.
type queue struct {
	// active is in the order of rank, if sorted is set.
	active []queuedPod
	sorted bool
	// unschedulable are the pods that are scheduled by themselves, and wait for room.
	unschedulable []*Pod
	// subscribed are the gangs that wait for room. order has them, and may have others.
	subscribed sets.Set[gang.ID]
	order      []gang.ID
	ticks      map[gang.ID]*lifecycle.WakeAt

	cycleIsDue, wakeIsDue bool
	// nodeChangedInCycle is set if any node has since the current cycle began.
	nodeChangedInCycle bool
}

type queuedPod struct {
	*Pod
	rank gang.Rank
}

func (c *Cluster) rankOf(p *Pod) gang.Rank {
	if rank, admitted := c.machine.Admits(p.Workload.Gang(), p.UID); admitted {
		return rank
	}
	return gang.Rank{Priority: p.Workload.Priority, Created: p.CreationTimestamp.Time}
}

// activate ignores a nil pod, which has been deleted.
func (c *Cluster) activate(p *Pod) {
	if p == nil || p.queued {
		return
	}
	q := &c.queue
	p.queued, q.active, q.sorted = true, append(q.active, queuedPod{p, c.rankOf(p)}), false
	c.scheduleCycle()
}

func (c *Cluster) scheduleCycle() {
	q := &c.queue
	if q.cycleIsDue || len(q.active) == 0 {
		return
	}
	q.cycleIsDue = true
	c.soon(func() {
		if p := q.pop(); p.IsPending() && p.Node == nil {
			q.nodeChangedInCycle = false
			c.cycle(p)
		}
		q.cycleIsDue = false
		c.scheduleCycle()
	})
}

func (q *queue) pop() *Pod {
	if !q.sorted {
		slices.SortStableFunc(q.active, func(a, b queuedPod) int {
			switch {
			case a.rank.Before(b.rank):
				return -1
			case b.rank.Before(a.rank):
				return 1
			}
			return 0
		})
	}
	p := q.active[0].Pod
	p.queued, q.active, q.sorted = false, q.active[1:], true
	return p
}

func (c *Cluster) subscribe(id gang.ID) {
	c.queue.subscribed.Insert(id)
	c.queue.order = append(c.queue.order, id)
}

// roomFreed wakes all that wait, since any GPU may help any of them. It does so once the
// current cycle is over, so that a plan that has missed the event is woken too.
func (c *Cluster) roomFreed() {
	q := &c.queue
	if q.wakeIsDue {
		return
	}
	q.wakeIsDue = true
	c.after(0, func() {
		gangs, pods := q.order, q.unschedulable
		q.wakeIsDue, q.order, q.unschedulable = false, nil, nil
		for _, id := range gangs {
			if q.subscribed.Has(id) {
				q.subscribed.Delete(id)
				c.step(lifecycle.Woken{Gang: id})
			}
		}
		for _, p := range pods {
			c.activate(p)
		}
	})
}

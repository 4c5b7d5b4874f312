package simcluster

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/apis/config"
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

	cycleIsDue, wakeIsDue, sharesChanged bool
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
	rank := c.Order.OfPod(p.Pod, p.Workload.Lifespan(), c.now)
	rank.Seen = p.created // Those of one second then keep the order in which they were made.
	return rank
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
	if q.cycleIsDue || len(q.active) == 0 && !q.sharesChanged {
		return
	}
	q.cycleIsDue = true
	c.soon(func() {
		c.updateShares()
		if p := q.pop(); p != nil && p.IsPending() && p.Node == nil {
			q.nodeChangedInCycle = false
			c.cycle(p)
		}
		q.cycleIsDue = false
		c.scheduleCycle()
	})
}

// updateShares orders the namespaces anew, and with them the queue. The members of a gang that is starting stay in front.
func (c *Cluster) updateShares() {
	q := &c.queue
	if !c.Order.IsFair() {
		return
	}
	if places := c.Shares.Places(); q.sharesChanged && !maps.Equal(places, c.places) {
		c.places = places
		c.step(lifecycle.SharesChanged{})
	}
	q.sharesChanged, q.sorted = false, false
	for i, p := range q.active {
		if q.active[i].rank.Share = c.places[p.Namespace]; c.machine.IsStarting(p.Workload.Gang()) {
			q.active[i].rank.Share = 0
		}
	}
}

func (q *queue) pop() *Pod {
	if len(q.active) == 0 {
		return nil
	}
	if !q.sorted {
		slices.SortStableFunc(q.active, func(a, b queuedPod) int { return a.rank.Compare(b.rank) })
	}
	p := q.active[0].Pod
	p.queued, q.active, q.sorted = false, q.active[1:], true
	return p
}

func (c *Cluster) subscribe(id gang.ID) {
	c.queue.subscribed.Insert(id)
	c.queue.order = append(c.queue.order, id)
}

// wouldPlanInVain reports that a gang lacks GPUs, and can do nothing about that. Most of a long replay would go to such plans.
func (c *Cluster) wouldPlanInVain(id gang.ID) bool {
	if c.args.Preemption.Mode != config.Disabled || c.args.Autoscaling.Mode == config.Enabled || c.Order.IsFair() || c.Gang(id) == nil || c.machine.MayReserve(id, c.now) {
		return false
	}
	return int64(c.Gang(id).Tally().Need) > c.free // Each member needs a GPU.
}

// wouldTryInVain is the same for a plain pod.
func (c *Cluster) wouldTryInVain(p *Pod) bool {
	if c.args.Preemption.Mode != config.Disabled || c.Order.IsFair() || p.Workload.Min > 0 || !p.IsPending() || p.GPUs <= c.free {
		return false
	}
	return !c.machine.MayReserveAt(p.ID(), c.Order.OfPod(p.Pod, p.Workload.Lifespan(), c.now), c.now)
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
			switch {
			case !q.subscribed.Has(id):
			case c.wouldPlanInVain(id):
				q.order = append(q.order, id)
			default:
				q.subscribed.Delete(id)
				c.step(lifecycle.Woken{Gang: id})
			}
		}
		for _, p := range pods {
			if c.wouldTryInVain(p) {
				q.unschedulable = append(q.unschedulable, p)
			} else {
				p.unschedulable = false
				c.activate(p)
			}
		}
	})
}

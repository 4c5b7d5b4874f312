package coordinator

import (
	"slices"
	"time"

	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
)

// One pod's end may help thousands of gangs by the plugins' hints, though it makes room for one at most. So gangs are
// woken one at a time, in the queue's order, and only if the free room could hold them. The best of those is
// in the queue, or behind a gang that is, so room is given in the same order as if all had been woken.

const (
	// frontSize is how many gangs at the front of the line are woken whatever room there is, so that their messages stay current.
	frontSize = 8
	// maxAwait is how long the others wait for the plan of a woken gang. Another plugin may have gated it,
	// and pods of a lower rank may then get ahead of them for that long.
	maxAwait = time.Second
)

// wakeTimer is the key of that deadline among the timers. It is no gang's.
var wakeTimer = gang.ID{}

// hintedGangs are those that an event may have helped, and that have not been woken yet.
type hintedGangs struct {
	waiters map[gang.ID]*hintedWaiter
	// last, unless nil, is a woken gang that is in the queue. The waiters behind it need not be woken before its plan has ended.
	last *gang.ID
	// stale is set when the order or the free room may have changed, and frontIsDue when an event has come since the front was woken.
	stale, frontIsDue bool
}

type hintedWaiter struct {
	refusedPlan
	// refusal is the table's last, for the gang at refusedRank.
	refusal     freeroom.Refusal
	refusedRank gang.Rank
}

type rankedWaiter struct {
	*hintedWaiter
	rank gang.Rank
}

func byRank(a, b rankedWaiter) int {
	if a.rank.Before(b.rank) {
		return -1
	}
	return 1
}

// wakeNext runs whenever the lock is about to be released.
func (c *Coordinator) wakeNext() {
	h := &c.hinted
	if h.last != nil && !c.machine.IsQueued(*h.last) {
		h.last, h.stale = nil, true
	}
	if !h.stale {
		return
	}
	if h.frontIsDue && (len(h.waiters) <= frontSize || c.config.FreeRoom == nil) {
		c.wakeAll()
		h.frontIsDue = false
	}
	if h.frontIsDue && h.last == nil {
		c.wakeFront()
		h.frontIsDue = false
	}
	c.wakeFirstWorthAPlan()
	h.stale = false
}

func (c *Coordinator) wakeAll() {
	for id := range c.hinted.waiters {
		c.wake(id)
	}
}

func (c *Coordinator) wakeFront() {
	var front []rankedWaiter
	for id, w := range c.hinted.waiters {
		next := rankedWaiter{w, c.machine.Rank(id)}
		if len(front) < frontSize || next.rank.Before(front[frontSize-1].rank) {
			i, _ := slices.BinarySearchFunc(front, next, byRank)
			front = slices.Insert(front, i, next)
			front = front[:min(len(front), frontSize)]
		}
	}
	for _, w := range front {
		c.wake(w.requester.Gang)
	}
}

// wakeFirstWorthAPlan looks only at the gangs that are ahead of the last, if that is still in the queue.
func (c *Coordinator) wakeFirstWorthAPlan() {
	h, now := &c.hinted, time.Now()
	last := h.last
	var ahead []rankedWaiter
	var limit gang.Rank
	if last != nil {
		limit = c.machine.Rank(*last)
	}
	for id, w := range h.waiters {
		if rank := c.machine.Rank(id); last == nil || rank.Before(limit) {
			ahead = append(ahead, rankedWaiter{w, rank})
		}
	}
	slices.SortFunc(ahead, byRank)
	// A gang that is woken may have to pause before it enters the queue. The next one does not wait for it.
	for i := 0; i < len(ahead) && h.last == last; i++ {
		if c.isWorthAPlan(ahead[i], now) {
			c.wake(ahead[i].requester.Gang)
		}
	}
}

func (c *Coordinator) wake(id gang.ID) {
	delete(c.hinted.waiters, id)
	if c.step(lifecycle.Woken{Gang: id}); len(c.hinted.waiters) > 0 && c.machine.IsQueued(id) {
		c.hinted.last = &id
		c.timers.AddAfter(wakeTimer, maxAwait)
	}
}

func (c *Coordinator) stopAwaitingLast() {
	c.mu.Lock()
	defer c.unlock()
	if c.hinted.last != nil {
		c.hinted.last, c.hinted.stale = nil, true
	}
}

func (c *Coordinator) isWorthAPlan(w rankedWaiter, now time.Time) bool {
	if !c.machine.WaitsOnlyForRoom(w.requester.Gang, now) {
		return true
	}
	requester := w.requester
	requester.Rank = w.rank
	held := func(node string) []holds.Hold {
		// The machine does not tell of the end of a daemon's hold.
		return slices.DeleteFunc(c.config.Holds.On(node, requester), func(h holds.Hold) bool { return h.Purpose == contention.Daemon })
	}
	query := freeroom.Query{Need: w.need, Priority: freeroom.EvictsNobody, Held: held}
	if c.machine.MayPreempt(requester.Gang) {
		query.Priority = w.rank.Priority
	}
	if w.refusedRank != w.rank { // Other holds keep it out now.
		w.refusal, w.refusedRank = freeroom.Refusal{}, w.rank
	}
	return c.config.FreeRoom.MayFit(query, &w.refusal)
}

func (c *Coordinator) noteReleased(released []contention.HoldSet) {
	if c.config.FreeRoom == nil {
		return
	}
	for _, set := range released {
		for _, pod := range set.Pods {
			c.config.FreeRoom.NodeChanged(pod.Spec.NodeName)
		}
	}
}

package coordinator

import (
	"slices"
	"time"

	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
)

// One pod's end may help thousands of gangs by the plugins' hints, though it makes room for one at most. So gangs are
// woken one at a time, in the queue's order, and only if the free room could hold them. The best of those is
// always in the queue, or behind a gang that is, so the order in which room is given does not change.

const (
	// frontSize is how many gangs at the front of the line are woken whatever room there is, so that their messages stay current.
	frontSize = 8
	// maxAwait is how long the others wait for the plan of the gang that was woken last. Another plugin may have gated it.
	maxAwait = time.Second
)

// wakeTimer is the key of that deadline among the timers. It is no gang's.
var wakeTimer = gang.ID{}

// hintedGangs are those that an event may have helped, and that have not been woken yet.
type hintedGangs struct {
	waiters map[gang.ID]*waiter
	// last, unless nil, is the gang that was woken last. It is in the queue.
	last *gang.ID
	// stale is set when the order or the free room may have changed, and frontIsDue when an event has come since the front was woken.
	stale, frontIsDue bool
}

type rankedWaiter struct {
	*waiter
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
		for id := range h.waiters {
			c.wake(id)
		}
		h.frontIsDue = false
	}
	if h.frontIsDue && h.last == nil {
		c.wakeFront()
		h.frontIsDue = false
	}
	c.wakeFirstWorthAPlan()
	h.stale = false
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
		c.wake(w.Gang)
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
		if next := (rankedWaiter{w, c.machine.Rank(id)}); (last == nil || next.rank.Before(limit)) && c.isWorthAPlan(next, now) {
			ahead = append(ahead, next)
		}
	}
	if len(ahead) == 0 {
		return
	}
	if c.wake(slices.MinFunc(ahead, byRank).Gang); h.last != last {
		return
	}
	// A gang that is woken may have to pause before it enters the queue. The next one does not wait for it.
	slices.SortFunc(ahead, byRank)
	for i := 0; i < len(ahead) && h.last == last; i++ {
		if h.waiters[ahead[i].Gang] != nil {
			c.wake(ahead[i].Gang)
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
	if !c.machine.WaitsOnlyForRoom(w.Gang, now) {
		return true
	}
	requester := w.requester
	requester.Rank = w.rank
	query := freeroom.Query{Need: w.need, Priority: freeroom.EvictsNobody, Held: func(node string) []holds.Hold { return c.config.Holds.On(node, requester) }}
	if c.machine.MayPreempt(w.Gang) {
		query.Priority = w.rank.Priority
	}
	return c.config.FreeRoom.MayFit(query)
}

package coordinator

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// PluginKey is a plugin of a profile. Every waiting gang is taken to have been refused by the one of its profile that has no name.
type PluginKey struct{ Profile, Plugin string }

// HintedEvent is a cluster event as one plugin sees it.
type HintedEvent struct {
	PluginKey
	// Helps asks the plugin's queueing hint whether the event may help any of some pods. It is called without the lock.
	Helps func(pods []*v1.Pod) bool
	// MayFreeRoom is set if the event may leave more resources free, or free on other nodes than before.
	MayFreeRoom bool
	// ChangesResources is set if it may change which requests count against what nodes list, as a DeviceClass can.
	ChangesResources bool
}

// waiter is a gang that waits for an event. It is never changed, so it can be read without the lock.
type waiter struct {
	lifecycle.Subscribe
	refusedBy []PluginKey
	refusedPlan
}

// refusedPlan is what a gang has asked for in vain.
type refusedPlan struct {
	requester contention.Requester
	need      freeroom.Need
}

func (w *waiter) isHelpedBy(event HintedEvent) bool {
	return slices.Contains(w.refusedBy, event.PluginKey) && event.Helps(w.Shapes)
}

// waiters are indexed by the plugins that refused them, so that an event that can help none of them costs nothing.
type waiters struct {
	byGang   map[gang.ID]*waiter
	byPlugin map[PluginKey]sets.Set[*waiter]
}

func (ws *waiters) add(w *waiter) {
	if ws.byGang == nil {
		ws.byGang, ws.byPlugin = map[gang.ID]*waiter{}, map[PluginKey]sets.Set[*waiter]{}
	}
	ws.byGang[w.Gang] = w
	for _, key := range w.refusedBy {
		if ws.byPlugin[key] == nil {
			ws.byPlugin[key] = sets.New[*waiter]()
		}
		ws.byPlugin[key].Insert(w)
	}
}

func (ws *waiters) remove(id gang.ID) {
	if w := ws.byGang[id]; w != nil {
		delete(ws.byGang, id)
		for _, key := range w.refusedBy {
			ws.byPlugin[key].Delete(w)
		}
	}
}

// cycleEvents is what has happened since the running scheduling cycle took its snapshot, which its plan cannot know of.
type cycleEvents struct {
	// mayFail is set until the cycle has ended, or its pod has a planned node.
	mayFail      bool
	hinted       []HintedEvent
	changedNodes []string
	// refused is set once the cycle's plan has failed.
	refused refusedPlan
}

// missedEvents came too early for a waiter to be told of them.
type missedEvents struct {
	waiter *waiter
	events []HintedEvent
}

// InCycle is called before a scheduling cycle takes its snapshot, and with false when it has ended.
func (c *Coordinator) InCycle(inCycle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cycle = cycleEvents{mayFail: inCycle}
}

func (c *Coordinator) noteRefused(plan refusedPlan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cycle.refused = plan
}

func (c *Coordinator) subscribe(s lifecycle.Subscribe) {
	profile := s.Shapes[0].Spec.SchedulerName
	w := &waiter{Subscribe: s, refusedBy: []PluginKey{{Profile: profile}}}
	if w.requester.Gang = s.Gang; c.cycle.refused.requester.Gang == s.Gang {
		w.refusedPlan = c.cycle.refused
	}
	for plugin := range s.Plugins {
		w.refusedBy = append(w.refusedBy, PluginKey{profile, plugin})
	}
	c.waiters.add(w)
	if len(c.cycle.hinted) > 0 {
		c.deferred.missed = append(c.deferred.missed, missedEvents{w, c.cycle.hinted})
	}
}

// AwaitsEvents is false if OnClusterEvent would do nothing about an event that the scheduler's cache shows already.
func (c *Coordinator) AwaitsEvents() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cycle.mayFail || len(c.waiters.byGang)+len(c.hinted.waiters) > 0
}

// OnClusterEvent wakes the gangs that an event may help. It returns the planning pods that
// are due now, for the caller to activate together with whatever else the event wakes.
func (c *Coordinator) OnClusterEvent(event []HintedEvent) (planningPods []*v1.Pod) {
	candidates := c.waitersFor(event)
	var helped []*waiter
	seen := sets.New[*waiter]()
	for i, hinted := range event {
		for _, w := range candidates[i] {
			if !seen.Has(w) && hinted.Helps(w.Shapes) {
				seen.Insert(w)
				helped = append(helped, w)
			}
		}
	}
	wakesAll := slices.ContainsFunc(event, func(e HintedEvent) bool { return e.ChangesResources })
	if len(helped) == 0 && !wakesAll && !slices.ContainsFunc(event, func(e HintedEvent) bool { return e.MayFreeRoom }) {
		return nil
	}

	c.mu.Lock()
	defer c.unlock()
	for _, w := range helped {
		// A gang that has been planned since has seen the event, or has found it among those that it missed.
		if c.waiters.byGang[w.Gang] == w {
			c.waiters.remove(w.Gang)
			c.hinted.waiters[w.Gang] = &hintedWaiter{refusedPlan: w.refusedPlan}
		}
	}
	if wakesAll {
		c.wakeAll()
	}
	c.hinted.stale, c.hinted.frontIsDue = true, true
	c.wakeNext()
	planningPods, c.deferred.activate = c.deferred.activate, nil
	return planningPods
}

// waitersFor returns, for each plugin's view of an event, the gangs that the plugin has refused.
func (c *Coordinator) waitersFor(event []HintedEvent) [][]*waiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cycle.mayFail {
		c.cycle.hinted = append(c.cycle.hinted, event...)
	}
	candidates := make([][]*waiter, len(event))
	for i, hinted := range event {
		candidates[i] = c.waiters.byPlugin[hinted.PluginKey].UnsortedList()
	}
	return candidates
}

package coordinator

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/roster"
)

// errNoLongerSurplus sends back a member that was starting by itself.
var errNoLongerSurplus = errors.New("the pod's gang has lost its minimum")

// straggler is a surplus member between Permit and its outcome. It counts as
// pending until it is bound: its volumes may never come.
type straggler struct {
	gang     gang.ID
	recalled context.Context
	recall   context.CancelCauseFunc
}

// inviteSurplus lets the surplus members into the queue, and recalls those on
// their way that the gang now needs. It reports whether any has yet to come back.
func (c *Coordinator) inviteSurplus(g *progress, members *roster.Gang, tally gang.Tally) (recalling bool) {
	for uid := range tally.Surplus {
		if !g.invites(uid) {
			c.effects.activate = append(c.effects.activate, members.PendingPod(uid))
		}
	}
	g.invited = tally.Surplus
	for uid := range g.stragglers {
		if !g.invites(uid) && members.PendingPod(uid) != nil {
			c.stragglers[uid].recall(errNoLongerSurplus)
			recalling = true
		}
	}
	return recalling
}

func (g *progress) invites(pod types.UID) bool {
	_, invited := g.invited[pod]
	return invited
}

// Depart is called when a surplus member has reserved a node. The context that
// it returns ends if the member may no longer start alone. Arrive must follow.
func (c *Coordinator) Depart(pod *v1.Pod) context.Context {
	c.mu.Lock()
	defer c.unlock()
	ctx, recall := context.WithCancelCause(context.Background())
	g := c.gangOf(pod)
	if g == nil || !g.invites(pod.UID) {
		recall(errNoLongerSurplus)
		return ctx
	}
	g.stragglers.Insert(pod.UID)
	c.stragglers[pod.UID] = straggler{g.id, ctx, recall}
	return ctx
}

// Recalled reports whether a pod is a surplus member that was stopped on its way.
func (c *Coordinator) Recalled(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, departed := c.stragglers[pod.UID]
	return departed && s.recalled.Err() != nil
}

// Arrive is called when a pod without a seat has been bound to a node, or with
// no node when it is back in the queue.
func (c *Coordinator) Arrive(pod *v1.Pod, node string) {
	c.mu.Lock()
	defer c.unlock()
	s, departed := c.stragglers[pod.UID]
	if !departed {
		return
	}
	s.recall(nil)
	delete(c.stragglers, pod.UID)
	c.roster.Assume(pod.UID, node)
	if g := c.gangs[s.gang]; g != nil {
		g.stragglers.Delete(pod.UID)
		c.settleSoon(g)
	}
}

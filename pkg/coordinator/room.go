package coordinator

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/whatif"
)

// Preemption is what is being done for a pod that fits nowhere.
type Preemption struct {
	// Node, unless empty, is where it can start once its victims have left.
	Node string
	// Note, unless empty, is a clause for the user.
	Note string
}

// Preempt makes room for a Plain pod that fits nowhere. Withdraw must follow once the pod is bound or gone.
func (c *Coordinator) Preempt(ctx context.Context, requester contention.Requester, request whatif.Request) (Preemption, error) {
	outcome := c.makeRoom(ctx, requester.Gang, request, lifecycle.PodUnschedulable{Requester: requester, Tally: request.Tally, Pods: request.Pending, Plain: true})
	return Preemption{outcome.Node, outcome.Note}, outcome.Err
}

// Assumed is called when a Plain pod has reserved a node.
func (c *Coordinator) Assumed(id gang.ID, node string) {
	c.send(lifecycle.PodAssumed{Gang: id, Node: node})
}

// Requeued is called when a Plain pod has failed its cycle or its binding.
func (c *Coordinator) Requeued(id gang.ID) { c.send(lifecycle.PodFailed{Gang: id}) }

// Withdraw is called when a Plain pod needs no room any more.
func (c *Coordinator) Withdraw(id gang.ID) { c.send(lifecycle.PodWithdrawn{Gang: id}) }

// makeRoom sends an event about a request that has found no room, and answers each search that follows, without the lock.
func (c *Coordinator) makeRoom(ctx context.Context, id gang.ID, request whatif.Request, event lifecycle.Event) lifecycle.SearchEnded {
	reply := c.send(event)
	for search, ok := reply.(lifecycle.Search); ok; search, ok = reply.(lifecycle.Search) {
		reply = c.send(c.views.Answer(ctx, search, request))
	}
	outcome, _ := reply.(lifecycle.SearchEnded) // There is none if the gang has gone.
	abandoned := errors.Is(outcome.Err, lifecycle.ErrPlanAbandoned)
	if _, planned := event.(lifecycle.PlanFailed); planned && outcome.Err != nil && !abandoned {
		utilruntime.HandleErrorWithContext(ctx, outcome.Err, "Could not look for room to free", "namespace", id.Namespace, "gang", id)
	}
	if outcome.Node != "" {
		c.recheckChangedNodes(id)
	}
	return outcome
}

// recheckChangedNodes tells a gang of changes to the nodes that it has just begun to hold, which its snapshot did not show.
func (c *Coordinator) recheckChangedNodes(id gang.ID) {
	c.mu.Lock()
	defer c.unlock()
	heldByGang := func(h holds.Hold) bool { return h.Gang == id }
	if slices.ContainsFunc(c.cycle.changedNodes, func(node string) bool { return slices.ContainsFunc(c.config.Holds.Of(node), heldByGang) }) {
		c.step(lifecycle.HeldNodeChanged{Gang: id})
	}
}

// BoundPods describes pods that are on nodes.
func (c *Coordinator) BoundPods(pods []*v1.Pod) []gangindex.BoundPod {
	if c.config.BoundPods != nil {
		return c.config.BoundPods(pods)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.index.BoundPods(pods, c.machine.IsStarting)
}

func (c *Coordinator) describe(pods []*v1.Pod) []*preemption.Pod {
	described := clusterview.Describe(pods, c.BoundPods(pods))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range described {
		pod.Evicted = c.machine.IsVictim(pod.UID)
	}
	return described
}

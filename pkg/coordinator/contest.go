package coordinator

import (
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/sources"
)

// Suits is the room that is being made for waiting gangs. It is called under the Coordinator's lock.
type Suits interface {
	// Suspend sets a gang's holds aside while it starts, and Resume brings them back.
	Suspend(gang.ID)
	Resume(gang.ID)
	// Withdraw ends them, and returns a pod for RoomFreed, or nil.
	Withdraw(gang.ID) (freed *v1.Pod)
}

func (c *Coordinator) withdraw(id gang.ID) {
	if freed := c.suits.Withdraw(id); freed != nil {
		c.effects.freed = append(c.effects.freed, freed)
	}
}

func (g *progress) claim(purpose contention.Purpose) *contention.Claim {
	return &contention.Claim{Purpose: purpose, Gang: g.id, Rank: g.rank}
}

func (g *progress) preempting() bool {
	return g.verdict != nil && g.verdict.Wait.Reason == gang.Preempting
}

// alone returns a pod without a gang as a gang of one.
func alone(pod *v1.Pod, r sources.Resolution) contention.Seeker {
	now := time.Now()
	rank := gang.Rank{Priority: corev1helpers.PodPriority(pod), Created: pod.CreationTimestamp.Time, Seen: now}
	return contention.Seeker{Gang: sources.PodID(pod), Rank: rank, Ends: r.Lifespan.End(now), Queued: r.Queued}
}

// Residents describes pods that are on nodes.
func (c *Coordinator) Residents(pods []*v1.Pod) []roster.Resident {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roster.Residents(pods, func(id gang.ID) bool {
		g := c.gangs[id]
		return g != nil && (g.launch != nil || len(g.stragglers) > 0)
	})
}

// Wake has a gang planned again. Without such a gang, it activates the pod.
func (c *Coordinator) Wake(id gang.ID, pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	if g := c.gangs[id]; g != nil {
		g.retry = true
		c.settle(g)
	} else {
		c.effects.activate = append(c.effects.activate, pod)
	}
}

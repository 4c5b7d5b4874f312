package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// The methods in this file are called under the scheduling queue's lock. They
// cause no effects, and cost the same for a gang of any size.

// Admission says whether a pod may enter the queue.
type Admission struct {
	Admitted bool
	// Rank is the place of a member, and nil for a pod without a gang.
	Rank *gang.Rank
}

// Admit says whether it is a pod's turn. A member that is refused is activated when it is.
func (c *Coordinator) Admit(pod *v1.Pod) Admission {
	if !c.resolve(pod).Member {
		return Admission{Admitted: true}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.gangOf(pod); g != nil && g.admits(pod.UID) {
		return Admission{Admitted: true, Rank: new(g.rank)}
	}
	return Admission{}
}

// Alone reports whether a pod is scheduled by itself, and so listens for its own events.
func (c *Coordinator) Alone(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangOf(pod)
	return g == nil || g.invites(pod.UID)
}

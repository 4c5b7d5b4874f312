package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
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

// Listening says which events a rejected pod waits for. A pod that is scheduled
// by itself listens for its own, a scout for those that answer its gang's
// verdict, and any other member for none.
func (c *Coordinator) Listening(pod *v1.Pod) (alone bool, verdict *whatif.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch g := c.gangOf(pod); {
	case g == nil || g.invites(pod.UID):
		return true, nil
	case g.turn == pod.UID && g.verdict != nil:
		return false, &g.verdict.Outcome
	}
	return false, nil
}

// Helped records that an event may help a scout's gang, and reports whether the
// scout may go to the queue now. If not, it is activated later.
func (c *Coordinator) Helped(scout *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangOf(scout)
	if g == nil || g.verdict == nil {
		return true
	}
	g.retry = true
	return !c.tooEarly(g, g.verdict.notBefore)
}

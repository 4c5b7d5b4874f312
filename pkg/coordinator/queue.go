package coordinator

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

// The methods in this file are called under the scheduling queue's lock. They
// cause no effects, and cost the same for a gang of any size.

// Admission says whether a pod may enter the queue.
type Admission struct {
	Admitted bool
	// Rank is the place of a member, and nil for a pod without a gang that is served by its age.
	Rank *gang.Rank
}

// Admit says whether a pod may enter the queue. A member that may not is activated when it may.
func (c *Coordinator) Admit(pod *v1.Pod) Admission {
	if r := c.resolve(pod); !r.Member {
		if c.order.Order == config.OrderSmallest {
			now := time.Now()
			rank := c.order.OfPod(pod, r.Lifespan, now)
			rank.Seen = now // Those of one second then keep the order in which they come.
			return Admission{Admitted: true, Rank: &rank}
		}
		return Admission{Admitted: true}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if id, known := c.index.GangOf(pod.UID); known {
		if rank, admitted := c.machine.Admits(id, pod.UID); admitted {
			return Admission{Admitted: true, Rank: &rank}
		}
	}
	return Admission{}
}

// Alone reports whether a pod is scheduled by itself, so that the queue is to wake it for its own events.
func (c *Coordinator) Alone(pod *v1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, member := c.index.GangOf(pod.UID)
	return !member || c.machine.IsSurplus(id, pod.UID)
}

package coordinator

import (
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/launch"
)

// Keep holds the room of a member whose binding is given up while its siblings
// may be running. The hold lasts until the gang is planned again, and at most
// for its backoff and the permit timeout.
func (c *Coordinator) Keep(seat *launch.Seat) {
	c.mu.Lock()
	defer c.unlock()
	g := c.owner(seat)
	g.kept = append(g.kept, seat.Pod.Pod)
	c.holds.Add(holds.Hold{Pod: seat.Pod, Priority: g.rank.Priority})
}

func (c *Coordinator) releaseKept(g *progress) {
	for _, pod := range g.kept {
		c.holds.Release(pod.UID, pod.Spec.NodeName)
	}
	c.effects.freed = append(c.effects.freed, g.kept...)
	g.kept = nil
}

package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/contention"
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
	c.holds.Add(holds.Hold{Pod: seat.Pod, Claim: g.claim(contention.Start)})
}

func (c *Coordinator) releaseKept(g *progress) {
	c.release(g.kept, contention.Start)
	g.kept = nil
}

// release ends the holds of pods, and wakes whoever waits for that room.
func (c *Coordinator) release(pods []*v1.Pod, purpose contention.Purpose) {
	var freed []*v1.Pod
	for _, pod := range pods {
		if c.holds.Release(pod.UID, pod.Spec.NodeName, purpose) {
			freed = []*v1.Pod{pod} // Whoever a hold has kept out listens for the end of any.
		}
	}
	c.effects.freed = append(c.effects.freed, freed...)
}

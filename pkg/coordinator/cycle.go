package coordinator

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/whatif"
)

// Role is what a pod does in its scheduling cycle.
type Role int

const (
	// Plain pods have no gang.
	Plain Role = iota
	// Surplus members are scheduled like plain pods, but evict nobody.
	Surplus
	// Idle members go back to being gated: it is not their turn.
	Idle
	// Scout members plan their gang.
	Scout
	// Pinned members take their planned node.
	Pinned
)

// Turn tells a pod what to do in its scheduling cycle.
type Turn struct {
	Role Role
	// Gang and Priority are set for any member.
	Gang     gang.ID
	Priority int32
	// Request is set for a Scout, which must answer with Planned.
	Request whatif.Request
	// Seat is set for a Pinned member, whose cycle must end in Bound or Returned.
	Seat *launch.Seat
}

// Begin is called at the start of a pod's scheduling cycle.
func (c *Coordinator) Begin(pod *v1.Pod) Turn {
	if !c.resolve(pod).Member {
		return Turn{Role: Plain}
	}
	c.mu.Lock()
	defer c.unlock()
	g := c.gangOf(pod)
	if g == nil {
		return Turn{Role: Idle}
	}
	// The pod is here already; settling must not activate it once more.
	g.called = g.called || g.turn == pod.UID
	c.settle(g)
	return c.turnOf(g, pod)
}

func (c *Coordinator) turnOf(g *progress, pod *v1.Pod) Turn {
	turn := Turn{Role: Idle, Gang: g.id, Priority: g.rank.Priority}
	switch {
	case !g.admits(pod.UID):
	case g.invited != nil:
		turn.Role = Surplus
	case g.launch != nil:
		// Permit may move the launch to its next phase, but only on this goroutine.
		turn.Role, turn.Seat = Pinned, g.launch.Next()
		turn.Seat.Advance(launch.Pinned)
		c.seats[pod.UID] = turn.Seat
		g.setTurn("")
	default:
		members := c.roster.Gang(g.id)
		g.retry, g.unchecked = false, false
		turn.Role = Scout
		turn.Request = whatif.Request{
			Tally:   members.Tally(),
			Pending: members.Pending(),
			Held:    c.holds.All(turn.Priority),
			Refused: maps.Clone(g.refused),
		}
	}
	return turn
}

// Planned takes a scout's findings, and tells it what to do in the rest of its cycle.
func (c *Coordinator) Planned(scout *v1.Pod, turn Turn, outcome whatif.Outcome, cost time.Duration, err error) Turn {
	c.mu.Lock()
	defer c.unlock()
	idle := Turn{Role: Idle, Gang: turn.Gang, Priority: turn.Priority}
	g := c.gangs[turn.Gang]
	switch {
	case g == nil:
		return idle
	case err != nil:
		c.setVerdict(g, nil)
		g.setback = gang.Waitf(gang.StartFailed, "planning failed: %v", err)
		g.backOff(minBackoff)
	case outcome.Plan == nil:
		g.setback = gang.Wait{}
		c.setVerdict(g, &verdict{Outcome: outcome, cost: cost})
	default:
		c.setVerdict(g, nil)
		g.invited = nil
		g.launch = launch.New(turn.Request.Tally, outcome.Plan)
		for _, pod := range outcome.Plan {
			c.holds.Add(holds.Hold{Pod: pod, Priority: turn.Priority})
		}
	}
	c.settle(g)
	if g.launch == nil {
		return idle
	}
	return c.turnOf(g, scout)
}

// Assume counts a surplus member as placed while it is being bound, or takes that back.
func (c *Coordinator) Assume(pod *v1.Pod, assumed bool) {
	c.mu.Lock()
	defer c.unlock()
	c.roster.Assume(pod.UID, assumed)
}

// Seat returns the seat of a member between its PreFilter and its outcome, or nil.
func (c *Coordinator) Seat(pod *v1.Pod) *launch.Seat {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seats[pod.UID]
}

// Parked is called when a member without a seat is back in the queue.
func (c *Coordinator) Parked(pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	if g := c.gangOf(pod); g != nil {
		g.invited.Delete(pod.UID)
		g.called = g.called && g.turn != pod.UID
		c.settle(g)
	}
}

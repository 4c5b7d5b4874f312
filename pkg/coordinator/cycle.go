package coordinator

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/whatif"
)

// Role is what a pod does in its scheduling cycle.
type Role int

const (
	// Plain pods have no gang.
	Plain Role = iota
	// Surplus members are scheduled like plain pods, but evict nobody.
	Surplus
	// Idle members go back to the lobby: it is not their turn.
	Idle
	// Scout members plan their gang.
	Scout
	// Pinned members take their planned node.
	Pinned
)

// Turn tells a pod what to do in its scheduling cycle.
type Turn struct {
	Role Role
	// Seeker is the pod's gang, or for a Plain pod the pod itself.
	contention.Seeker
	// Anchors are set for a Surplus member.
	Anchors []gang.Anchor
	// Request is set for a Scout, which must answer with Planned.
	Request whatif.Request
	tally   gang.Tally
	bases   []gang.Basis
	// Seat is set for a Pinned member, whose cycle must end in Bound or Returned.
	Seat *launch.Seat
}

// Begin is called at the start of a pod's scheduling cycle.
func (c *Coordinator) Begin(pod *v1.Pod) Turn {
	if r := c.resolve(pod); !r.Member {
		return Turn{Role: Plain, Seeker: alone(pod, r)}
	}
	c.mu.Lock()
	defer c.unlock()
	g := c.gangOf(pod)
	if g == nil {
		return Turn{Role: Idle}
	}
	if !g.invites(pod.UID) {
		// The pod is here already; settling must not activate it once more.
		g.called = g.called || g.turn == pod.UID
		c.settle(g)
	}
	return c.turnOf(g, pod)
}

func (c *Coordinator) turnOf(g *progress, pod *v1.Pod) Turn {
	turn := Turn{Role: Idle, Seeker: contention.Seeker{Gang: g.id, Rank: g.rank}}
	members := c.roster.Gang(g.id)
	switch {
	case !g.admits(pod.UID) || members == nil:
	case g.turn != pod.UID:
		turn.Role, turn.Anchors = Surplus, g.invited[pod.UID]
		if members.PendingPod(pod.UID) != nil {
			turn.Ends, turn.Queued = members.Outlook([]*v1.Pod{pod}, time.Now())
		}
	case g.launch != nil:
		turn.Role, turn.Seat = Pinned, g.launch.Next()
		turn.Seat.Advance(launch.Pinned)
		c.seats[pod.UID] = turn.Seat
		g.setTurn("")
	default:
		c.beginPlan(g, members, &turn)
	}
	return turn
}

// beginPlan makes a turn the scout's.
func (c *Coordinator) beginPlan(g *progress, members *roster.Gang, turn *Turn) {
	var resume placement.Cursor
	if g.verdict != nil {
		resume = g.verdict.Rest
	}
	// What has happened meanwhile may help the domains that a resumed search is past.
	g.retry = g.retry && resume != placement.Cursor{}
	g.planning, g.unchecked = true, false
	c.releaseKept(g) // Nobody else is scheduled before this plan is made.

	tally := members.Tally()
	pending := goalPods(members, tally)
	turn.Role, turn.tally, turn.bases = Scout, tally, members.Bases(pending)
	turn.Ends, turn.Queued = members.Outlook(pending, time.Now())
	turn.Request = c.withStandIns(g, whatif.Request{
		Tally:   tally,
		Pending: pending,
		Held:    c.holds.Barring(turn.Seeker),
		Refused: g.nodesToAvoid(pending),
		Budget:  c.args.SearchBudget,
		Resume:  resume,
	})
}

// Planned takes a scout's findings, and tells it what to do in the rest of its cycle.
func (c *Coordinator) Planned(scout *v1.Pod, turn Turn, outcome whatif.Outcome, cost time.Duration, err error) Turn {
	c.mu.Lock()
	defer c.unlock()
	idle := Turn{Role: Idle, Seeker: turn.Seeker}
	g := c.gangs[turn.Gang]
	if g == nil {
		c.withdraw(turn.Gang)
		return idle
	}
	g.planning = false
	switch {
	case err != nil:
		c.setVerdict(g, nil)
		g.setback = gang.Waitf(gang.StartFailed, "planning failed: %v", err)
		g.backOff(minBackoff)
	case outcome.Plan == nil:
		g.setback, outcome.Wait = gang.Wait{}, c.driverWait(turn.Request, outcome.Wait)
		c.setVerdict(g, &verdict{Outcome: outcome, cost: cost})
	default:
		c.beginLaunch(g, turn, outcome)
	}
	c.settle(g)
	if g.launch == nil {
		return idle
	}
	return c.turnOf(g, scout)
}

func (c *Coordinator) beginLaunch(g *progress, turn Turn, outcome whatif.Outcome) {
	c.setVerdict(g, nil)
	c.suits.Suspend(g.id)
	g.launch = launch.New(turn.tally, c.holdStandIns(g, outcome.Plan))
	g.launch.Bases, g.launch.Promise = turn.bases, c.promise(g, turn.Seeker)
	claim := g.claim(contention.Start)
	for _, seat := range g.launch.Seats {
		seat.Claims = outcome.Claims[seat.Pod.Pod.UID]
		c.holds.Add(holds.Hold{Pod: seat.Pod, Claim: claim})
	}
}

// promise returns when a launch's members must have ended, if they are backfill. Replacements
// are if their siblings were, or a gang could shed its promise one pod at a time.
func (c *Coordinator) promise(g *progress, seeker contention.Seeker) time.Time {
	var siblings []*v1.Pod
	for _, l := range g.losses {
		siblings = append(siblings, l.pod)
	}
	if members := c.roster.Gang(g.id); members != nil && g.launch.Tally.Placed > 0 {
		for _, pods := range members.Placed() {
			siblings = append(siblings, pods...)
		}
	}
	for _, pod := range siblings {
		if end := evict.PromisedEnd(pod); !end.IsZero() {
			return end
		}
	}
	if slices.ContainsFunc(g.launch.Seats, func(seat *launch.Seat) bool { return c.holds.Backfills(seat.Node(), seeker) }) {
		return seeker.Ends
	}
	return time.Time{}
}

// Seat returns the seat of a member between its PreFilter and its outcome, or nil.
func (c *Coordinator) Seat(pod *v1.Pod) *launch.Seat {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seats[pod.UID]
}

// Parked is called when a member is back in the lobby.
func (c *Coordinator) Parked(pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	if g := c.gangOf(pod); g != nil {
		if g.invites(pod.UID) {
			c.effects.activate = append(c.effects.activate, pod)
		}
		g.called = g.called && g.turn != pod.UID
		c.settle(g)
	}
	if !c.resolve(pod).Member {
		c.effects.activate = append(c.effects.activate, pod) // It has left its gang during its cycle.
	}
}

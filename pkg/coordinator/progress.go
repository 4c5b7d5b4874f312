package coordinator

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// progress is what a gang is doing. None of it needs to survive a restart.
type progress struct {
	id      gang.ID
	seen    time.Time
	changed time.Time
	rank    gang.Rank

	// turn is the one member that may be in the queue, and called says that it
	// has been activated and has not come back yet.
	turn   types.UID
	called bool
	// invited are the surplus members, all of which may be in the queue.
	invited    map[types.UID][]gang.Anchor
	stragglers sets.Set[types.UID]

	// verdict is the latest plan that found no room, and retry says that
	// something has happened since it was begun.
	verdict *verdict
	retry   bool
	// planning is set from a scout's turn until its findings.
	planning bool

	launch *launch.Launch
	// unchecked says that the members have changed since the launch was last held against them.
	unchecked bool
	// setback is why the latest launch failed, and failures how many have in a row.
	setback      gang.Wait
	failures     int
	refused      map[types.UID][]string
	backoffUntil time.Time
	// kept are the members whose room is held from one launch to the next.
	kept []*v1.Pod
	// rejected is when the members of an aborted launch were last sent back from Permit.
	rejected time.Time

	start status.Start

	history contention.History
	// strength is how many members were placed when the gang last had its minimum.
	strength int
	// founders are the members that Muster has bound to begin the present run.
	founders sets.Set[types.UID]
	losses   []loss
	repair   repair
}

type verdict struct {
	whatif.Outcome
	cost time.Duration
	// notBefore is the earliest time for the next plan.
	notBefore time.Time
}

func (v *verdict) unfinished() bool { return v.Rest != placement.Cursor{} }

func (g *progress) admits(pod types.UID) bool { return g.invites(pod) || g.turn == pod }

func (g *progress) setTurn(pod types.UID) {
	if g.turn != pod {
		g.turn, g.called = pod, false
	}
}

// settle works out whose turn it is, and activates them. It may be called at any time.
func (c *Coordinator) settle(g *progress) {
	members := c.roster.Gang(g.id)
	if g.launch != nil && c.settleLaunch(g, members) {
		// While one more group starts, the surplus of the others goes on.
		if g.launch.Tally.HasMinimum && members != nil {
			c.inviteSurplus(g, members, members.Tally())
		}
		return
	}
	if members == nil {
		c.rest(g)
		c.dropDriver(g)
		c.settleLosses(g, nil, gang.Tally{})
		delete(c.gangs, g.id)
		c.scheduler.ReportChanged(g.id)
		return
	}
	if !members.Ours() {
		c.dropDriver(g)
		c.settleLosses(g, nil, gang.Tally{})
		c.rest(g)
		return
	}
	c.scheduler.ReportChanged(g.id)

	tally := members.Tally()
	g.rank = tally.Rank(g.seen)
	c.settleDriver(g, members, tally)
	c.settleLosses(g, members, tally)
	c.settleRepair(g, members, tally)
	if recalling := c.inviteSurplus(g, members, tally); tally.Goal != nil && !recalling {
		c.sendScout(g, members, tally)
		return
	}
	c.rest(g)
	if tally.HasMinimum {
		g.setback, g.failures, g.refused = gang.Wait{}, 0, nil
	}
}

// rest is for a gang that has nothing to plan.
func (c *Coordinator) rest(g *progress) {
	g.setTurn("")
	c.setVerdict(g, nil)
	c.releaseKept(g)
	c.withdraw(g.id)
}

// goalPods returns the members that the gang's goal can choose from.
func goalPods(members *roster.Gang, tally gang.Tally) []*v1.Pod {
	var pods []*v1.Pod
	for _, uid := range tally.Goal.AllMembers() {
		pods = append(pods, members.PendingPod(uid))
	}
	return pods
}

func (c *Coordinator) sendScout(g *progress, members *roster.Gang, tally gang.Tally) {
	if len(g.kept) > 0 && !c.tooEarly(g, g.backoffUntil.Add(c.args.PermitTimeout)) {
		c.releaseKept(g)
	}
	if c.closed || g.repair.evicting || c.tooEarly(g, g.backoffUntil) {
		g.setTurn("")
		return
	}
	scout := members.PendingPod(g.turn)
	if scout == nil || !slices.Contains(tally.Goal.AllMembers(), g.turn) || !c.scheduler.HoldsBack(scout).IsZero() {
		// Only the scout hears from a plugin that holds members back, so look at the others again.
		scout = c.chooseScout(goalPods(members, tally))
		if !c.scheduler.HoldsBack(scout).IsZero() {
			c.unsettled.AddAfter(g.id, time.Second)
		}
	}
	g.retry = g.retry || g.verdict != nil && !c.tooEarly(g, g.verdict.notBefore.Add(longestSilence))
	g.setTurn(scout.UID)
	if g.verdict == nil || (g.retry || g.verdict.unfinished()) && !c.tooEarly(g, g.verdict.notBefore) {
		c.call(g, scout)
	}
}

// chooseScout prefers a member that no other plugin keeps out of the queue.
func (c *Coordinator) chooseScout(pending []*v1.Pod) *v1.Pod {
	for _, pod := range pending {
		if c.scheduler.HoldsBack(pod).IsZero() {
			return pod
		}
	}
	return pending[0]
}

func (c *Coordinator) call(g *progress, pod *v1.Pod) {
	if !g.called {
		g.called = true
		c.effects.activate = append(c.effects.activate, pod)
	}
}

// tooEarly reports whether a time is still to come, and if so settles the gang again then.
func (c *Coordinator) tooEarly(g *progress, when time.Time) bool {
	delay := time.Until(when)
	if delay > 0 {
		c.unsettled.AddAfter(g.id, delay)
	}
	return delay > 0
}

func (c *Coordinator) setVerdict(g *progress, v *verdict) {
	if g.verdict != nil {
		c.throttle.leave(g.verdict.cost)
		c.audience.leave(g)
	}
	g.verdict = v
	if v == nil {
		return
	}
	c.audience.join(g)
	v.notBefore = c.throttle.join(time.Now(), v.cost)
	if v.unfinished() {
		v.notBefore = v.notBefore.Add(v.cost) // The gang may be first in the queue, and others are to get a turn.
	}
}

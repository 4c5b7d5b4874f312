package coordinator

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/status"
)

// repair is the state of a gang that is stuck with some members bound.
type repair struct {
	// evicting is set while the API server is being asked. No plan is made meanwhile.
	evicting  bool
	notBefore time.Time
	// said is the last Event's note.
	said string
}

// settleRepair has the bound members of a stuck gang evicted, once that is due.
func (c *Coordinator) settleRepair(g *progress, members *roster.Gang, tally gang.Tally) {
	mode := c.args.Repair.Mode
	if tally.Placed == 0 || tally.HasMinimum {
		g.repair.said = ""
		return
	}
	if mode == config.Disabled || g.repair.evicting || c.closed {
		return
	}
	d, stuck := contention.Diagnose(members.Patient(g.history), c.args.Repair.After)
	g.history.Cut = g.history.Cut || d.Cut // The pod that proves it may go.
	// A gang that has something new to try may complete after all, as after a restart.
	untried := g.failures == 0 && (g.verdict == nil || g.retry) || g.planning || g.preempting()
	if !stuck || c.tooEarly(g, d.Due) || c.tooEarly(g, g.repair.notBefore) || untried {
		return
	}
	bound := slices.Concat(slices.Collect(maps.Values(members.Placed()))...)
	pods := gang.Quantify(len(bound), "bound pod")
	say := func(reason, what string) bool { return c.sayOnce(g, members.Pending()[0], reason, d, what) }
	if err := c.scheduler.MayEvict(bound); err != nil && d.Obstacle == "" {
		d.Obstacle = err.Error()
		c.unsettled.AddAfter(g.id, c.repairPoll())
	}
	switch {
	case d.Obstacle != "":
		say(status.ReasonRepairBlocked, "Its "+pods+" cannot be evicted: "+d.Obstacle)
	case mode == config.Report:
		if say(status.ReasonWouldRepair, "Its "+pods+" would be evicted") {
			status.Repairs.WithLabelValues(string(mode)).Inc()
		}
	default:
		g.repair.evicting = true
		go c.evict(g, members.Pending()[0], d, bound)
	}
}

// evict is called without the lock.
func (c *Coordinator) evict(g *progress, witness *v1.Pod, d contention.Diagnosis, bound []*v1.Pod) {
	err := c.scheduler.Evict(bound, fmt.Sprintf("Evicted so that gang %s can start again whole: %s.", g.id, d.Cause))
	c.mu.Lock()
	defer c.unlock()
	defer c.unsettled.Add(g.id)
	g.repair.evicting = false
	now, pods := time.Now(), gang.Quantify(len(bound), "bound pod")
	if err != nil {
		g.repair.notBefore = now.Add(c.repairPoll())
		c.sayOnce(g, witness, status.ReasonRepairBlocked, d, fmt.Sprintf("Its %s cannot be evicted: %v", pods, err))
		return
	}
	g.history.Rounds, g.history.LastRound = g.history.Rounds+1, now
	g.backoffUntil = now.Add(watchLag)
	c.sayOnce(g, witness, status.ReasonRepairing, d, fmt.Sprintf("Evicted its %s, so that it can start again whole (round %d)", pods, g.history.Rounds))
	status.Repairs.WithLabelValues(string(config.Enabled)).Inc()
}

// sayOnce records an Event about a stuck gang, and reports whether it is another than the last.
func (c *Coordinator) sayOnce(g *progress, witness *v1.Pod, reason string, d contention.Diagnosis, what string) bool {
	note := fmt.Sprintf("Gang %s is stuck: %s. %s.", g.id, d.Cause, what)
	if note == g.repair.said {
		return false
	}
	g.repair.said = note
	c.herald.Announce(g.id, witness, v1.EventTypeWarning, reason, note)
	return true
}

// repairPoll is how often a repair that was refused is tried again.
func (c *Coordinator) repairPoll() time.Duration {
	return min(max(c.args.Repair.After, time.Second), 30*time.Second)
}

// watchLag gives the watch time to show that members were evicted, so that no other starts beside them.
const watchLag = time.Second

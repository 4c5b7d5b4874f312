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

// repairPoll is how often a repair that was refused is tried again, at most.
const repairPoll = 30 * time.Second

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
	poll := min(max(c.args.Repair.After, time.Second), repairPoll)
	witness, pods := members.Pending()[0], gang.Quantify(len(bound), "bound pod")
	say := func(reason, what string) (news bool) {
		note := fmt.Sprintf("Gang %s is stuck: %s. %s.", g.id, d.Cause, what)
		if news = note != g.repair.said; news {
			g.repair.said = note
			c.herald.Announce(g.id, witness, v1.EventTypeWarning, reason, note)
		}
		return news
	}
	if err := c.scheduler.MayEvict(bound); err != nil && d.Obstacle == "" {
		d.Obstacle = err.Error()
		c.unsettled.AddAfter(g.id, poll)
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
		go func() {
			err := c.scheduler.Evict(bound, fmt.Sprintf("Evicted so that gang %s can start again whole: %s.", g.id, d.Cause))
			c.mu.Lock()
			defer c.unlock()
			now := time.Now()
			if err != nil {
				g.repair.notBefore = now.Add(poll)
				say(status.ReasonRepairBlocked, fmt.Sprintf("Its %s cannot be evicted: %v", pods, err))
			} else {
				g.history.Rounds, g.history.LastRound = g.history.Rounds+1, now
				g.backoffUntil = now.Add(watchLag)
				say(status.ReasonRepairing, fmt.Sprintf("Evicted its %s, so that it can start again whole (round %d)", pods, g.history.Rounds))
				status.Repairs.WithLabelValues(string(mode)).Inc()
			}
			g.repair.evicting = false
			c.unsettled.Add(g.id)
		}()
	}
}

// watchLag gives the watch time to show that members were evicted, so that no other starts beside them.
const watchLag = time.Second

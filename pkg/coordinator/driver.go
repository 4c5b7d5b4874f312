package coordinator

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/standin"
	"muster.dev/muster/pkg/whatif"
)

// A driver is the one pod of a gang that starts first and then makes the others,
// as in Spark. Its group says what they need in all. Drivers that started without
// that room could fill a cluster between them, and all wait for ever.

// hungerTimeouts bounds, in driver timeouts, how long executors that may never
// fit keep other drivers from starting alone.
const hungerTimeouts = 10

// driverPoll is how often an overdue driver looks whether it is its turn.
const driverPoll = time.Second

// driver is the state of a gang that has one.
type driver struct {
	pod types.UID
	// standIns were planned for the pods to come. Their room is held until those come, or heldUntil.
	standIns  []*v1.Pod
	heldUntil time.Time
	// waiting is set before the driver has a node, and hungry after that while its pods lack theirs.
	waiting, hungry bool
	// alone is set when the driver may start without that room.
	alone bool
	// heldBack is set while another plugin keeps the driver out of the queue.
	heldBack bool
}

// settleDriver ends the holds that have served, and lets an overdue driver go.
func (c *Coordinator) settleDriver(g *progress, members *roster.Gang, tally gang.Tally) {
	if tally.Declaration.Room == nil {
		c.dropDriver(g)
		return
	}
	d := c.drivers[g]
	if d == nil {
		d = &driver{}
		c.drivers[g] = d
	}
	d.waiting = tally.Goal != nil && tally.Placed == 0
	d.heldBack = d.waiting && !c.scheduler.HoldsBack(c.chooseScout(goalPods(members, tally))).IsZero()

	placed := members.Placed()
	owed := standin.Remainder(tally.Declaration.Room, slices.Concat(slices.Collect(maps.Values(placed))...))
	incomplete := tally.Placed > 0 && len(owed) > 0
	expecting := incomplete && c.tooEarly(g, d.heldUntil)
	executorsWait := incomplete && len(tally.Surplus) > 0
	d.hungry = expecting || executorsWait && c.tooEarly(g, d.heldUntil.Add(hungerTimeouts*c.args.DriverTimeout))
	if expecting {
		for node, pods := range placed {
			placed[node] = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod.UID == d.pod })
		}
		c.release(standin.Served(d.standIns, owed, placed), contention.Executors)
	} else {
		c.release(d.standIns, contention.Executors)
		d.standIns = nil
	}

	// An autoscaler cannot see pods that do not exist, so waiting may never help.
	overdue := d.waiting && !c.tooEarly(g, tally.Since.Add(c.args.DriverTimeout))
	alone := overdue && c.isNextDriver(g)
	g.retry, d.alone = g.retry || alone && !d.alone, alone
	if overdue && !alone {
		c.unsettled.AddAfter(g.id, driverPoll)
	}
}

// isNextDriver reports whether a driver is first in line, and no started one still lacks room.
func (c *Coordinator) isNextDriver(g *progress) bool {
	for other, d := range c.drivers {
		// One that cannot be tried, has failed, or may go alone and still finds no room, is in nobody's way.
		stuck := d.heldBack || other.failures > 0 || d.alone && other.verdict != nil && !other.retry
		ahead := other.launch != nil || !stuck && other.rank.Before(g.rank)
		if other != g && (d.hungry || d.waiting && ahead) {
			return false
		}
	}
	return true
}

func (c *Coordinator) dropDriver(g *progress) {
	if d := c.drivers[g]; d != nil {
		c.release(d.standIns, contention.Executors)
		delete(c.drivers, g)
	}
}

// withStandIns adds to a driver's request the pods that it will make.
func (c *Coordinator) withStandIns(g *progress, req whatif.Request) whatif.Request {
	d := c.drivers[g]
	if d == nil || !d.waiting || d.alone {
		return req
	}
	d.pod = req.Pending[0].UID
	req.Tally.Goal, req.Pending = standin.Join(req.Tally, req.Pending)
	return req
}

// holdStandIns takes the stand-ins out of a driver's plan, and holds their room.
func (c *Coordinator) holdStandIns(g *progress, plan []*framework.PodInfo) []*framework.PodInfo {
	// The gang may have lost its driver while it was being planned.
	d := c.drivers[g]
	if d != nil && d.waiting {
		d.heldUntil = time.Now().Add(c.args.DriverTimeout)
	}
	return slices.DeleteFunc(plan, func(pod *framework.PodInfo) bool {
		if d != nil && standin.Is(pod.Pod) {
			d.standIns = append(d.standIns, pod.Pod)
			c.holds.Add(holds.Hold{Pod: pod, Claim: g.claim(contention.Executors)})
		}
		return standin.Is(pod.Pod)
	})
}

// driverWait words a driver's lack of room without the stand-ins, which its user never made.
func (c *Coordinator) driverWait(req whatif.Request, wait gang.Wait) gang.Wait {
	if wait.Reason != gang.NoRoom || !slices.ContainsFunc(req.Pending, standin.Is) {
		return wait
	}
	return gang.Waitf(gang.NoRoom, "there is no room for its minResources (%s). After %s, its first pod may start without the rest, in turn with other such gangs",
		standin.Describe(req.Tally.Declaration.Room), c.args.DriverTimeout)
}

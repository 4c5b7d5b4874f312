package lifecycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// A driver is the one pod of a gang that starts first and then makes the others,
// its executors, as in Spark. Its group says what they need in all. Drivers that
// started without that room could fill a cluster between them, and all wait for ever.

const (
	// executorTimeouts bounds, in driver timeouts, how long executors that may never fit keep other drivers from starting alone.
	executorTimeouts = 10
	// driverPoll is how often a driver past its timeout looks whether it may start alone.
	driverPoll = time.Second
)

type driverState struct {
	pod types.UID
	// placeholders were planned for the executors. The room of those in held is kept until executors take it, or heldUntil.
	placeholders, held []*v1.Pod
	heldUntil          time.Time
	// pending is set until the driver has a node, and executorsPending after that, while they lack theirs.
	pending, executorsPending bool
	// mayStartAlone is set when the driver needs no room for its executors.
	mayStartAlone bool
}

// syncDriver ends the holds that executors have used, and lets a driver past its timeout start alone.
func (m *Machine) syncDriver(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	if tally.Declaration.Room == nil {
		m.dropDriver(g)
		return
	}
	if g.driver == nil {
		g.driver, m.drivers = &driverState{}, append(m.drivers, g)
	}
	d := g.driver
	d.pending = tally.Goal != nil && tally.Placed == 0

	owed := placeholder.Remainder(tally.Declaration.Room, members.PlacedPods())
	incomplete := tally.Placed > 0 && len(owed) > 0
	if expected := incomplete && m.waitUntil(g, d.heldUntil); expected {
		d.executorsPending = true
		d.releaseUsed(owed, members.Placed())
	} else {
		d.executorsPending = incomplete && len(tally.Surplus) > 0 && m.waitUntil(g, d.heldUntil.Add(executorTimeouts*m.args.DriverTimeout))
		d.placeholders, d.held = nil, nil
	}

	// An autoscaler cannot see pods that do not exist, so waiting may never help.
	timedOut := d.pending && !g.preemptsForExecutors() && !m.waitUntil(g, tally.Since.Add(m.args.DriverTimeout))
	alone := timedOut && !slices.ContainsFunc(m.drivers, g.waitsForDriver)
	if alone && !d.mayStartAlone {
		g.planning.retry = true
	}
	if d.mayStartAlone = alone; timedOut && !alone {
		m.waitUntil(g, m.now.Add(driverPoll))
	}
}

// preemptsForExecutors reports whether room for the executors is being freed. A driver that started alone would give it up.
func (g *gangState) preemptsForExecutors() bool {
	p := g.room.preemption
	return p != nil && p.prospect == sufficient && slices.ContainsFunc(p.room.Plan, placeholder.Is)
}

func (d *driverState) releaseUsed(owed v1.ResourceList, placed map[string][]*v1.Pod) {
	for node, pods := range placed {
		placed[node] = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod.UID == d.pod })
	}
	d.held = missingFrom(placeholder.Served(d.placeholders, owed, placed), d.held)
}

// waitsForDriver reports whether a driver past its timeout must let another go first. Drivers start alone one at a time.
func (g *gangState) waitsForDriver(other *gangState) bool {
	d, p := other.driver, &other.planning
	switch {
	case other == g:
		return false
	case d.executorsPending:
		return true
	case !d.pending:
		return false
	case other.start.attempt != nil:
		return true
	}
	gated, failed := !p.gates.wait.IsZero(), other.start.failures > 0
	fitsNotEvenAlone := d.mayStartAlone && p.lastFailed != nil && !p.retry
	return other.rank.Before(g.rank) && !gated && !failed && !fitsNotEvenAlone
}

func (m *Machine) dropDriver(g *gangState) {
	if g.driver != nil {
		g.driver, m.drivers = nil, without(m.drivers, g)
	}
}

// addPlaceholders adds to a driver's plan the pods that it will make. A nil driver adds none.
func (d *driverState) addPlaceholders(plan *FindPlan) {
	if d != nil && d.pending && !d.mayStartAlone {
		d.pod = plan.Pods[0].UID
		plan.Tally.Goal, plan.Pods = placeholder.Join(plan.Tally, plan.Pods)
	}
}

// keepPlaceholders moves the placeholders of a plan to the driver, and returns the real pods.
func (m *Machine) keepPlaceholders(g *gangState, plan []*v1.Pod) []*v1.Pod {
	// The gang may have lost its driver while it was being planned.
	if d := g.driver; d != nil && d.pending {
		d.placeholders = slices.DeleteFunc(slices.Clone(plan), func(pod *v1.Pod) bool { return !placeholder.Is(pod) })
		d.held, d.heldUntil = d.placeholders, m.now.Add(m.args.DriverTimeout)
	}
	return slices.DeleteFunc(slices.Clone(plan), placeholder.Is)
}

func (m *Machine) executorHolds(g *gangState) contention.HoldSet {
	// A preemption's holds have the placeholders too.
	if g.driver == nil || g.room.preemption != nil {
		return contention.HoldSet{}
	}
	return m.holdUntil(g, contention.Executors, g.driver.held, g.driver.heldUntil)
}

// Explain words a plan's lack of room for the gang's user, who never made a driver's placeholders.
func (m *Machine) Explain(plan FindPlan, wait gang.Wait) gang.Wait {
	if wait.Reason != gang.NoRoom || !slices.ContainsFunc(plan.Pods, placeholder.Is) {
		return wait
	}
	return gang.Waitf(gang.NoRoom, "there is no room for its minResources (%s). After %s, its first pod may start without the rest, in turn with other such gangs",
		gang.DescribeResources(plan.Tally.Declaration.Room), m.args.DriverTimeout)
}

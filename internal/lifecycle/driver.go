package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// A driver is a member that starts first, after which its owner makes other pods that must run beside it: Spark's
// driver, a LeaderWorkerSet's leader, or a JobSet's first stage. Drivers that started without room for those
// expected pods could fill a cluster between them, and all wait for ever. So placeholders are planned with them.

const (
	// expectedTimeouts bounds, in driver timeouts, how long expected pods that may never fit keep other drivers from starting alone.
	expectedTimeouts = 10
	// driverPoll is how often a driver past its timeout looks whether it may start alone.
	driverPoll = time.Second
)

// driverState is for a gang that has drivers.
type driverState struct {
	// pending is set until they have nodes. After that, awaited are the gangs whose expected pods are still to get theirs.
	pending bool
	awaited []gang.ID
	// mayStartAlone is set when they need no room for the expected pods.
	mayStartAlone bool
	// heldFor are the gangs that have room held for those pods, until heldUntil.
	heldFor   []gang.ID
	heldUntil time.Time
}

// syncDriver ends the holds that have served, and lets a driver past its timeout start alone.
func (m *Machine) syncDriver(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	if !tally.Expects {
		m.dropDriver(g)
		return
	}
	if g.driver == nil {
		g.driver, m.drivers = &driverState{}, append(m.drivers, g)
	}
	d := g.driver
	d.pending, d.awaited = tally.Goal != nil && tally.Placed == 0, nil
	if tally.Placed > 0 {
		m.syncStartedDriver(g, members)
	} else {
		m.endExpectations(g)
	}

	// An autoscaler cannot see pods that do not exist, so waiting may never help, unless placeholders are created for them.
	timedOut := d.pending && !g.preemptsForPlaceholders() && (d.mayStartAlone || !g.asksThroughPlaceholders()) && !m.waitUntil(g, tally.Since.Add(m.args.DriverTimeout))
	alone := timedOut && !slices.ContainsFunc(m.drivers, g.waitsForDriver)
	if alone && !d.mayStartAlone {
		g.planning.retry = true
	}
	if d.mayStartAlone = alone; timedOut && !alone {
		m.waitUntil(g, m.now.Add(driverPoll))
	}
}

func (m *Machine) syncStartedDriver(g *gangState, members *gangindex.Gang) {
	d := g.driver
	if d.heldUntil.IsZero() {
		d.heldUntil = firstBinding(members).Add(m.args.DriverTimeout) // An earlier leader has started it.
	}
	if !m.waitUntil(g, d.heldUntil.Add(expectedTimeouts*m.args.DriverTimeout)) {
		m.endExpectations(g)
		return
	}
	inTime := m.waitUntil(g, d.heldUntil)
	for _, set := range m.expectedSets(members) {
		owed, target := set.Pods(), m.cluster.Gang(set.Gang)
		exists := target != nil && !target.Tally().Since.IsZero()
		if len(owed) > 0 && (inTime || exists) && !slices.Contains(d.awaited, set.Gang) {
			d.awaited = append(d.awaited, set.Gang)
		}
		m.with(set.Gang, func(target *gangState) { target.expected.releaseServed(set) })
	}
	if !inTime {
		m.endExpectations(g)
	}
}

func firstBinding(members *gangindex.Gang) (first time.Time) {
	for _, member := range members.Members() {
		if member.State == gang.Placed {
			first = earliest(first, member.Bound)
		}
	}
	return first
}

// preemptsForPlaceholders reports whether room for the expected pods is being freed. A driver that started alone would give it up.
func (g *gangState) preemptsForPlaceholders() bool {
	p := g.room.preemption
	return p != nil && p.prospect == sufficient && slices.ContainsFunc(p.room.Plan, placeholder.Is)
}

// waitsForDriver reports whether a driver past its timeout must let another go first. Drivers start alone one at a time.
func (g *gangState) waitsForDriver(other *gangState) bool {
	d, p := other.driver, &other.planning
	switch {
	case other == g || slices.Contains(d.awaited, g.id):
		return false
	case len(d.awaited) > 0:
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

// replanDriversOf is for a gang whose members have got nodes. A driver of the same workload may have been planned
// meanwhile, with their room taken and with placeholders for them too.
func (m *Machine) replanDriversOf(id gang.ID) {
	for _, g := range m.drivers {
		if g.driver.pending && g.id != id && g.id.Ref == id.Ref {
			m.replan(g)
		}
	}
}

func (m *Machine) dropDriver(g *gangState) {
	if g.driver != nil {
		m.endExpectations(g)
		g.driver, m.drivers = nil, without(m.drivers, g)
	}
}

// addPlaceholders adds to a driver's plan the pods that are expected, and returns their sets.
func (m *Machine) addPlaceholders(g *gangState, members *gangindex.Gang, plan *FindPlan) []placeholder.Set {
	if d := g.driver; d == nil || !d.pending || d.mayStartAlone {
		return nil
	}
	sets := m.expectedSets(members)
	goal, placeholders := placeholder.Join(plan.Tally.Goal, sets)
	plan.Tally.Goal, plan.Pods = goal, slices.Concat(plan.Pods, placeholders)
	// One plan serves them all, so it may take only the room that each of them could.
	plan.Rank.Priority = placeholder.LowestPriority(plan.Rank.Priority, sets)
	return sets
}

// Explain words a plan's lack of room for the gang's user, who never made a driver's placeholders.
func (m *Machine) Explain(plan FindPlan, wait gang.Wait, expectedDevices v1.ResourceList) gang.Wait {
	if wait.Reason != gang.NoRoom {
		return wait
	}
	wayOut := fmt.Sprintf(". After %s, its first pod may start without the rest, in turn with other such gangs", m.args.DriverTimeout)
	if g := m.gangs[plan.Gang]; g != nil && g.asksThroughPlaceholders() {
		wait, wayOut = wait.Without(gang.AdviceNodeSelector), ""
	}
	if !slices.ContainsFunc(plan.Pods, placeholder.Is) {
		return wait.Noting(relaxNote(plan.Tally))
	}
	if room := plan.Tally.Declaration.Room; room != nil {
		return gang.Waitf(gang.NoRoom, "there is no room for its minResources (%s)%s", gang.DescribeResources(room), wayOut)
	}
	expected := slices.DeleteFunc(slices.Clone(plan.Pods), func(pod *v1.Pod) bool { return !placeholder.Is(pod) })
	return gang.Waitf(gang.NoRoom, "there is no room for it together with the %s that will be made once it has started (%s)%s",
		gang.Quantify(len(expected), "pod"), gang.DescribeResources(quota.Add(placeholder.Requests(expected), expectedDevices)), wayOut)
}

// DriversToRestore returns the gangs whose expected pods an earlier leader may have held room for, the most urgent first.
func (m *Machine) DriversToRestore() (ids []gang.ID) {
	drivers := slices.DeleteFunc(slices.Clone(m.drivers), func(g *gangState) bool { return len(g.driver.awaited) == 0 || len(g.driver.heldFor) > 0 })
	slices.SortStableFunc(drivers, func(a, b *gangState) int { return cmp.Compare(b.rank.Priority, a.rank.Priority) })
	for _, g := range drivers {
		ids = append(ids, g.id)
	}
	return ids
}

// Events by which a new leader finds room again for expected pods, before it schedules anything else.
type (
	// RestoreHolds is answered by FindPlan, with only placeholders, or by nothing if none is held any longer.
	RestoreHolds struct{ Gang gang.ID }

	// HoldsPlanned answers that FindPlan. Its Plan is nil if there is no room.
	HoldsPlanned struct {
		Gang gang.ID
		Plan []*v1.Pod
	}
)

func (e RestoreHolds) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		members := m.cluster.Gang(g.id)
		if g.driver == nil || members == nil || !m.now.Before(g.driver.heldUntil) {
			return
		}
		if goal, pods := placeholder.Join(nil, m.expectedSets(members)); goal != nil {
			m.emit(FindPlan{Requester: contention.Requester{Gang: g.id, Rank: g.rank}, Tally: gang.Tally{Goal: goal, Need: len(pods)}, Pods: pods})
		}
	})
}

func (e HoldsPlanned) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		if members := m.cluster.Gang(g.id); g.driver != nil && members != nil {
			m.holdPlaceholders(g, m.expectedSets(members), e.Plan)
			m.sync(g)
		}
	})
}

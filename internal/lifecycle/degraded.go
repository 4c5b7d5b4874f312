package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/degraded"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/gang"
)

// maxDegradedQuiet bounds how long a degraded gang that keeps changing goes unreported.
const maxDegradedQuiet = 30 * time.Second

// degradedState says why a gang that has members bound is below its minimum, unless it is so by design.
type degradedState struct {
	// losses are those that the gang has not made up for.
	losses map[types.UID]degraded.Loss
	record degraded.Record
	// found is when the record was made. It may change until it is shown, once the gang has been quiet for a while.
	found time.Time
	shown bool
	// inherited is set if an earlier leader has shown the record.
	inherited bool
	// distrustsStored is set once a record on the members can only be this leader's own, or out of date.
	distrustsStored bool
	// driver is the gang under which Machine.followers has this one, or zero.
	driver gang.ID
}

// Degradation is what there is to tell about a gang that is degraded, or has been.
type Degradation struct {
	// Record is zero if the gang is not degraded. Announced is set if an earlier leader has recorded the Event.
	degraded.Record
	Announced bool
	// Bound are the members that are idle, and Recorded those that have a record as a condition.
	Bound, Recorded []*v1.Pod
}

// ReadNodes lets the machine ask, during a step, whether a node is gone or not ready.
func (m *Machine) ReadNodes(isDown func(node string) bool) { m.nodeIsDown = isDown }

// The pod may be long gone, as after a restart, and so may its gang.
func (e MemberCrashed) apply(m *Machine) {
	if g := m.gangs[e.Gang]; g != nil {
		m.noteLost(g, e.Pod)
		m.syncSoon(g)
	} else if l, lost := m.lossOf(e.Pod); lost {
		m.failures.Add(e.Gang, l, m.now)
		m.syncFollowers(e.Gang)
	}
}

func (m *Machine) lossOf(pod *v1.Pod) (degraded.Loss, bool) {
	return degraded.LossOf(pod, m.nodeIsDown != nil && m.nodeIsDown(pod.Spec.NodeName), m.now)
}

// noteLost ignores a pod that may have succeeded.
func (m *Machine) noteLost(g *gangState, pod *v1.Pod) {
	d := &g.degraded
	if _, known := d.losses[pod.UID]; known {
		return
	}
	if l, lost := m.lossOf(pod); lost {
		if d.losses == nil {
			d.losses = map[types.UID]degraded.Loss{}
		}
		d.losses[pod.UID] = l
		m.failures.Started(g.id, g.start.last.At)
		m.failures.Add(g.id, l, m.now)
	}
}

// syncDegraded works out whether the gang is degraded.
func (m *Machine) syncDegraded(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	d := &g.degraded
	wasShown := d.shown
	m.follow(g, tally.Declaration.Driver)
	m.syncFollowers(g.id)
	if tally.Placed > 0 && members.MayBeDegraded() {
		m.diagnose(g, members)
	} else {
		d.record = degraded.Record{}
	}
	if tally.Placed == 0 || tally.HasMinimum {
		// The members come from another handler of the watch, which may be behind.
		maps.DeleteFunc(d.losses, func(pod types.UID, _ degraded.Loss) bool { return !members.IsPlaced(pod) })
		d.distrustsStored = true
	}
	if d.record.IsZero() {
		d.found, d.shown, d.inherited = time.Time{}, false, false
	}
	if wasShown || d.shown || len(members.Recorded()) > 0 {
		m.emit(DegradationChanged{g.id})
	}
	m.showDegraded(g)
}

// follow has a gang synced whenever its driver is, since none of its own members changes when that is lost.
func (m *Machine) follow(g *gangState, driver gang.ID) {
	if old := g.degraded.driver; m.followers[old] == g {
		delete(m.followers, old)
	}
	if g.degraded.driver = driver; driver != (gang.ID{}) {
		m.followers[driver] = g
	}
}

func (m *Machine) syncFollowers(driver gang.ID) {
	if g := m.followers[driver]; g != nil {
		m.syncSoon(g)
	}
}

func (m *Machine) diagnose(g *gangState, members *gangindex.Gang) {
	d := &g.degraded
	for _, pod := range members.Terminating() {
		m.noteLost(g, pod)
	}
	evidence := degraded.Evidence{PartialGang: members.ForRepair(g.run.history), Losses: slices.Collect(maps.Values(d.losses))}
	evidence.Driver = members.Driver().AsDriver(m.lossOf)
	if first, known := m.failures.FirstLoss(d.driver); known && len(evidence.Driver.Losses) == 0 {
		evidence.Driver.Losses = []degraded.Loss{first}
	}
	if d.shown {
		evidence.Earlier = d.record
	} else if !d.distrustsStored {
		evidence.Earlier = members.StoredRecord()
	}
	if d.record = degraded.Diagnose(evidence); d.record.IsZero() {
		return
	}
	d.found, d.distrustsStored = cmp.Or(d.found, m.now), true
	d.record.Since = cmp.Or(d.record.Since, d.found).Truncate(time.Second)
	if !d.shown && d.record.Equal(evidence.Earlier) {
		d.shown, d.inherited = true, true
	}
}

// showDegraded waits for the gang to be quiet: one whose pods are all being deleted is short only for a moment.
func (m *Machine) showDegraded(g *gangState) {
	d := &g.degraded
	if d.shown || d.record.IsZero() {
		return
	}
	quiet := g.changed.Add(quietPeriod + quietPerMember*time.Duration(m.cluster.Gang(g.id).Size()))
	if !m.waitUntil(g, earliest(quiet, d.found.Add(maxDegradedQuiet))) {
		d.shown = true
		m.emit(DegradationChanged{g.id})
	}
}

// shortSince returns when the gang lost the member that it lacks, or zero.
func (d *degradedState) shortSince() time.Time {
	if d.record.Cause == degraded.StartStopped {
		return time.Time{}
	}
	return d.record.Since
}

// Degradation returns zero for a gang that is gone.
func (m *Machine) Degradation(id gang.ID) Degradation {
	g, members := m.gangs[id], m.cluster.Gang(id)
	if g == nil || members == nil {
		return Degradation{}
	}
	d := Degradation{Recorded: members.Recorded()}
	if g.degraded.shown {
		d.Record, d.Announced, d.Bound = g.degraded.record, g.degraded.inherited, members.PlacedPods()
	}
	return d
}

// Degradations returns those of the gangs that are degraded, in no order.
func (m *Machine) Degradations() (all []Degradation) {
	for id, g := range m.gangs {
		if !g.degraded.shown {
			continue
		}
		if d := m.Degradation(id); !d.IsZero() {
			all = append(all, d)
		}
	}
	return all
}

// Package lifecycle is the life of every gang, as one state machine.
//
// The machine takes an Event and returns Effects, which its caller carries out.
// Where the machine needs an answer, such as a plan, the answer is a later Event.
// It has no client, goroutine, clock or lock, so the scheduler, kubectl muster,
// the replay and the tests all run this one copy, and the same events always
// give the same effects.
//
// An event changes a gang's state, and one that answers the machine leads to the
// next question. Then sync works out from the state what else is to be done, and
// the gang's phase and holds are derived from it.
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
	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Cluster is what the machine reads during a step. The caller changes it only between steps.
type Cluster interface {
	// Gang returns the members of a gang, or nil if it has none. Each change needs a GangChanged.
	Gang(gang.ID) *gangindex.Gang
	// MayEvict says why disruption budgets would not let all the pods go.
	MayEvict([]*v1.Pod) error
}

// Machine is the state of all gangs. None of it needs to survive a restart. It is not safe for concurrent use.
type Machine struct {
	args    *config.MusterArgs
	cluster Cluster
	order   order.Order
	// seesAllEvents is set if no gang needs to be planned again just in case.
	seesAllEvents bool
	// nodeIsDown may be nil.
	nodeIsDown func(node string) bool

	gangs map[gang.ID]*gangState
	// followers has each gang that names a driver, by that driver.
	followers map[gang.ID]*gangState
	// starting are the gangs that have an attempt, drivers those that have a driver, and moving those with room for a move, all oldest first.
	starting, drivers, moving []*gangState
	// awaitingBudgets may be able to preempt once a disruption budget allows more.
	awaitingBudgets []*gangState
	// provisioning need new nodes, and have this many placeholders between them.
	provisioning []*gangState
	placeholders int
	// nodesStartUntil is when the newest node should have lost its start-up taints.
	nodesStartUntil time.Time
	reservations    contention.Reservations
	victims         recentVictims
	failures        degraded.Failures
	throttle        throttle
	gangsSeen       int
	closed          bool

	// The rest lasts for one step.
	now     time.Time
	event   Event
	touched []*gangState
	effects []Effect
}

// gangState is what the machine knows of a gang, beyond its members.
type gangState struct {
	id gang.ID
	// pod is set for a pod that has no gang. It is a gang of one that only preempts and reserves.
	pod *v1.Pod
	// isPlain is set if messages are to call it a pod.
	isPlain bool
	// serial orders the gangs by when they were first seen.
	serial        int
	seen, changed time.Time
	rank          gang.Rank
	// syncFor is the event that has asked for the next Tick, or nil. The log names it as the cause.
	syncFor Event

	// Each of these has a file of its own.
	planning planningState
	start    startState
	room     roomState
	surplus  surplusState
	run      runState
	degraded degradedState
	repair   repairState
	move     moveState
	driver   *driverState
	expected expectedState

	// These are what the caller has been told.
	phase  Phase
	held   heldRoom
	asked  provision.Ask
	kept   []string
	wakeAt time.Time

	// These last for one step: the earliest deadline to come, and a pod whose room others may now use.
	isTouched bool
	deadline  time.Time
	freed     *v1.Pod
}

// New returns a Machine that knows no gang yet.
func New(args *config.MusterArgs, cluster Cluster) *Machine {
	r := args.Reservation
	return &Machine{
		args: args, cluster: cluster, gangs: map[gang.ID]*gangState{}, followers: map[gang.ID]*gangState{},
		reservations: contention.Reservations{After: r.After, Patience: r.Patience, MaxPatience: maxPatience, Limit: r.Limit},
	}
}

// SeesAllEvents promises that every gang is Woken whenever it may fit, as only a simulated cluster can.
func (m *Machine) SeesAllEvents() { m.seesAllEvents = true }

// Step applies an event. The caller must carry out the effects in their order,
// except that it may put off those that call the scheduler or the API server.
func (m *Machine) Step(now time.Time, event Event) []Effect {
	m.now, m.event, m.effects = now, event, nil
	m.victims.expire(now)
	event.apply(m)
	for _, g := range m.touched {
		m.publishHolds(g)
		m.publishProvisioning(g)
		m.publishDeadline(g)
		g.isTouched = false
	}
	m.touched = m.touched[:0]
	return m.effects
}

func (m *Machine) emit(effect Effect) { m.effects = append(m.effects, effect) }

// touch has a gang's holds and timer brought up to date at the end of the step.
func (m *Machine) touch(g *gangState) {
	if !g.isTouched {
		g.isTouched, m.touched = true, append(m.touched, g)
	}
}

// with applies a change to a gang, if the machine knows it.
func (m *Machine) with(id gang.ID, change func(*gangState)) {
	if g := m.gangs[id]; g != nil {
		m.touch(g)
		change(g)
	}
}

func (m *Machine) findOrAdd(id gang.ID) *gangState {
	g := m.gangs[id]
	if g == nil {
		m.gangsSeen++
		g = &gangState{id: id, serial: m.gangsSeen, seen: m.now}
		m.gangs[id] = g
	}
	m.touch(g)
	return g
}

// oldestFirst keeps the order of a map out of the effects.
func (m *Machine) oldestFirst() []*gangState {
	return slices.SortedFunc(maps.Values(m.gangs), func(a, b *gangState) int { return cmp.Compare(a.serial, b.serial) })
}

// sync works out what a gang is to do now. It may be called at any time, and it asks again for every deadline to come.
func (m *Machine) sync(g *gangState) {
	m.touch(g)
	m.syncRoom(g)
	if g.pod != nil {
		m.syncPlainPod(g)
		return
	}
	members := m.cluster.Gang(g.id)
	if g.start.attempt != nil && m.syncAttempt(g, members) {
		m.showDegraded(g)
		// Only a gang that was running is counted during an attempt.
		if g.start.attempt.Tally.HasMinimum && members != nil {
			m.setPhase(g, PhaseOf(members, Starting))
		} else {
			m.setPhase(g, Starting)
		}
		return
	}
	if members == nil || !members.Ours() {
		m.forgetGang(g, members)
		return
	}
	m.emit(StatusChanged{g.id})

	m.syncRelax(g, members.Tally().RelaxAt)
	tally := g.tally(members)
	m.syncRank(g, members)
	m.syncYield(g)
	m.syncDriver(g, members, tally)
	m.syncExpected(g, tally)
	m.syncLosses(g, members, tally)
	m.syncDegraded(g, members, tally)
	m.syncAvoid(g)
	m.syncMove(g, members, tally)
	m.syncRepair(g, members, tally)
	if cancelling := m.syncSurplus(g, members, tally); tally.Goal != nil && !cancelling {
		m.syncPlanning(g, members, tally)
	} else {
		m.stopPlanning(g)
		if tally.HasMinimum {
			g.start.forgetFailures()
		}
	}
	m.setPhase(g, PhaseOf(members, m.activity(g)))
}

// forgetGang ends all that is done for a gang that is gone, or none of whose members asks for Muster.
func (m *Machine) forgetGang(g *gangState, members *gangindex.Gang) {
	m.stopPlanning(g)
	m.dropDriver(g)
	m.syncLosses(g, nil, gang.Tally{})
	m.syncDegraded(g, nil, gang.Tally{})
	m.syncMove(g, nil, gang.Tally{})
	m.setPhase(g, "")
	if members == nil && len(g.expected.planned)+len(g.move.room) == 0 {
		delete(m.gangs, g.id)
	}
	m.emit(StatusChanged{g.id})
}

// countCost is many times what it takes to count one member.
const countCost = 20 * time.Microsecond

// syncSoon lets the changes to a large gang add up, since a sync counts all of its members.
func (m *Machine) syncSoon(g *gangState) {
	g.syncFor = m.event
	m.setDeadline(g, m.now.Add(countCost*time.Duration(m.cluster.Gang(g.id).Size())))
}

// waitUntil reports whether a time is still to come. If so, the gang is synced again then.
func (m *Machine) waitUntil(g *gangState, t time.Time) bool {
	if !t.After(m.now) {
		return false
	}
	m.setDeadline(g, t)
	return true
}

func (m *Machine) setDeadline(g *gangState, t time.Time) {
	m.touch(g)
	g.deadline = earliest(g.deadline, t)
}

// publishDeadline asks for a Tick, unless an earlier one is on its way.
func (m *Machine) publishDeadline(g *gangState) {
	if next := earliest(g.wakeAt, g.deadline); !next.Equal(g.wakeAt) {
		g.wakeAt = next
		m.emit(WakeAt{g.id, next})
	}
	g.deadline = time.Time{}
}

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func without(gangs []*gangState, g *gangState) []*gangState {
	return slices.DeleteFunc(gangs, func(other *gangState) bool { return other == g })
}

// Admits reports whether a member may be in the scheduling queue, and at which rank. It costs the same for a gang of any size.
func (m *Machine) Admits(id gang.ID, pod types.UID) (gang.Rank, bool) {
	if g := m.gangs[id]; g != nil && (g.planning.activePod == pod || g.surplus.admits(pod)) {
		rank := g.rank
		// Surplus members go in the order of their own ranks, so that each finds the one before it placed.
		rank.Seen = rank.Seen.Add(time.Duration(g.surplus.ranks[pod]))
		return rank, true
	}
	return gang.Rank{}, false
}

// IsSurplus reports whether a member is scheduled by itself, because its gang has its minimum.
func (m *Machine) IsSurplus(id gang.ID, pod types.UID) bool {
	g := m.gangs[id]
	return g != nil && g.surplus.admits(pod)
}

// AnchorsOf returns the topologies that a surplus member must keep to.
func (m *Machine) AnchorsOf(id gang.ID, pod types.UID) []gang.Anchor {
	if !m.IsSurplus(id, pod) {
		return nil
	}
	return m.gangs[id].surplus.anchorsOf(pod)
}

// Gangs returns the number of gangs that the machine has state for.
func (m *Machine) Gangs() int { return len(m.gangs) }

package lifecycle

import (
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// While a gang lacks its minimum, only one member is in the scheduling queue at
// a time: first the planning pod, in whose cycle the whole gang is planned, then
// each planned member in order. The others cost the scheduling loop nothing.

const (
	// maxUnschedulable is when a gang is planned again although no event has called for it. The queue does the same for its pods.
	maxUnschedulable = 5 * time.Minute
	// gatePoll is how often the gates are checked while they keep out every member. Only a pod in the queue would hear of their end.
	gatePoll = time.Second
)

type planningState struct {
	// activePod is the member that may be in the queue. It is activated until its cycle ends.
	activePod types.UID
	activated bool
	gates     gateState
	// current is set from a FindPlan until the last answer that follows from it.
	current *currentPlan
	// lastFailed is the latest plan that found no room, and retry is set if something has happened since it began.
	lastFailed *failedPlan
	retry      bool
	// relaxed is set once the gang has waited long enough for its required topology.
	relaxed bool
}

// gateState is what other PreEnqueue plugins say of the members.
type gateState struct {
	// wait, unless zero, says why they keep out all. It is checked again at nextCheck.
	wait      gang.Wait
	nextCheck time.Time
	// stale is set when the members have changed since the last check, and asked while one is under way.
	stale, asked bool
}

type currentPlan struct {
	FindPlan
	// tally is the gang's own, without the placeholders for the expected sets.
	tally     gang.Tally
	expected  []placeholder.Set
	revisions []gang.ObjectRevision
	// membersChanged is set if the members have changed since planning began.
	membersChanged bool
	// failure is kept while room is being searched for, which began at failedAt.
	failure  *PlanFailed
	failedAt time.Time
}

type failedPlan struct {
	PlanFailed
	// priority is the one under which the throttle counts it.
	priority int32
	// notBefore is the earliest time for the next plan.
	notBefore time.Time
}

func (e PlanFailed) isUnfinished() bool { return e.Resume != placement.Cursor{} }

func (p *planningState) setActivePod(pod types.UID) {
	if p.activePod != pod {
		p.activePod, p.activated = pod, false
	}
}

func (m *Machine) activate(g *gangState, pod *v1.Pod) {
	if !g.planning.activated {
		g.planning.activated = true
		m.emit(Activate{[]*v1.Pod{pod}})
	}
}

// syncPlanning keeps a planning pod ready for a gang that has a goal.
func (m *Machine) syncPlanning(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	p := &g.planning
	if m.closed || g.repair.evicting != nil || m.waitUntil(g, g.start.backoffUntil) {
		p.setActivePod("")
		return
	}
	if p.current != nil {
		return
	}
	if !slices.Contains(tally.Goal.AllMembers(), p.activePod) {
		p.setActivePod("")
	}
	if p.activePod == "" || p.gates.stale || !p.gates.wait.IsZero() && !m.waitUntil(g, p.gates.nextCheck) {
		m.checkGates(g, members)
	}
	if p.lastFailed != nil && !m.seesAllEvents && !m.waitUntil(g, p.lastFailed.notBefore.Add(maxUnschedulable)) {
		p.retry = true
	}
	m.activateIfDue(g)
}

func (m *Machine) checkGates(g *gangState, members *gangindex.Gang) {
	p := &g.planning
	if p.gates.asked {
		return
	}
	p.gates.asked, p.gates.stale = true, false
	// The active pod goes first, so that it stays the active one if it can.
	pods := members.GoalPods()
	if i := slices.IndexFunc(pods, func(pod *v1.Pod) bool { return pod.UID == p.activePod }); i > 0 {
		pods[0], pods[i] = pods[i], pods[0]
	}
	m.emit(CheckGates{g.id, pods})
}

func (e GatesChecked) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		p := &g.planning
		p.gates = gateState{wait: e.Wait, nextCheck: m.now.Add(gatePoll), stale: p.gates.stale}
		if p.current == nil && g.start.attempt == nil {
			p.setActivePod(e.Pod)
		}
		m.sync(g)
	})
}

// activateIfDue sends the planning pod to the queue, if a plan could find anything new.
func (m *Machine) activateIfDue(g *gangState) {
	p := &g.planning
	pod := m.cluster.Gang(g.id).PendingPod(p.activePod)
	if pod == nil || p.current != nil || g.start.attempt != nil {
		return
	}
	if f := p.lastFailed; f == nil || (p.retry || f.isUnfinished()) && !m.waitUntil(g, f.notBefore) {
		m.activate(g, pod)
	}
}

// replan has a gang planned again. It costs the same for a gang of any size.
func (m *Machine) replan(g *gangState) {
	if g.pod != nil {
		m.emit(Activate{[]*v1.Pod{g.pod}})
		return
	}
	g.planning.retry = true
	m.activateIfDue(g)
}

func (e Woken) apply(m *Machine) { m.with(e.Gang, m.replan) }

// stopPlanning is for a gang that needs no room.
func (m *Machine) stopPlanning(g *gangState) {
	g.planning.setActivePod("")
	g.planning.gates.wait = gang.Wait{}
	m.forgetFailedPlan(g)
	g.start.retained = retainedRoom{}
	m.giveUpRoom(g)
}

func (e CycleBegan) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		if p := &g.planning; !g.surplus.admits(e.Pod) {
			p.activated = p.activated || p.activePod == e.Pod // It is out of the queue already.
			m.sync(g)
		}
		m.answerCycle(g, e.Pod)
	})
}

func (m *Machine) answerCycle(g *gangState, uid types.UID) {
	members := m.cluster.Gang(g.id)
	requester := contention.Requester{Gang: g.id, Rank: g.rank, AsksForNodes: g.turn() != nil}
	switch {
	case members == nil:
	case g.planning.activePod == uid && g.start.attempt != nil:
		member := g.start.attempt.Next()
		member.Advance(attempt.Pinned)
		g.planning.setActivePod("")
		m.emit(Pin{requester, member})
	case g.planning.activePod == uid:
		m.beginPlan(g, members, requester)
	case g.surplus.admits(uid):
		if pod := members.PendingPod(uid); pod != nil {
			requester.Ends, requester.Queued = members.DeclaredEnd([]*v1.Pod{pod}, m.now)
		}
		m.emit(PlaceAlone{requester, g.surplus.anchorsOf(uid), g.surplus.byRank})
	}
}

func (m *Machine) beginPlan(g *gangState, members *gangindex.Gang, requester contention.Requester) {
	p := &g.planning
	tally, pods := g.tally(members), members.GoalPods()
	requester.Ends, requester.Queued = members.DeclaredEnd(pods, m.now)
	plan := FindPlan{Requester: requester, Tally: tally, Pods: pods, Avoid: g.nodesToAvoid(pods)}
	if p.lastFailed != nil {
		plan.Resume = p.lastFailed.Resume
	}
	sets := m.addPlaceholders(g, members, &plan)
	// A plan that resumes skips some domains, which what has happened since may have helped.
	p.retry = p.retry && plan.Resume != placement.Cursor{}
	p.current = &currentPlan{FindPlan: plan, tally: tally, expected: sets, revisions: members.Revisions(pods)}
	g.start.retained = retainedRoom{} // Nobody else is scheduled until this plan has its own holds.
	m.emit(plan)
}

// ErrPlanAbandoned is the error of a plan or a search that the caller has stopped because NeedsPlan was false.
var ErrPlanAbandoned = errors.New("the gang needs no plan any more")

// NeedsPlan is false once a gang that is being planned has gone, or lacks members.
func (m *Machine) NeedsPlan(id gang.ID) bool {
	g := m.gangs[id]
	return g != nil && g.planning.current != nil && g.planning.activePod != ""
}

func (e PlanFound) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		plan := g.planning.current
		if plan == nil {
			return // The gang has gone, and come back, since it was planned.
		}
		g.planning.current = nil
		m.forgetFailedPlan(g)
		if g.room.provisioning != nil && g.turn() == nil {
			m.endProvisioning(g)
		}
		m.beginAttempt(g, plan, e)
		m.sync(g)
		if g.start.attempt != nil {
			m.answerCycle(g, e.PlanningPod)
		}
	})
}

func (e PlanFailed) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		plan := g.planning.current
		if plan == nil {
			return
		}
		if e.Err != nil {
			g.planning.current = nil
			if m.forgetFailedPlan(g); !errors.Is(e.Err, ErrPlanAbandoned) {
				g.start.lastFailure = gang.Waitf(gang.StartFailed, "planning failed: %v", e.Err)
				m.backOff(g, 0)
			}
			m.sync(g)
			return
		}
		plan.failure, plan.failedAt = &e, m.now
		switch {
		case e.isUnfinished():
			m.endSearch(g, nil) // It may yet fit.
		case e.Wait.Reason == gang.NoRoom && !plan.Tally.HasMinimum:
			m.seekRoom(g, roomRequest{Requester: plan.Requester, tally: plan.Tally, pods: plan.Pods})
		case e.Wait.Reason == gang.NoRoom && m.args.Autoscaling.Mode == config.Enabled:
			// A further group of a gang that runs may ask for nodes, though it neither preempts nor reserves.
			g.room.request, g.room.member = &roomRequest{Requester: plan.Requester, tally: plan.Tally, pods: plan.Pods}, plan.Pods[0]
			m.seekNodes(g)
		default:
			m.giveUpRoom(g)
			m.endSearch(g, nil)
		}
	})
}

// recordFailedPlan ends the current plan, once it is decided what is done about its failure.
func (m *Machine) recordFailedPlan(g *gangState, outcome SearchEnded) {
	plan := g.planning.current
	m.forgetFailedPlan(g)
	f := &failedPlan{PlanFailed: *plan.failure, priority: g.rank.Priority}
	f.Cost += m.now.Sub(plan.failedAt)
	if outcome.Node != "" {
		f.Wait = gang.Wait{Reason: gang.Preempting, Cause: outcome.Note}
	} else {
		f.Wait = m.Explain(plan.FindPlan, f.Wait, f.ExpectedDevices).Noting(outcome.Note)
		if f.Wait.Reason == gang.NoRoom && outcome.Reason != "" {
			f.Wait.Reason = outcome.Reason
		}
	}
	f.notBefore = m.now.Add(m.throttle.join(m.now, f.priority, f.Cost, g.room.preemption != nil || len(g.arrived()) > 0))
	if f.isUnfinished() {
		f.notBefore = f.notBefore.Add(f.Cost) // The gang may be first in the queue, and others need the loop too.
	}
	g.planning.current, g.planning.lastFailed, g.start.lastFailure = nil, f, gang.Wait{}
	m.emit(Subscribe{g.id, f.Plugins, f.Shapes})
}

func (m *Machine) forgetFailedPlan(g *gangState) {
	if f := g.planning.lastFailed; f != nil {
		g.planning.lastFailed = nil
		m.throttle.leave(f.priority, f.Cost)
		m.emit(Unsubscribe{g.id})
	}
}

func (e MemberGated) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		if g.surplus.admits(e.Pod.UID) {
			m.emit(Activate{[]*v1.Pod{e.Pod}})
		}
		if g.planning.activePod == e.Pod.UID {
			g.planning.activated = false
		}
		m.sync(g)
	})
}

package lifecycle

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Event is something that has happened. One about a gang that the machine has forgotten does nothing.
type Event interface{ apply(*Machine) }

// Events from the cluster and the clock.
type (
	// GangChanged says that a gang counts differently, or that a member asks for something else.
	GangChanged struct{ Gang gang.ID }

	// MemberLeaving says that a member's room is about to be free.
	MemberLeaving struct {
		Gang gang.ID
		// Pod has its node's name set.
		Pod *v1.Pod
		// Stale is set if the watch has missed the pod's last updates.
		Stale bool
	}

	// MemberCrashed says that a member's phase is Failed. It may come before or after its MemberLeaving.
	MemberCrashed struct {
		Gang gang.ID
		Pod  *v1.Pod
	}

	// Woken says that something has happened that may let a waiting gang fit.
	Woken struct{ Gang gang.ID }

	// HeldNodeChanged says that something has happened on a node where room is being freed for a gang.
	HeldNodeChanged struct{ Gang gang.ID }

	// Tick answers WakeAt. One that comes early, or twice, does no harm.
	Tick struct{ Gang gang.ID }

	// SharesChanged says that the order of the namespaces has changed, under fair sharing.
	SharesChanged struct{}

	// WeightsChanged says that a namespace has got another weight. SharesChanged may follow.
	WeightsChanged struct{}

	// BudgetsChanged says that a PodDisruptionBudget may allow more than it did.
	BudgetsChanged struct{}

	// NodeStarting says that a new node has a start-up taint.
	NodeStarting struct{}

	// PoolsChanged says that the autoscaler may now add nodes that it would not before.
	PoolsChanged struct{}

	// Resync syncs every gang at once.
	Resync struct{}

	// Closing says that the scheduler is stopping. No more gangs begin to bind.
	Closing struct{}
)

// Events from a member's scheduling cycle.
type (
	// GatesChecked answers CheckGates.
	GatesChecked struct {
		Gang gang.ID
		// Pod is the first that no plugin keeps out of the queue. If there is none, it is the first of all, and Wait says why.
		Pod  types.UID
		Wait gang.Wait
	}

	// CycleBegan is answered by FindPlan, Pin or PlaceAlone, or by nothing if the member is not admitted.
	CycleBegan struct {
		Gang gang.ID
		Pod  types.UID
	}

	// MemberGated says that a member's cycle has failed, and that it is outside the queue again.
	MemberGated struct {
		Gang gang.ID
		Pod  *v1.Pod
	}

	// PlanFound answers FindPlan. If the planning pod is the first to reserve its node, it is answered by Pin.
	PlanFound struct {
		Gang        gang.ID
		PlanningPod types.UID
		// Plan has the members with their nodes' names set, in the order in which they must reserve.
		Plan []*v1.Pod
		// Backfill is set if the plan may use a node only because the gang ends in time for a reservation.
		Backfill bool
		// Span, unless empty, says what the gang will lie in, as in "2 racks in 1 block".
		Span string
	}

	// PlanFailed answers FindPlan. It may be answered by a Search.
	PlanFailed struct {
		Gang gang.ID
		// Err is set if there is no verdict at all.
		Err  error
		Wait gang.Wait
		// ExpectedDevices counts, by class, the devices that the expected pods would claim.
		ExpectedDevices v1.ResourceList
		// Resume, unless zero, is where the next plan is to go on: this one has not looked everywhere.
		Resume placement.Cursor
		// Plugins have refused the gang, and Shapes has one member of each shape.
		Plugins sets.Set[string]
		Shapes  []*v1.Pod
		// Cost is how long planning took.
		Cost time.Duration
	}
)

// Events about making room.
type (
	// VictimsFound answers FindVictims.
	VictimsFound struct {
		Gang gang.ID
		preemption.Result
		Err error
	}

	// ReservationFound answers FindReservation.
	ReservationFound struct {
		Gang gang.ID
		preemption.Reservation
		Err error
	}

	// MoveFound answers FindMove. Its Plan is nil if the gang would fit nowhere whole.
	MoveFound struct {
		Gang gang.ID
		Plan []*v1.Pod
		Err  error
	}

	// NodesSurveyed answers SurveyNodes. Done is set if it has a Survey.
	NodesSurveyed struct {
		Gang gang.ID
		provision.Survey
		Done bool
		Err  error
	}

	// StartupPlanned answers PlanPastStartup. Its Plan is nil if the nodes that are starting are not enough.
	StartupPlanned struct {
		Gang gang.ID
		Plan []*v1.Pod
		Err  error
	}

	// PlaceholdersRefused says that the API server will not create those of an AskForNodes.
	PlaceholdersRefused struct {
		Gang gang.ID
		Err  error
	}

	// PreemptionEnded answers Preempt.
	PreemptionEnded struct {
		Preempt
		// Evicted is set if all victims were. Otherwise Refused are those that the API server would not delete.
		Evicted bool
		Refused []types.UID
	}

	// RepairEnded answers Repair.
	RepairEnded struct {
		Gang gang.ID
		Err  error
	}
)

// Events from an attempt.
type (
	// MemberReserved says that a member is in the scheduler's cache.
	MemberReserved struct {
		Member *attempt.Member
		// Leads is set if the members after it cannot reserve until it has prepared a claim that they share.
		Leads bool
	}

	// MemberPrepared says that a member has passed PreBind.
	MemberPrepared struct {
		Member *attempt.Member
		Leads  bool
	}

	// StageReached says that all members are ready for the attempt's next stage.
	StageReached struct {
		Attempt *attempt.Attempt
		Stage   attempt.Stage
	}

	// PlanInvalidated says that a node or an object is no longer as it was planned.
	PlanInvalidated struct {
		Attempt *attempt.Attempt
		Cause   error
	}

	// BindingFailed says that a member's binding is being retried.
	BindingFailed struct {
		Member *attempt.Member
		Err    error
	}

	// BindingAbandoned says that a member will give back a node that would still do. MemberFailed follows.
	BindingAbandoned struct{ Member *attempt.Member }

	// MemberBound says that a member is bound. The Cluster must count it as placed already.
	MemberBound struct{ Member *attempt.Member }

	// MemberFailed says that a member has given its node back.
	MemberFailed struct {
		Member *attempt.Member
		Why    string
		// BeganPreBind is set if it had passed Permit.
		BeganPreBind bool
	}
)

// Events from pods that are scheduled by themselves.
type (
	// SurplusPermitted says that a surplus member has reserved a node. SurplusFinished must follow.
	SurplusPermitted struct {
		Gang gang.ID
		Pod  types.UID
		Node string
	}

	// SurplusFinished says that a surplus member is bound, or back in the queue.
	SurplusFinished struct {
		Gang gang.ID
		Pod  types.UID
	}

	// PodUnschedulable says that a pod without a gang fits nowhere. It is answered by a Search, or by SearchEnded.
	PodUnschedulable struct {
		contention.Requester
		// Tally and Pods ask for room as a gang's would.
		Tally gang.Tally
		Pods  []*v1.Pod
		// Plain is set if messages are to call it a pod.
		Plain bool
	}

	// PodAssumed says that a pod without a gang is on its way to a node.
	PodAssumed struct {
		Gang gang.ID
		Node string
	}

	// PodFailed says that a pod without a gang has failed its cycle, or its binding.
	PodFailed struct{ Gang gang.ID }

	// PodWithdrawn says that a pod without a gang needs no room any more.
	PodWithdrawn struct{ Gang gang.ID }
)

func (e GangChanged) apply(m *Machine) {
	g := m.findOrAdd(e.Gang)
	g.changed = m.now
	g.planning.retry, g.planning.gates.stale, g.room.needsRecheck = true, true, true
	if a := g.start.attempt; a != nil {
		a.membersChanged = true
	}
	if plan := g.planning.current; plan != nil {
		plan.membersChanged = true
	}
	m.syncSoon(g)
}

func (e Tick) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		g.wakeAt = time.Time{}
		m.sync(g)
		g.syncFor = nil
	})
}

func (Resync) apply(m *Machine) {
	for _, g := range m.oldestFirst() {
		m.sync(g)
	}
}

func (Closing) apply(m *Machine) { m.closed = true }

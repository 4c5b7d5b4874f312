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

// Effect is something that the machine's caller is to do.
type Effect interface{ isEffect() }

// Reply is an effect for the scheduling cycle that has sent the event. A step has at most one.
type Reply interface {
	Effect
	isReply()
}

// Search is a reply that asks for room.
type Search interface {
	Reply
	// Purpose is what the room would be held for.
	Purpose() contention.Purpose
	// Run only reads the cluster, and returns the event that answers the search.
	Run(preemption.Cluster) Event
	// Fail returns the answer that nothing was found, because of the error if there is one.
	Fail(error) Event
}

// Replies.
type (
	// FindPlan asks for a node for each of enough Pods to meet the Tally's goal. PlanFound or PlanFailed must follow.
	FindPlan struct {
		contention.Requester
		Tally gang.Tally
		Pods  []*v1.Pod
		// Avoid has the nodes that a member should use only if there is no plan without them.
		Avoid  map[types.UID][]string
		Resume placement.Cursor
	}

	// Pin sends a member to its planned node. MemberBound or MemberFailed must follow.
	Pin struct {
		contention.Requester
		Member *attempt.Member
	}

	// PlaceAlone lets a surplus member be scheduled like a pod without a gang, within its gang's topology.
	PlaceAlone struct {
		contention.Requester
		Anchors []gang.Anchor
		// ByRank is as in a Tally. It is valid until the pod's cycle ends.
		ByRank []gang.RankedMember
	}

	// FindVictims asks which evictions would make room.
	FindVictims struct {
		Request  preemption.Request
		Progress preemption.Progress
	}

	// FindMove asks where all of a gang would fit once its Bound members have left. Pods has placeholders for those.
	FindMove struct {
		Request     preemption.Request
		Tally       gang.Tally
		Pods, Bound []*v1.Pod
	}

	// SurveyNodes asks how much of a gang fits on the nodes that have come, and in which domain.
	SurveyNodes struct {
		Gang    gang.ID
		Request provision.Request
	}

	// PlanPastStartup asks for the plan that a gang will have once new nodes have lost their start-up taints.
	PlanPastStartup struct {
		Gang  gang.ID
		Tally gang.Tally
		Pods  []*v1.Pod
		Now   time.Time
	}

	// FindReservation asks which room will be free first.
	FindReservation struct{ Request preemption.Request }

	// SearchEnded ends the search for room, and says what is being done for the gang.
	SearchEnded struct {
		// Node is its first member's, and is set only if the gang can start once its victims have left.
		Node string
		// Reason, unless empty, replaces NoRoom in the members' conditions.
		Reason gang.Reason
		// Note, unless empty, is a clause for the user.
		Note string
		// Err is set if a search has failed.
		Err error
	}
)

// Effects on the scheduling queue.
type (
	// Activate moves pods to the active queue.
	Activate struct{ Pods []*v1.Pod }

	// CheckGates asks which of some pods the other PreEnqueue plugins would let in. GatesChecked must follow.
	CheckGates struct {
		Gang gang.ID
		Pods []*v1.Pod
	}

	// Subscribe asks for a Woken when a hint of one of the Plugins says that an event may help one of the Shapes.
	Subscribe struct {
		Gang    gang.ID
		Plugins sets.Set[string]
		Shapes  []*v1.Pod
	}

	// Unsubscribe undoes Subscribe.
	Unsubscribe struct{ Gang gang.ID }

	// WakeAt asks for a Tick. The caller need keep only the earliest for each gang.
	WakeAt struct {
		Gang gang.ID
		Time time.Time
	}
)

// Effects on held room.
type (
	// ChangeHolds ends some of a gang's holds and begins others. Nobody may see the state between, in which room that it keeps is free.
	ChangeHolds struct{ Release, Hold []contention.HoldSet }

	// RoomFreed wakes whoever waits for room, as if the pod had been deleted.
	RoomFreed struct{ Pod *v1.Pod }
)

// Effects on the autoscaler. Each replaces the gang's last one.
type (
	// AskForNodes has the placeholders that are to exist.
	AskForNodes struct {
		Gang gang.ID
		Ask  provision.Ask
	}

	// KeepNodes has those that the autoscaler must not remove, since room is held on them.
	KeepNodes struct {
		Gang  gang.ID
		Nodes []string
	}
)

// Effects on members that are on their way to their nodes.
type (
	// AttemptBegan says that a plan is being carried out.
	AttemptBegan struct {
		Attempt *attempt.Attempt
		// Revisions are the objects that must still be current when binding begins.
		Revisions []gang.ObjectRevision
		// BackfillDeadline, unless zero, is when the members must have left the reservation that they go into.
		BackfillDeadline time.Time
	}

	// StageChanged tells the members that binding may begin, or that the attempt is aborted.
	StageChanged struct{ Attempt *attempt.Attempt }

	// Reject ends the wait of pods at Permit.
	Reject struct {
		Pods  []*v1.Pod
		Cause error
	}

	// StopRetries has the members give up a binding that fails.
	StopRetries struct{ Attempt *attempt.Attempt }

	// AttemptEnded says that every member is bound, or has given its node back.
	AttemptEnded struct{ Attempt *attempt.Attempt }

	// CancelSurplus stops a surplus member that has passed Permit.
	CancelSurplus struct{ Pod types.UID }
)

// Effects on the API.
type (
	// Preempt deletes victims, unless Machine.Wants says otherwise by then. PreemptionEnded must follow.
	Preempt struct {
		Gang    gang.ID
		Victims []preemption.Victim
		serial  int
	}

	// Repair evicts the bound members of a gang. RepairEnded must follow.
	Repair struct {
		Gang gang.ID
		Pods []*v1.Pod
		Why  string
	}

	// StatusChanged says that a gang's Status may have changed.
	StatusChanged struct{ Gang gang.ID }

	// DegradationChanged says that a gang's Degradation may have changed.
	DegradationChanged struct{ Gang gang.ID }

	// Announce records an Event about a gang. Member stands for a gang that has no object of its own.
	Announce struct {
		Gang                  gang.ID
		Member                *v1.Pod
		Type, Reason, Message string
		// Victims is their number, if the Event is about a preemption.
		Victims int
	}

	// PhaseChanged is for the log. From is empty for a new gang, and To for one that is gone.
	PhaseChanged struct {
		Gang     gang.ID
		From, To Phase
		Cause    string
	}
)

// The reasons of an Announce. Those that start with Would come from a Report mode.
const (
	ReasonEvictingVictims = "EvictingVictims"
	ReasonWouldPreempt    = "WouldPreempt"
	ReasonPodsPreempted   = "PodsPreempted"

	ReasonReserved            = "Reserved"
	ReasonWouldReserve        = "WouldReserve"
	ReasonReservationReleased = "ReservationReleased"

	ReasonTryingAnotherDomain = "TryingAnotherDomain"
	ReasonProvisioningGaveUp  = "ProvisioningGaveUp"

	ReasonRepairing     = "Repairing"
	ReasonWouldRepair   = "WouldRepair"
	ReasonRepairBlocked = "RepairBlocked"
)

// ReplyIn returns the reply among a step's effects, or nil.
func ReplyIn(effects []Effect) Reply {
	for _, effect := range effects {
		if reply, ok := effect.(Reply); ok {
			return reply
		}
	}
	return nil
}

func (FindPlan) isReply()        {}
func (Pin) isReply()             {}
func (PlaceAlone) isReply()      {}
func (FindVictims) isReply()     {}
func (FindMove) isReply()        {}
func (FindReservation) isReply() {}
func (SurveyNodes) isReply()     {}
func (PlanPastStartup) isReply() {}
func (SearchEnded) isReply()     {}

func (FindPlan) isEffect()           {}
func (Pin) isEffect()                {}
func (PlaceAlone) isEffect()         {}
func (FindVictims) isEffect()        {}
func (FindMove) isEffect()           {}
func (FindReservation) isEffect()    {}
func (SurveyNodes) isEffect()        {}
func (PlanPastStartup) isEffect()    {}
func (SearchEnded) isEffect()        {}
func (Activate) isEffect()           {}
func (CheckGates) isEffect()         {}
func (Subscribe) isEffect()          {}
func (Unsubscribe) isEffect()        {}
func (WakeAt) isEffect()             {}
func (ChangeHolds) isEffect()        {}
func (RoomFreed) isEffect()          {}
func (AskForNodes) isEffect()        {}
func (KeepNodes) isEffect()          {}
func (AttemptBegan) isEffect()       {}
func (StageChanged) isEffect()       {}
func (Reject) isEffect()             {}
func (StopRetries) isEffect()        {}
func (AttemptEnded) isEffect()       {}
func (CancelSurplus) isEffect()      {}
func (Preempt) isEffect()            {}
func (Repair) isEffect()             {}
func (StatusChanged) isEffect()      {}
func (Announce) isEffect()           {}
func (PhaseChanged) isEffect()       {}
func (DegradationChanged) isEffect() {}

package status

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	"muster.dev/muster/pkg/gang"
)

// The reasons of Events about contention. Those that start with Would come from a Report mode.
const (
	ReasonEvictingVictims = "EvictingVictims"
	ReasonWouldPreempt    = "WouldPreempt"
	ReasonPreempted       = "Preempted"

	ReasonReserved            = "Reserved"
	ReasonWouldReserve        = "WouldReserve"
	ReasonReservationReleased = "ReservationReleased"

	ReasonRepairing     = "Repairing"
	ReasonWouldRepair   = "WouldRepair"
	ReasonRepairBlocked = "RepairBlocked"
)

// Herald tells of what is done for or to a gang. It never blocks.
type Herald struct{ Recorder events.EventRecorder }

// Announce records an Event about the object of a gang, or else about the witness of a member.
func (h Herald) Announce(id gang.ID, member *v1.Pod, kind, reason, message string) {
	h.Recorder.Eventf(new(regarding(id, Witness(member))), nil, kind, reason, action, "%s", note(message))
}

func regarding(id gang.ID, witness gang.Ref) v1.ObjectReference {
	if id.UID == "" {
		return reference(witness)
	}
	return reference(id.Ref)
}

func reference(to gang.Ref) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: to.APIVersion, Kind: to.Kind, Namespace: to.Namespace, Name: to.Name, UID: to.UID}
}

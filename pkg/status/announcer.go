package status

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// The reasons of Events about contention. Those that start with Would come from a Report mode.
const (
	ReasonEvictingVictims = lifecycle.ReasonEvictingVictims
	ReasonWouldPreempt    = lifecycle.ReasonWouldPreempt
	ReasonPreempted       = "Preempted"

	ReasonReserved            = lifecycle.ReasonReserved
	ReasonWouldReserve        = lifecycle.ReasonWouldReserve
	ReasonReservationReleased = lifecycle.ReasonReservationReleased

	ReasonRepairing     = lifecycle.ReasonRepairing
	ReasonWouldRepair   = lifecycle.ReasonWouldRepair
	ReasonRepairBlocked = lifecycle.ReasonRepairBlocked
)

// Announcer records Events about what is done for or to a gang. It never blocks.
type Announcer struct{ Recorder events.EventRecorder }

// Announce records an Event about the object of a gang, or, if it has none, about the EventTarget of a member.
func (a Announcer) Announce(id gang.ID, member *v1.Pod, kind, reason, message string) {
	var related runtime.Object
	if reason == lifecycle.ReasonPodsPreempted {
		// Or the recorder would fold a second preemption into the first, and keep naming the first preemptor.
		related = new(reference(sources.PodRef(member)))
	}
	a.Recorder.Eventf(new(regarding(id, EventTarget(member))), related, kind, reason, action, "%s", note(message))
}

func regarding(id gang.ID, target gang.Ref) v1.ObjectReference {
	if id.UID == "" {
		return reference(target)
	}
	return reference(id.Ref)
}

func reference(to gang.Ref) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: to.APIVersion, Kind: to.Kind, Namespace: to.Namespace, Name: to.Name, UID: to.UID}
}

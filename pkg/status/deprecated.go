package status

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"muster.dev/muster/pkg/gang"
)

// Herald records Events about what is done for or to a gang.
//
// Deprecated: Use Announcer.
type Herald = Announcer

// Lull delays Events and statuses until bindings pause.
//
// Deprecated: Use QuietPeriod.
type Lull = QuietPeriod

// Outbox writes the Scheduled Events of pods.
//
// Deprecated: Use ScheduledEvents.
type Outbox = ScheduledEvents

// NewOutbox returns an Outbox.
//
// Deprecated: Use NewScheduledEvents.
func NewOutbox(client kubernetes.Interface, lull *Lull) *Outbox {
	return NewScheduledEvents(client, lull)
}

// Witness returns the object that gets the Events of a gang without an object of its own.
//
// Deprecated: Use EventTarget.
func Witness(member *v1.Pod) gang.Ref { return EventTarget(member) }

// gangCounts falls back on Gangs, whose series have an empty phase.
func (r *Readings) gangCounts() map[GangLabels]int {
	if r.CountGangs != nil {
		return r.CountGangs()
	}
	counts := map[GangLabels]int{}
	for condition, gangs := range r.Gangs() {
		counts[GangLabels{Condition: condition}] = gangs
	}
	return counts
}

package lifecycle

import (
	"reflect"
	"slices"
	"strings"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/gang"
)

// Phase is where a gang is in its life.
type Phase string

const (
	// Incomplete gangs lack pods, or have a declaration that is wrong.
	Incomplete Phase = "Incomplete"
	// Queued gangs are in the scheduling queue for their first plan.
	Queued Phase = "Queued"
	// Waiting gangs do not fit, and hold no room.
	Waiting Phase = "Waiting"
	// Reserved gangs hold room that running pods will leave.
	Reserved Phase = "Reserved"
	// Provisioning gangs wait for new nodes, and hold those that have come.
	Provisioning Phase = "Provisioning"
	// Preempting gangs hold room that their victims are leaving.
	Preempting Phase = "Preempting"
	// Starting gangs have a plan, and their members are on their way to its nodes.
	Starting Phase = "Starting"
	// BackingOff gangs pause after a start, a preemption or a request for nodes that has failed.
	BackingOff Phase = "BackingOff"
	// Running gangs have their minimum.
	Running Phase = "Running"
	// Degraded gangs have members bound, but not their minimum.
	Degraded Phase = "Degraded"
	// Repairing gangs are having their bound members evicted, to start again whole.
	Repairing Phase = "Repairing"
	// Finished gangs have only members that have succeeded or are terminating.
	Finished Phase = "Finished"
)

// Phases lists every phase.
var Phases = []Phase{Incomplete, Queued, Waiting, Reserved, Provisioning, Preempting, Starting, BackingOff, Running, Degraded, Repairing, Finished}

// PhaseOf returns the phase of a gang from its members and its activity. The activity is what is being done for
// its pending members, such as Reserved. It is hidden if the members say more, as when they are enough to run.
func PhaseOf(members *gangindex.Gang, activity Phase) Phase {
	tally := members.Tally()
	mayBeFinished := tally.Placed == 0 && tally.Goal == nil && tally.Since.IsZero()
	switch {
	case mayBeFinished && !slices.ContainsFunc(members.Members(), isUnfinished):
		return Finished
	case tally.HasMinimum:
		return Running
	case activity == Starting || activity == Repairing:
		return activity
	case tally.Placed > 0 && activity != Preempting:
		return Degraded
	case tally.Goal == nil:
		return Incomplete
	}
	return activity
}

func isUnfinished(m gang.Member) bool {
	return m.State != gang.Succeeded && m.State != gang.Terminating
}

// activity returns what is being done for a gang's pending members.
func (m *Machine) activity(g *gangState) Phase {
	switch {
	case g.start.attempt != nil || g.room.preemption != nil && g.room.preemption.starting:
		return Starting
	case g.repair.evicting != nil:
		return Repairing
	case m.now.Before(g.start.backoffUntil):
		return BackingOff
	case g.room.preemption != nil:
		return Preempting
	case m.now.Before(g.room.backoffUntil):
		return BackingOff
	case g.room.reservation != nil:
		return Reserved
	case g.turn() != nil || g.room.startup.plan != nil:
		return Provisioning
	case g.room.provisioning != nil && g.room.provisioning.pause != nil:
		return BackingOff
	case g.pod != nil || g.planning.lastFailed != nil || !g.planning.gates.wait.IsZero():
		return Waiting
	}
	return Queued
}

// ActivityShownBy returns what is being done for a pending member, by the condition that the scheduler has written to it.
func ActivityShownBy(reason gang.Reason, message string) Phase {
	says := func(note string) bool { return strings.Contains(strings.ToLower(message), note) }
	switch {
	case reason == "":
		return Queued
	case reason == gang.Preparing || reason == gang.BindingFailed:
		return Starting
	case reason == gang.Preempting || says(notePrefixHeld):
		return Preempting
	case reason == gang.StartFailed || says(noteSuffixBackoff):
		return BackingOff
	case says(noteReserved):
		return Reserved
	case says(notePrefixAsking) || says(noteStartup):
		return Provisioning
	case says(notePrefixGaveUp):
		return BackingOff
	}
	return Waiting
}

func (m *Machine) setPhase(g *gangState, phase Phase) {
	if phase == g.phase {
		return
	}
	m.emit(PhaseChanged{Gang: g.id, From: g.phase, To: phase, Cause: m.cause(g)})
	g.phase = phase
}

// cause names the event behind a change of phase, and adds why the gang waits, or why its attempt was aborted.
func (m *Machine) cause(g *gangState) string {
	event := m.event
	switch event.(type) {
	case Tick:
		if g.syncFor != nil {
			event = g.syncFor
		}
	case VictimsFound, MoveFound, NodesSurveyed, StartupPlanned, ReservationFound:
		event = PlanFailed{} // They follow from it, and may have found nothing.
	}
	cause := reflect.TypeOf(event).Name()
	if g.phase == Starting && g.start.aborted != nil {
		return cause + ": " + g.start.aborted.Error()
	}
	if members := m.cluster.Gang(g.id); members != nil {
		if wait, _, _ := m.waitOf(g, members.Tally()); !wait.IsZero() {
			return cause + ": " + wait.Cause
		}
	}
	return cause
}

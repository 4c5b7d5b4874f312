package lifecycle

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// These methods work out the events that answer effects, so that every caller of the machine gives the same answers.

// Run asks a function why each pod is kept out of the queue, until it finds one that is not.
func (c CheckGates) Run(gatedBy func(*v1.Pod) gang.Wait) Event {
	first := GatesChecked{Gang: c.Gang, Pod: c.Pods[0].UID}
	for i, pod := range c.Pods {
		wait := gatedBy(pod)
		if wait.IsZero() {
			return GatesChecked{Gang: c.Gang, Pod: pod.UID}
		}
		if i == 0 {
			first.Wait = wait
		}
	}
	return first
}

// Purpose implements Search.
func (FindVictims) Purpose() contention.Purpose { return contention.Preemption }

// Run implements Search.
func (f FindVictims) Run(cluster preemption.Cluster) Event {
	result, err := preemption.FindVictims(cluster, f.Request, f.Progress)
	return VictimsFound{f.Request.Gang, result, err}
}

// Fail implements Search.
func (f FindVictims) Fail(err error) Event { return VictimsFound{Gang: f.Request.Gang, Err: err} }

// Purpose implements Search.
func (FindMove) Purpose() contention.Purpose { return contention.Replacement }

// Run implements Search.
func (f FindMove) Run(cluster preemption.Cluster) Event {
	plan, err := preemption.FindMove(cluster, f.Request, f.Tally, f.Pods, f.Bound)
	return MoveFound{f.Request.Gang, plan, err}
}

// Fail implements Search.
func (f FindMove) Fail(err error) Event { return MoveFound{Gang: f.Request.Gang, Err: err} }

// Purpose implements Search.
func (FindReservation) Purpose() contention.Purpose { return contention.Reservation }

// Run implements Search.
func (f FindReservation) Run(cluster preemption.Cluster) Event {
	reservation, err := preemption.FindReservation(cluster, f.Request)
	return ReservationFound{f.Request.Gang, reservation, err}
}

// Fail implements Search.
func (f FindReservation) Fail(err error) Event {
	return ReservationFound{Gang: f.Request.Gang, Err: err}
}

// Purpose implements Search.
func (SurveyNodes) Purpose() contention.Purpose { return contention.Provisioning }

// Run implements Search.
func (s SurveyNodes) Run(cluster preemption.Cluster) Event {
	survey, err := s.Request.Run(cluster)
	return NodesSurveyed{s.Gang, survey, true, err}
}

// Fail implements Search.
func (s SurveyNodes) Fail(err error) Event { return NodesSurveyed{Gang: s.Gang, Err: err} }

// Purpose implements Search.
func (PlanPastStartup) Purpose() contention.Purpose { return contention.Provisioning }

// Run implements Search.
func (p PlanPastStartup) Run(cluster preemption.Cluster) Event {
	plan, err := provision.PlanPastStartup(cluster, p.Tally, p.Pods, p.Now)
	return StartupPlanned{p.Gang, plan, err}
}

// Fail implements Search.
func (p PlanPastStartup) Fail(err error) Event { return StartupPlanned{Gang: p.Gang, Err: err} }

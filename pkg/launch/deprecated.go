// Package launch has the released names of an attempt to start a gang.
//
// Deprecated: Use coordinator.Attempt and coordinator.Assignment.
package launch

import (
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
)

type (
	// Launch is a plan that is being carried out.
	Launch = coordinator.Attempt
	// Seat is one member's part in a Launch.
	Seat = coordinator.Assignment
	// Phase is how far a Launch has come as a whole.
	Phase = attempt.Stage
	// Stage is how far one member has come.
	Stage = attempt.State
)

// The phases of a Launch.
const (
	Reserving = attempt.Reserving
	Preparing = attempt.Preparing
	Binding   = attempt.Binding
	Aborted   = attempt.Aborted
)

// The stages of a member, in order.
const (
	Planned  = attempt.Planned
	Pinned   = attempt.Pinned
	Reserved = attempt.Reserved
	Prepared = attempt.Prepared
	Bound    = attempt.Bound
	Returned = attempt.Failed
)

// New returns the Launch of a plan.
func New(tally gang.Tally, pods []*framework.PodInfo) *Launch {
	return coordinator.NewAttempt(tally, pods)
}

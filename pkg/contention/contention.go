// Package contention decides who gets the room of a full cluster: whom a gang evicts (preempt.go),
// what it waits for (reserve.go), who must keep out of held room (terms.go), and when a half-started
// gang is evicted (repair.go). It is pure: time is an argument, and the scheduler's plugins are asked
// through WhatIf.
package contention

import (
	"time"

	"muster.dev/muster/pkg/placement"
)

// VictimProblem is a gang that does not fit, and the pods that are in its way.
type VictimProblem struct {
	// Problem has the room as it is now. The nodes of a shape are those that
	// could take a member if their pods left.
	placement.Problem
	// Occupants are the candidates: the pods that may be evicted or waited for.
	Occupants []*Candidate
	Now       time.Time
	// Horizon, unless zero, is by when a reservation expects a pod to end that declares no end, and does not linger.
	Horizon time.Time
	// Trials bounds the calls of the WhatIf that only check whether a victim can be spared.
	Trials int
	// OverBudget, unless nil, reports that time is short. Few more trials are then spent on victims that the model has chosen.
	OverBudget func() bool
}

// Candidate is a pod on a node that could make room by leaving.
type Candidate struct {
	Node int
	// Takes has the same quantities as placement.Node.Free.
	Takes    []int64
	Priority int32
	Started  time.Time
	// Ends is when the pod has declared that it will end, or zero.
	Ends time.Time
	// Leaving is set for a pod that is terminating already.
	Leaving bool
	// Lingers is set for one that has outlasted an earlier reservation of the gang.
	Lingers bool

	// Gang is nil for a pod that is a gang by itself.
	Gang *Gang
	// Margins are how many pods the gang, and the pod's role in it, can lose and still have their minimum.
	// Budgets are the pod's disruption budgets.
	Margins, Budgets []*Allowance
}

// Gang is shared by the candidates that are its members.
type Gang struct {
	// Size is the number of placed members, whether they are candidates or not.
	Size        int
	Inseparable bool
}

// Allowance is a number of pods that may be evicted. Candidates that count against the same one share the pointer.
type Allowance struct{ Left int }

// WhatIf plans the gang with the scheduler's plugins.
type WhatIf interface {
	// Without returns the nodes of a plan that works once some candidates have left.
	Without(gone []*Candidate) (nodes []int, fits bool)
}

// Package contention decides who gets the room of a full cluster: whom a gang
// evicts (preempt.go), what it waits for (reserve.go), who must keep out of held
// room (terms.go), and when a half-started gang is given up (repair.go). It is
// pure: time is an argument, and the real rules are asked through WhatIf.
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
	// Occupants are the pods that may be counted on to leave.
	Occupants []*Candidate
	Now       time.Time
	// Trials bounds the plans that are made to spare candidates where
	// quantities alone do not tell who is in the way.
	Trials int
}

// Candidate is a pod on a node.
type Candidate struct {
	Node int
	// Takes has the same quantities as placement.Node.Free.
	Takes    []int64
	Priority int32
	Started  time.Time
	// Ends is when the pod has declared that it will, or zero.
	Ends time.Time
	// Leaving is set for a pod that is terminating already.
	Leaving bool

	// Gang is nil for a pod that is a gang by itself.
	Gang *Gang
	// Margins are what the gang, and the pod's role in it, can lose and still
	// have their minimum. Budgets are the pod's disruption budgets.
	Margins, Budgets []*Allowance
}

// Gang is shared by the candidates that are its members.
type Gang struct {
	// Size is the number of placed members, whether they are candidates or not.
	Size        int
	Inseparable bool
}

// Allowance is a number of pods that may go. It is shared by those who draw on it.
type Allowance struct{ Left int }

// WhatIf plans the gang with the real rules.
type WhatIf interface {
	// Without returns the nodes of a plan that works once some candidates have left.
	Without(gone []*Candidate) (nodes []int, fits bool)
}

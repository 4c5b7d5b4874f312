// Package preemption finds room for a gang that does not fit. It decides which
// pods may be evicted or waited for, and lets package contention choose among
// them. It is pure: it reads the cluster through an interface, and changes nothing.
package preemption

import (
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Cluster is the cluster as it was when the gang's plan failed.
type Cluster interface {
	// Nodes returns all, in the order of a DryRun's problem.
	Nodes() []*v1.Node
	// HasLocalVolume reports whether a pod's volumes restrict it to some nodes, or may once they are bound.
	HasLocalVolume(*v1.Pod) bool
	// Pods returns the pods that pass a test, on the named nodes or, if that set is nil, on all.
	Pods(nodes sets.Set[string], include func(*v1.Pod) bool) []*Pod
	// NoneBelow reports that no pod has a lower priority. If that is costly to know, it may return false.
	NoneBelow(priority int32) bool
	// Budgets returns the disruption budgets that a pod's eviction would draw on.
	Budgets(pod *v1.Pod) []*contention.Allowance
	// BudgetName returns that of one of those.
	BudgetName(*contention.Allowance) string
	// DryRun prepares plans around the same holds as the plan that failed.
	DryRun() (DryRun, error)
	// DryRunOf is like DryRun, for other pods of the same gang.
	DryRunOf(tally gang.Tally, pods []*v1.Pod) (DryRun, error)
	// DryRunFor prepares plans around the holds that bar a requester, but for those of one purpose.
	DryRunFor(requester contention.Requester, ignored contention.Purpose) (DryRun, error)
}

// DryRun plans the gang as if some pods had left.
type DryRun interface {
	contention.WhatIf
	// Problem is the gang and the room that is free now.
	Problem() placement.Problem
	// Candidate returns the room that a pod takes.
	Candidate(*Pod) *contention.Candidate
	// ReservedBefore returns as candidates the held pods of the reservations that come before a rank, if their gangs are expected to end.
	// Equals are left out, since each would wait for the other.
	ReservedBefore(gang.Rank) []*contention.Candidate
	// FitsOutside is like Without, and keeps the plan off some nodes.
	FitsOutside(closed []int, gone []*contention.Candidate) bool
	// PlaceMost returns as many members as fit in the free room outside some nodes, with their nodes' names set.
	PlaceMost(closed []int) []*v1.Pod
	// Plan returns the last plan that has been found: the members, with their nodes' names set.
	Plan() []*v1.Pod
	// Releasing reports whether plans count on devices whose pods have gone, but that are not free yet.
	Releasing() bool
	// OverBudget is as in a contention.VictimProblem.
	OverBudget() bool
	// Close ends the dry run, and returns any error that a plan has met.
	Close() error
}

// Pod is a pod that takes room on a node. It may be only assumed there.
type Pod struct {
	*v1.Pod
	gangindex.BoundPod
	// Node is the index of its node in a DryRun's problem.
	Node int
	// Evicted is set for a victim, which the watch may not show as terminating yet.
	Evicted bool
}

// placedGang returns nil for a pod without a gang.
func (p *Pod) placedGang() *gangindex.PlacedGang { return p.Crew }

// Request is a gang that has found no room. A pod without a gang is a gang of one.
type Request struct {
	contention.Requester
	Args *config.MusterArgs
	Now  time.Time
	// Member is the UID of a pending member, and Size is how many members a plan chooses from.
	Member types.UID
	Size   int
	// Plain is set for a pod without a gang.
	Plain bool
	// EvictsLower and EvictsOverdue say whom it may evict: pods of a lower priority, and backfill past its deadline.
	EvictsLower, EvictsOverdue bool
	// NotBefore is the end of preemption.delay, until which it evicts no lower priority.
	NotBefore time.Time
	// LingerFrom is as contention.Reservations has it.
	LingerFrom time.Time

	// unprotected lifts that delay and preemption.minRuntime.
	unprotected bool
}

const (
	// trialWork bounds the nodes and members that the plans of one search look at, in all.
	trialWork = 200_000
	minTrials = 32
)

// chooser is contention.Preempt or contention.Reserve.
type chooser func(contention.WhatIf, contention.VictimProblem) (found bool)

// choose describes the pods to a chooser, closes the dry run, and returns the plan that was found, or nil.
func (r *Request) choose(dryRun DryRun, pods []*Pod, describe func(*Pod, *contention.Candidate), choose chooser) (plan []*v1.Pod, err error) {
	defer func() { err = errors.Join(err, dryRun.Close()) }()
	problem := contention.VictimProblem{Problem: dryRun.Problem(), Now: r.Now, OverBudget: dryRun.OverBudget}
	problem.Trials = max(trialWork/(len(problem.Nodes)+10*r.Size), minTrials)
	for _, pod := range pods {
		candidate := dryRun.Candidate(pod)
		describe(pod, candidate)
		problem.Occupants = append(problem.Occupants, candidate)
	}
	if !choose(dryRun, problem) {
		return nil, nil
	}
	return dryRun.Plan(), nil
}

func anyPod(*v1.Pod) bool { return true }

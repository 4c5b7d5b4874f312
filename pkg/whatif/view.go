// Package whatif tries placements on the scheduler's snapshot, with a profile's
// real plugins. Everything here runs on the scheduling goroutine.
package whatif

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/placement"
)

// view is a placement.WhatIf over the snapshot. After an error it offers no
// more room, so that the search ends and its caller finds the error.
type view struct {
	ctx      context.Context
	snapshot *cache.Snapshot
	nodes    []fwk.NodeInfo
	shapes   []*shape
	// repelled is set when a member has an anti-affinity, which reaches members
	// that have no rule of their own.
	repelled bool

	trials []trial
	// epoch changes with every placement and undo.
	epoch int
	// refusers are the plugins that have refused a member something.
	refusers sets.Set[string]
	err      error
}

var _ placement.WhatIf = (*view)(nil)

type shape struct {
	profile *Profile
	pods    []*v1.Pod
	placed  int
	avoid   sets.Set[string]

	// The outcome of PreFilter for the next pod, as of an epoch.
	state   fwk.CycleState
	allowed *fwk.PreFilterResult
	blocked *fwk.Status
	reach   reach
	epoch   int

	// scoring is the state of the latest survey, and refusals counts its nodes by reason.
	scoring  fwk.CycleState
	refusals map[string]int
}

// next is the pod that stands for the shape.
func (s *shape) next() *v1.Pod { return s.pods[min(s.placed, len(s.pods)-1)] }

type trial struct {
	shape *shape
	pod   *framework.PodInfo
	// reserved is the state in which Reserve ran, if it did.
	reserved fwk.CycleState
}

func (v *view) fail(err error) { v.err = errors.Join(v.err, err) }

// preFilter brings a shape's cycle state up to date.
func (v *view) preFilter(s *shape) {
	if s.state != nil && (s.epoch == v.epoch || s.reach == oneNode) {
		return
	}
	s.state, s.epoch = markTrial(framework.NewCycleState()), v.epoch
	var narrowers sets.Set[string]
	s.allowed, s.blocked, narrowers = s.profile.RunPreFilterPlugins(v.ctx, s.state, s.next())
	v.refusers.Insert(narrowers.UnsortedList()...)
	s.reach = s.profile.reach(s.state)
	if v.repelled {
		s.reach = max(s.reach, otherNodes)
	}
	v.note(s.blocked)
}

func (v *view) note(status *fwk.Status) {
	switch {
	case status.IsRejected():
		v.refusers.Insert(status.Plugin())
	case !status.IsSuccess() && v.err == nil:
		v.fail(status.AsError())
	}
}

var (
	notAllowed = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not among those that the pod can use")
	avoided    = fwk.NewStatus(fwk.Unschedulable, "node(s) refused the pod before")
)

// filter is safe for concurrent use once preFilter has run.
func (v *view) filter(s *shape, node fwk.NodeInfo) *fwk.Status {
	switch name := node.Node().Name; {
	case !s.allowed.AllNodes() && !s.allowed.NodeNames.Has(name):
		return notAllowed
	case s.avoid.Has(name):
		return avoided
	}
	return s.profile.RunFilterPluginsWithNominatedPods(v.ctx, s.state, s.next(), node)
}

// Survey implements placement.WhatIf.
func (v *view) Survey(index int) []placement.Candidate {
	s := v.shapes[index]
	s.refusals = map[string]int{}
	if v.preFilter(s); !s.blocked.IsSuccess() || v.err != nil {
		return nil
	}
	statuses := make([]*fwk.Status, len(v.nodes))
	s.profile.Parallelizer().Until(v.ctx, len(v.nodes), func(i int) { statuses[i] = v.filter(s, v.nodes[i]) }, "Muster")
	v.fail(v.ctx.Err())
	v.askExtenders(s, v.nodes, statuses)

	var candidates []placement.Candidate
	var feasible []fwk.NodeInfo
	for i, status := range statuses {
		if status.IsSuccess() {
			candidates = append(candidates, placement.Candidate{Node: i})
			feasible = append(feasible, v.nodes[i])
			continue
		}
		v.note(status)
		for _, reason := range status.Reasons() {
			s.refusals[reason]++
		}
	}
	if len(feasible) == 0 || v.err != nil {
		return nil
	}
	s.scoring = s.state
	v.note(s.profile.RunPreScorePlugins(v.ctx, s.scoring, s.next(), feasible))
	for i, score := range v.score(s, feasible) {
		candidates[i].Score = score
	}
	return candidates
}

func (v *view) score(s *shape, nodes []fwk.NodeInfo) []int64 {
	totals := make([]int64, len(nodes))
	scores, status := s.profile.RunScorePlugins(v.ctx, s.scoring, s.next(), nodes)
	v.note(status)
	for i := range scores {
		totals[i] = scores[i].TotalScore
	}
	return totals
}

// Fits implements placement.WhatIf.
func (v *view) Fits(index, node int) bool {
	s := v.shapes[index]
	if v.preFilter(s); !s.blocked.IsSuccess() || v.err != nil {
		return false
	}
	statuses := []*fwk.Status{v.filter(s, v.nodes[node])}
	v.askExtenders(s, v.nodes[node:node+1], statuses)
	v.note(statuses[0])
	return statuses[0].IsSuccess()
}

// Place implements placement.WhatIf.
func (v *view) Place(index, node int) int64 {
	s, target := v.shapes[index], v.nodes[node:node+1]
	t := trial{shape: s, pod: onNode(s.next(), target[0].Node().Name)}
	// A node scored alone shows only what does not depend on the other nodes.
	before := v.score(s, target)[0]
	v.fail(v.snapshot.AssumePod(t.pod))
	after := v.score(s, target)[0]

	if s.reach == ownBooks {
		t.reserved = s.state
		if status := s.profile.RunReservePluginsReserve(v.ctx, s.state, t.pod.Pod, t.pod.Pod.Spec.NodeName); !status.IsSuccess() {
			v.fail(fmt.Errorf("reserving node %s for pod %s on trial: %w", t.pod.Pod.Spec.NodeName, t.pod.Pod.Name, status.AsError()))
		}
	}
	v.trials = append(v.trials, t)
	s.placed++
	v.epoch++
	return after - before
}

// Undo implements placement.WhatIf.
func (v *view) Undo() {
	t := v.trials[len(v.trials)-1]
	v.trials = v.trials[:len(v.trials)-1]
	if t.reserved != nil {
		t.shape.profile.RunReservePluginsUnreserve(v.ctx, t.reserved, t.pod.Pod, t.pod.Pod.Spec.NodeName)
	}
	v.fail(v.snapshot.ForgetPod(klog.FromContext(v.ctx), t.pod.Pod))
	t.shape.placed--
	v.epoch++
}

// onNode returns a copy of the pod that has a node.
func onNode(pod *v1.Pod, node string) *framework.PodInfo {
	placed := *pod
	placed.Spec.NodeName = node
	info, _ := framework.NewPodInfo(&placed) // A term that does not parse fails in PreFilter.
	return info
}

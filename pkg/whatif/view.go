// Package whatif tries placements on the scheduler's snapshot, with a profile's
// real plugins. Plans are made on the scheduling goroutine.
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
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/related"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

// What the plugins cost in the search's steps, of about 50 ns each. They are
// estimates, not clocks, so that a search ends the same way every time.
const (
	filterSteps    = 100
	scoreSteps     = 60
	preFilterSteps = 3500
	// A cross-node plugin looks at every node and pod in PreFilter.
	perNodeSteps = 12
	perPodSteps  = 2
	// statefulFactor is how much more it costs to find volumes.
	statefulFactor = 10
)

// maxIncrementalShapes is the most shapes whose cycles are updated with each trial.
const maxIncrementalShapes = 8

// view is a placement.WhatIf over the snapshot. After an error it offers no
// more room, so that the search ends and its caller finds the error.
type view struct {
	ctx      context.Context
	snapshot *cache.Snapshot
	// nodes are those of the search: all, or a shortlist.
	all, nodes []fwk.NodeInfo
	network    *Network
	// sociable are those of the shapes whose scores depend on other nodes.
	shapes, sociable []*shape
	// hasAntiAffinity is set when any member has one. It then affects members that have no rule of their own.
	hasAntiAffinity bool

	claims claims.States
	// trialUsers counts the trial placements that use each claim.
	trialUsers map[claims.Claim]int
	// devices is nil unless a member asks for some.
	devices *devices.View
	// lacksDevices is set once a node has been refused for them.
	lacksDevices bool
	// held are the holds whose pods are in the snapshot. holdsWithVolumes has, by node, one for which
	// blocksVolumes is true.
	held             []holds.Hold
	heldNodes        []fwk.NodeInfo
	holdsWithVolumes map[string]holds.Hold

	trials []trial
	// epoch changes with every placement and undo.
	epoch int
	// steps is what all has cost, and backtracked the part that searches have charged to their budgets.
	steps, backtracked int
	// unschedulablePlugins are those that have refused a member something.
	unschedulablePlugins sets.Set[string]
	err                  error
}

var _ placement.WhatIf = (*view)(nil)

// shape is members that the plugins cannot tell apart.
type shape struct {
	profile *Profile
	pods    []*v1.Pod
	placed  int
	// excluded are the nodes that are refused whatever else is placed, with why.
	excluded map[string]*fwk.Status
	// nonMonotonic is set when placing another member can make a node feasible for the shape.
	nonMonotonic bool
	// demand is nil unless the members ask for DRA devices.
	demand *devices.Demand
	// compact is set if the members should lie close together in the network.
	compact bool
	// resolvableNodes are the nodes that are eligible, or may be once pods have left them.
	resolvableNodes []int
	// info has the parsed terms and the summed requests that all the pods share.
	info *framework.PodInfo
	// resultCache is set on the fast path. Without it, anySizeCache is set if one has given the eligible nodes.
	resultCache, anySizeCache *resultCache
	// related is nil until it is needed.
	related *related.Nodes
	classes scoreClasses

	// cycle is that of the next pod, and scoring that in which scores are computed.
	cycle, scoring *cycle
}

// cycle is the outcome of PreFilter for one pod, as of an epoch.
type cycle struct {
	pod     *v1.Pod
	state   fwk.CycleState
	allowed *fwk.PreFilterResult
	blocked *fwk.Status
	scope   pluginScope
	epoch   int
	// incremental is set when the state is updated with each trial, rather than made anew by PreFilter.
	incremental bool
	// countsOnly is set if devices are only counted, so that a node which passes may still lack them.
	countsOnly bool
}

// next is the pod that stands for the shape.
func (s *shape) next() *v1.Pod { return s.pods[min(s.placed, len(s.pods)-1)] }

type trial struct {
	shape *shape
	pod   *framework.PodInfo
	// index is the place of node among the view's.
	node  fwk.NodeInfo
	index int
	// reserved is the state in which Reserve ran, if it did.
	reserved   fwk.CycleState
	hasDevices bool
}

func (v *view) fail(err error) { v.err = errors.Join(v.err, err) }

// record notes the plugin behind a refusal, or the first error.
func (v *view) record(status *fwk.Status) {
	switch {
	case status.IsRejected():
		v.unschedulablePlugins.Insert(status.Plugin())
		v.lacksDevices = v.lacksDevices || status.Plugin() == names.DynamicResources
	case !status.IsSuccess() && v.err == nil:
		v.fail(status.AsError())
	}
}

func (v *view) charge(c *cycle, steps int) {
	if c.scope == stateful {
		steps *= statefulFactor
	}
	v.steps += steps
}

// preFilter brings a shape's cycle up to date, and reports whether any node is worth a look.
func (v *view) preFilter(s *shape) bool {
	if v.err == nil && v.ctx.Err() != nil {
		v.fail(context.Cause(v.ctx))
	}
	outdated := s.cycle != nil && s.cycle.epoch != v.epoch && s.cycle.scope != nodeLocal
	if s.cycle == nil || outdated && v.err == nil {
		s.cycle = v.newCycle(s)
	}
	return s.cycle.blocked.IsSuccess() && v.err == nil
}

// trialPod returns the next pod of a shape as the plugins are to see it.
func (v *view) trialPod(s *shape) *v1.Pod {
	return withoutDeviceClaims(v.claims.WithoutPendingSharedVolumes(s.next(), v.trialUsers))
}

func (v *view) newCycle(s *shape) *cycle {
	c := &cycle{pod: v.trialPod(s), state: markTrial(framework.NewCycleState()), epoch: v.epoch}
	var narrowingPlugins sets.Set[string]
	c.allowed, c.blocked, narrowingPlugins = v.runPreFilter(s, c)
	v.unschedulablePlugins.Insert(narrowingPlugins.UnsortedList()...)
	v.enterDevices(s, c)
	v.record(c.blocked)

	// A shape that has been crossNode once stays so, even if its plugins now skip: an undo may bring them back.
	if v.hasAntiAffinity || s.cycle != nil {
		c.scope = crossNode
	}
	nonLocal := s.profile.nonLocalPlugins(c.state, c.pod)
	for name := range nonLocal {
		c.scope = max(c.scope, scopeOf(name))
	}
	// InterPodAffinity's AddPod is exact. That of spread, or of a plugin that has skipped, is not.
	onlyAffinity := nonLocal.Len() == 1 && nonLocal.Has(names.InterPodAffinity)
	c.incremental = c.blocked.IsSuccess() && onlyAffinity && len(v.shapes) <= maxIncrementalShapes

	v.charge(c, preFilterSteps+perNodeSteps*len(v.all))
	v.steps += perPodSteps * (v.network.running + len(v.held) + len(v.trials))
	return c
}

var notAllowed = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not among those that the pod can use")

// filter runs a cycle's Filters on some nodes.
func (v *view) filter(s *shape, c *cycle, nodes []int) []*fwk.Status {
	statuses := make([]*fwk.Status, len(nodes))
	check := func(i int) {
		node := v.nodes[nodes[i]]
		switch name := node.Node().Name; {
		case !c.allowed.AllNodes() && !c.allowed.NodeNames.Has(name):
			statuses[i] = notAllowed
		case s.excluded[name] != nil:
			statuses[i] = s.excluded[name]
		default:
			statuses[i] = s.profile.RunFilterPluginsWithNominatedPods(v.ctx, c.state, c.pod, node)
		}
	}
	v.each(s.profile, len(nodes), check)
	for i := range statuses {
		if s.demand != nil {
			statuses[i] = v.filterDevices(s, c, v.nodes[nodes[i]].Node(), statuses[i])
		}
		v.record(statuses[i])
	}
	v.charge(c, filterSteps*len(nodes))
	return statuses
}

// minParallel is the fewest nodes that are worth the start of goroutines.
const minParallel = 64

func (v *view) each(p *Profile, count int, do func(i int)) {
	if count < minParallel {
		for i := range count {
			do(i)
		}
		return
	}
	p.Parallelizer().Until(v.ctx, count, do, p.planner)
	v.record(fwk.AsStatus(context.Cause(v.ctx)))
}

func passed(nodes []int, statuses []*fwk.Status) []int {
	var fitting []int
	for i, node := range nodes {
		if statuses[i].IsSuccess() {
			fitting = append(fitting, node)
		}
	}
	return fitting
}

func (v *view) infos(nodes []int) []fwk.NodeInfo {
	infos := make([]fwk.NodeInfo, len(nodes))
	for i, node := range nodes {
		infos[i] = v.nodes[node]
	}
	return infos
}

// Survey implements placement.WhatIf. A monotonic shape has passed its Filters on these nodes before,
// and is scored in that cycle.
func (v *view) Survey(index int, nodes []int) []placement.NodeScore {
	s := v.shapes[index]
	if s.nonMonotonic {
		if !v.preFilter(s) {
			return nil
		}
		c := s.cycle
		if c.scope != stateful {
			c = c.without(cachedFilters) // They have found these nodes eligible, and Fits asks them again.
		}
		nodes, s.scoring = passed(nodes, v.filter(s, c, nodes)), s.cycle
	}
	if len(nodes) == 0 || v.err != nil {
		return nil
	}
	scores := v.rescore(s, nodes)
	if scores == nil {
		infos := v.infos(nodes)
		v.record(s.profile.RunPreScorePlugins(v.ctx, s.scoring.state, s.scoring.pod, infos))
		scores = v.score(s, infos)
		v.classify(s, nodes, scores)
	}
	candidates := make([]placement.NodeScore, len(nodes))
	for i, score := range scores {
		candidates[i] = placement.NodeScore{Node: nodes[i], Score: score}
	}
	return candidates
}

// Score implements placement.WhatIf. It leaves out normalized scores, which mean nothing for one node alone.
func (v *view) Score(index, node int) (total int64) {
	s := v.shapes[index]
	if s.profile.opaqueScores {
		return v.score(s, v.nodes[node:node+1])[0]
	}
	scores, status := s.profile.RunRawScorePlugins(v.ctx, s.scoring.state, s.scoring.pod, v.nodes[node])
	v.record(status)
	for _, score := range scores {
		if usageScores.Has(score.Name) {
			total += score.Score * s.profile.weights[score.Name]
		}
	}
	v.steps += scoreSteps
	return total
}

func (v *view) score(s *shape, nodes []fwk.NodeInfo) []int64 {
	totals := make([]int64, len(nodes))
	if v.err != nil {
		return totals
	}
	scores, status := s.profile.RunScorePlugins(v.ctx, s.scoring.state, s.scoring.pod, nodes)
	v.record(status)
	for i := range scores {
		totals[i] = scores[i].TotalScore
	}
	if s.demand.HasAlternatives() {
		v.addPreferences(s, nodes, totals)
	}
	v.steps += scoreSteps * (len(nodes) + 4)
	return totals
}

// Fits implements placement.WhatIf.
func (v *view) Fits(index, node int) bool {
	s := v.shapes[index]
	return v.preFilter(s) && v.filter(s, s.cycle, []int{node})[0].IsSuccess()
}

// Place implements placement.WhatIf.
func (v *view) Place(index, node int) {
	s, name := v.shapes[index], v.nodes[node].Node().Name
	t := trial{shape: s, node: v.nodes[node], index: node, pod: s.onNode(v.trialPod(s), name)}
	if s.demand != nil {
		status := v.devices.Place(s.demand, t.node.Node())
		t.hasDevices = status == nil
		v.fail(status.AsError())
	}
	v.fail(v.snapshot.AssumePod(t.pod))
	if s.cycle.scope == stateful {
		t.reserved = s.cycle.state
		if status := s.profile.RunReservePluginsReserve(v.ctx, t.reserved, t.pod.Pod, name); !status.IsSuccess() {
			v.fail(fmt.Errorf("reserving node %s for pod %s on trial: %w", name, t.pod.Pod.Name, status.AsError()))
		}
	}
	v.trials = append(v.trials, t)
	v.account(t, 1)
}

// Undo implements placement.WhatIf.
func (v *view) Undo() {
	t := v.trials[len(v.trials)-1]
	v.trials = v.trials[:len(v.trials)-1]
	if t.hasDevices {
		v.devices.Undo()
	}
	if t.reserved != nil {
		t.shape.profile.RunReservePluginsUnreserve(v.ctx, t.reserved, t.pod.Pod, t.pod.Pod.Spec.NodeName)
	}
	v.fail(v.snapshot.ForgetPod(klog.FromContext(v.ctx), t.pod.Pod))
	v.account(t, -1)
}

// account updates counts and cycles after a placement, or with a change of -1 after its undoing.
func (v *view) account(t trial, change int) {
	for _, claim := range claims.Of(t.pod.Pod) {
		v.trialUsers[claim] += change
	}
	t.shape.placed += change
	v.epoch++
	v.steps += filterSteps
	for _, s := range v.sociable {
		s.classes.separate(t.index)
	}
	if len(v.shapes) > maxIncrementalShapes {
		return
	}
	for _, s := range v.shapes {
		if c := s.cycle; c != nil && c.incremental && c.epoch == v.epoch-1 {
			extension := s.profile.RunPreFilterExtensionAddPod
			if change < 0 {
				extension = s.profile.RunPreFilterExtensionRemovePod
			}
			v.record(extension(v.ctx, c.state, c.pod, t.pod, t.node))
			c.epoch = v.epoch
			v.steps += filterSteps
		}
	}
}

// Steps implements placement.WhatIf.
func (v *view) Steps() int {
	if v.devices == nil {
		return v.steps
	}
	return v.steps + allocatorSteps*v.devices.AllocatorCalls()
}

// onNode returns a copy of one of the shape's pods that has a node.
func (s *shape) onNode(pod *v1.Pod, node string) *framework.PodInfo {
	placed, info := *pod, *s.info
	placed.Spec.NodeName, info.Pod = node, &placed
	return &info
}

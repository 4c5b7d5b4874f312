package simcluster

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

// request is a gang that looks for room. It is the preemption.Cluster of that gang.
type request struct {
	cluster *Cluster
	contention.Requester
	goal *gang.Goal
	pods []*v1.Pod
}

func (r request) Nodes() (nodes []*v1.Node) {
	for _, node := range r.cluster.nodes {
		nodes = append(nodes, node.object())
	}
	return nodes
}

func (request) HasLocalVolume(*v1.Pod) bool { return false }

func (r request) Pods(nodes sets.Set[string], include func(*v1.Pod) bool) []*preemption.Pod {
	c := r.cluster
	var pods []*v1.Pod
	var indexes []int
	for i, node := range c.nodes {
		if nodes != nil && !nodes.Has(node.Name) {
			continue
		}
		for _, p := range node.Pods {
			if pod := p.onNode(); include(pod) {
				pods, indexes = append(pods, pod), append(indexes, i)
			}
		}
	}
	described := clusterview.Describe(pods, c.index.BoundPods(pods, c.machine.IsStarting))
	for i, p := range described {
		p.Node, p.Evicted = indexes[i], c.machine.IsVictim(p.UID)
	}
	return described
}

func (r request) NoneBelow(priority int32) bool { return *r.cluster.lowest >= priority }

func (request) Budgets(*v1.Pod) []*contention.Allowance { return nil }

func (request) BudgetName(*contention.Allowance) string { return "" }

func (r request) DryRun() (preemption.DryRun, error) {
	return r.trial(r.cluster.Holds.Barring(r.Requester)), nil
}

func (r request) DryRunOf(tally gang.Tally, pods []*v1.Pod) (preemption.DryRun, error) {
	r.goal, r.pods = tally.Goal, pods
	return r.DryRun()
}

func (r request) DryRunFor(requester contention.Requester, ignored contention.Purpose) (preemption.DryRun, error) {
	return r.trial(slices.DeleteFunc(r.cluster.Holds.Barring(requester), func(h holds.Hold) bool { return h.Purpose == ignored })), nil
}

// trial is a placement.WhatIf and a preemption.DryRun. Pods have the same shape if they ask for as many GPUs.
type trial struct {
	request
	// free is what neither a pod nor a hold takes. It is negative where both do.
	free []int64
	held []holds.Hold
	// shapes has the GPUs of each, and members the pods of each count in the problem.
	shapes  []int64
	members map[*placement.ShapeCount][]*v1.Pod
	placed  []placedShape
	found   []*v1.Pod
}

type placedShape struct{ shape, node int }

func (r request) trial(held []holds.Hold) *trial {
	t := &trial{request: r, free: make([]int64, len(r.cluster.nodes))}
	for i, node := range r.cluster.nodes {
		t.free[i] = node.Free
	}
	for _, h := range held {
		pod, node := h.Pod.Pod, r.cluster.byName[h.Node()]
		onNode := slices.ContainsFunc(node.Pods, func(p *Pod) bool { return p.UID == pod.UID })
		if !onNode && !slices.ContainsFunc(r.pods, func(own *v1.Pod) bool { return own.UID == pod.UID }) {
			t.free[node.index], t.held = t.free[node.index]-GPUsOf(pod), append(t.held, h)
		}
	}
	return t
}

func (t *trial) Problem() placement.Problem {
	pods := map[types.UID]*v1.Pod{}
	for _, pod := range t.pods {
		pods[pod.UID] = pod
	}
	t.shapes, t.members = nil, map[*placement.ShapeCount][]*v1.Pod{}
	p := placement.Problem{Root: t.group(t.goal, pods), Nodes: make([]placement.Node, len(t.free)), Budget: t.cluster.args.SearchBudget, Tree: t.cluster.Tree}
	free := slices.Clone(t.free)
	var open []int
	toleratesStartup := slices.ContainsFunc(t.pods[0].Spec.Tolerations, func(t v1.Toleration) bool { return t.Key == v1.TaintNodeNotReady })
	for i, node := range t.cluster.nodes {
		if p.Nodes[i].Free, p.Nodes[i].Used = free[i:i+1], free[i] < node.GPUs; !node.Cordoned && (!node.Starting || toleratesStartup) {
			open = append(open, i)
		}
	}
	for _, gpus := range t.shapes {
		p.Shapes = append(p.Shapes, placement.Shape{Demand: []int64{gpus}, Nodes: open, Compact: len(p.Tree) > 0})
	}
	return p
}

func (t *trial) group(goal *gang.Goal, pods map[types.UID]*v1.Pod) *placement.Group {
	g := &placement.Group{Need: goal.Need, NeedParts: goal.NeedParts}
	counts := map[int64]*placement.ShapeCount{}
	for _, uid := range goal.Members {
		gpus := GPUsOf(pods[uid])
		if counts[gpus] == nil {
			if !slices.Contains(t.shapes, gpus) {
				t.shapes = append(t.shapes, gpus)
			}
			counts[gpus] = &placement.ShapeCount{Shape: slices.Index(t.shapes, gpus)}
			g.Lots = append(g.Lots, counts[gpus])
		}
		counts[gpus].Count++
		t.members[counts[gpus]] = append(t.members[counts[gpus]], pods[uid])
	}
	for _, part := range goal.Parts {
		g.Parts = append(g.Parts, t.group(part, pods))
	}
	if goal.Required != "" {
		g.Required = &placement.Topology{}
		for _, node := range t.cluster.nodes {
			g.Required.Domains = append(g.Required.Domains, node.Rack)
		}
		if len(goal.Nodes) > 0 {
			g.Required.Home = []int{t.cluster.byName[goal.Nodes[0]].Rack}
		}
	}
	return g
}

// plan returns one in the room that is free and not held, or nil.
func (r request) plan() []*v1.Pod {
	if int64(r.goal.Need) > r.cluster.free { // Each member needs a GPU.
		return nil
	}
	return r.trial(r.cluster.Holds.Barring(r.Requester)).place()
}

// mayFit is a quick bound, which spares most waiting gangs the search.
func (t *trial) mayFit() bool {
	smallest := GPUsOf(t.pods[0])
	for _, pod := range t.pods[1:] {
		smallest = min(smallest, GPUsOf(pod))
	}
	var slots int64
	for _, free := range t.free {
		if free >= smallest {
			slots += free / smallest
		}
	}
	return slots >= int64(t.goal.Need)
}

// place returns a plan in the free room, or nil.
func (t *trial) place() []*v1.Pod {
	if !t.mayFit() {
		return nil
	}
	result := placement.Plan(t, t.Problem())
	if result.Verdict != placement.Placed {
		return nil
	}
	t.found = t.assign(result.Steps)
	return t.found
}

func (t *trial) assign(steps []placement.Step) (plan []*v1.Pod) {
	for _, step := range steps {
		plan = append(plan, placedOn(t.members[step.Lot][0], t.cluster.nodes[step.Node].Name))
		t.members[step.Lot] = t.members[step.Lot][1:]
	}
	return plan
}

func (t *trial) PlaceMost(closed []int) []*v1.Pod {
	defer t.change(closed, nil)()
	return t.assign(placement.Plan(t, t.Problem()).Steps)
}

func (t *trial) Without(gone []*contention.Candidate) (nodes []int, fits bool) {
	plan := t.placeWithout(nil, gone)
	for _, pod := range plan {
		nodes = append(nodes, t.cluster.byName[pod.Spec.NodeName].index)
	}
	return nodes, plan != nil
}

func (t *trial) FitsOutside(closed []int, gone []*contention.Candidate) bool {
	return t.placeWithout(closed, gone) != nil
}

func (t *trial) placeWithout(closed []int, gone []*contention.Candidate) []*v1.Pod {
	defer t.change(closed, gone)()
	return t.place()
}

// change closes some nodes, and frees the room of some pods.
func (t *trial) change(closed []int, gone []*contention.Candidate) (undo func()) {
	before := slices.Clone(t.free)
	for _, c := range gone {
		t.free[c.Node] += c.Takes[0]
	}
	for _, node := range closed {
		t.free[node] = 0
	}
	return func() { t.free, t.placed = before, nil }
}

func (*trial) Candidate(p *preemption.Pod) *contention.Candidate {
	return &contention.Candidate{Node: p.Node, Takes: []int64{GPUsOf(p.Pod)}}
}

func (t *trial) ReservedBefore(rank gang.Rank) (reserved []*contention.Candidate) {
	for _, h := range t.held {
		if !h.Ends.IsZero() && h.Rank.Before(rank) {
			reserved = append(reserved, &contention.Candidate{Node: t.cluster.byName[h.Node()].index, Takes: []int64{GPUsOf(h.Pod.Pod)}, Ends: h.Ends})
		}
	}
	// The ledger has them in the order of a map.
	slices.SortStableFunc(reserved, func(a, b *contention.Candidate) int { return a.Node - b.Node })
	return reserved
}

func (t *trial) Plan() []*v1.Pod { return t.found }

func (*trial) Releasing() bool { return false }

func (*trial) OverBudget() bool { return false }

func (*trial) Close() error { return nil }

func (t *trial) Survey(shape int, nodes []int) (scores []placement.NodeScore) {
	for _, node := range nodes {
		scores = append(scores, placement.NodeScore{Node: node, Score: t.Score(shape, node)})
	}
	return scores
}

func (t *trial) Fits(shape, node int) bool { return t.free[node] >= t.shapes[shape] }

func (t *trial) Place(shape, node int) {
	t.free[node] -= t.shapes[shape]
	t.placed = append(t.placed, placedShape{shape, node})
}

func (t *trial) Undo() {
	last := t.placed[len(t.placed)-1]
	t.free[last.node] += t.shapes[last.shape]
	t.placed = t.placed[:len(t.placed)-1]
}

// Score is that of pkg/plugins/packing: any node in use comes before a whole one, and then the fuller.
func (t *trial) Score(shape, node int) int64 {
	const half = 50
	all := t.cluster.nodes[node].GPUs
	used := all - t.free[node]
	fullness := half * min(used+t.shapes[shape], all) / all
	if used > 0 {
		return half + fullness
	}
	return fullness / 2
}

func (*trial) Steps() int { return 0 }

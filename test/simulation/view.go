package main

import (
	"slices"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/placement"
)

// view is the cluster as one job sees it. It knows only GPUs.
type view struct {
	*job
	// free is what neither a pod nor a hold takes. It is negative where both do.
	free   []int64
	placed []int
	// plan is the last that was found.
	plan []int
}

func (v *view) problem() placement.Problem {
	p := placement.Problem{
		Nodes:  make([]placement.Node, len(v.free)),
		Shapes: []placement.Shape{{Demand: []int64{v.gpus}, Nodes: make([]int, len(v.free))}},
		Root:   &placement.Group{Lots: []*placement.Lot{{Count: v.pods}}, Need: v.pods},
	}
	free := slices.Clone(v.free)
	for node := range free {
		p.Nodes[node].Free, p.Shapes[0].Nodes[node] = free[node:node+1], node
	}
	return p
}

// place looks for a plan in the free room.
func (v *view) place() bool {
	var slots int64
	for _, free := range v.free {
		slots += max(free, 0) / v.gpus
	}
	if slots < int64(v.pods) {
		return false
	}
	result := placement.Plan(v, v.problem())
	if result.Verdict != placement.Placed {
		return false
	}
	v.plan = nil
	for _, step := range result.Steps {
		v.plan = append(v.plan, step.Node)
	}
	return true
}

func (v *view) Without(gone []*contention.Occupant) ([]int, bool) {
	defer func(before []int64) { v.free = before }(slices.Clone(v.free))
	for _, o := range gone {
		v.free[o.Node] += o.Takes[0]
	}
	fits := v.place()
	return v.plan, fits
}

func (v *view) Survey(shape int, nodes []int) (candidates []placement.Candidate) {
	for _, node := range nodes {
		candidates = append(candidates, placement.Candidate{Node: node, Score: v.Score(shape, node)})
	}
	return candidates
}

func (v *view) Fits(_, node int) bool { return v.free[node] >= v.gpus }

func (v *view) Place(_, node int) {
	v.free[node] -= v.gpus
	v.placed = append(v.placed, node)
}

func (v *view) Undo() {
	last := len(v.placed) - 1
	v.free[v.placed[last]] += v.gpus
	v.placed = v.placed[:last]
}

// Score is that of pkg/plugins/packing: any node in use comes before a whole one, and then the fuller.
func (v *view) Score(_, node int) int64 {
	const half = 50
	used := gpusPerNode - v.free[node]
	fullness := half * min(used+v.gpus, gpusPerNode) / gpusPerNode
	if used > 0 {
		return half + fullness
	}
	return fullness / 2
}

func (v *view) Steps() int { return 0 }

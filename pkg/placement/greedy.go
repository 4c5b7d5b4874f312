package placement

import (
	"cmp"
	"container/heap"
	"slices"
)

// Plan looks for room for need members of the given shapes: the largest shape
// first, each member on the node with the best score. It leaves the cluster as
// it found it.
func Plan(cluster WhatIf, shapes []Shape, need int) Result {
	order := make([]int, len(shapes))
	members := 0
	for i, s := range shapes {
		order[i] = i
		members += s.Count
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(shapes[b].Size, shapes[a].Size) })
	steps := fill(cluster, shapes, order, need)

	// Where the gang has members to spare, the small ones may reach the minimum.
	if len(steps) < need && need < members && len(shapes) > 1 {
		slices.Reverse(order)
		if other := fill(cluster, shapes, order, need); len(other) > len(steps) {
			steps = other
		}
	}
	return Result{Steps: steps, Placed: len(steps) == need}
}

// fill goes through the shapes until none gets further. A later shape may open
// nodes for an earlier one, which has an affinity to it.
func fill(cluster WhatIf, shapes []Shape, order []int, need int) []Step {
	var steps []Step
	placed := make([]int, len(shapes))
	for before := -1; before < len(steps); {
		before = len(steps)
		for _, shape := range order {
			nodes := spread(cluster, shape, shapes[shape].Sociable, min(shapes[shape].Count-placed[shape], need-len(steps)))
			placed[shape] += len(nodes)
			for _, node := range nodes {
				steps = append(steps, Step{Shape: shape, Node: node})
			}
		}
	}
	for range steps {
		cluster.Undo()
	}
	return steps
}

// spread places up to count members of one shape. After a placement it looks
// again only at the best candidate, and surveys anew once they run out.
func spread(cluster WhatIf, shape int, sociable bool, count int) (nodes []int) {
	for before := -1; before < len(nodes) && len(nodes) < count; {
		before = len(nodes)
		best := candidates(cluster.Survey(shape))
		heap.Init(&best)
		for len(best) > 0 && len(nodes) < count {
			node := best[0].Node
			if !cluster.Fits(shape, node) {
				heap.Pop(&best)
				continue
			}
			best[0].Score += cluster.Place(shape, node)
			nodes = append(nodes, node)
			if sociable {
				break
			}
			heap.Fix(&best, 0)
		}
	}
	return nodes
}

// candidates is a heap with the best score on top.
type candidates []Candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c candidates) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(c[j].Score, c[i].Score), cmp.Compare(c[i].Node, c[j].Node)) < 0
}
func (c *candidates) Push(x any) { *c = append(*c, x.(Candidate)) }
func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}

package placement

import (
	"cmp"
	"container/heap"
	"slices"
)

// greedy places the most constrained shape first, each member on the node with the best score. It
// repeats until no task gets further, because a later one may make nodes feasible for an earlier one.
// What it has placed stays on trial.
//
// The first member of each task avoids the nodes in tried, if it can.
func (s *search) greedy(requirements []requirement, tried map[int]bool) bool {
	for before := -1; before < len(s.trials) && !met(requirements); {
		first := before < 0
		before = len(s.trials)
		for _, q := range requirements {
			lacking := q.lacking()
			if lacking == 0 {
				continue
			}
			for _, t := range s.greedyOrder(q.tasks) {
				if first || s.Shapes[t.Shape].Drawn {
					lacking -= s.placeTask(t, min(t.Count-t.placed, lacking), tried)
				}
			}
		}
	}
	return met(requirements)
}

// greedyOrder goes by rank where the Tree has chosen the nodes, so that shapes follow each other through the domains.
func (s *search) greedyOrder(tasks []*task) []*task {
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.narrowed }) && !slices.ContainsFunc(tasks, func(t *task) bool { return t.stuck }) {
		return slices.SortedStableFunc(slices.Values(tasks), func(a, b *task) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	return s.mostConstrainedFirst(tasks)
}

// placeTask places up to count members of a task, and returns how many. After a placement it scores
// only that node again, unless the shape's scores depend on other nodes.
func (s *search) placeTask(t *task, count int, tried map[int]bool) (placed int) {
	shape := s.Shapes[t.Shape]
	for again := true; again && placed < count; {
		again = false
		nodes := slices.DeleteFunc(slices.Clone(t.nodes), func(node int) bool { return s.slots(t.Shape, node, s.free) == 0 })
		best := scoreHeap(s.cluster.Survey(t.Shape, nodes))
		if t.narrowed {
			s.Tree.favour(best, s.Near[t.ShapeCount])
		}
		avoidTried := t.placed == 0 && len(tried) > 0
		if avoidTried && slices.ContainsFunc(best, func(n NodeScore) bool { return !tried[n.Node] }) {
			best = slices.DeleteFunc(best, func(n NodeScore) bool { return tried[n.Node] })
		}
		heap.Init(&best)
		for placed < count && s.dropRefused(t, &best) {
			node := best[0].Node
			// The node's next score matters only if it can take another member.
			var before int64
			rescore := placed+1 < count && s.slots(t.Shape, node, s.free) > 1
			if rescore {
				before = s.cluster.Score(t.Shape, node)
			}
			s.place(t, node)
			placed++
			if shape.Sociable || avoidTried {
				again = true // The scores are out of date.
				break
			}
			again = shape.Drawn // Once the heap is empty, other nodes may have become feasible.
			if rescore {
				best[0].Score += s.cluster.Score(t.Shape, node) - before
				heap.Fix(&best, 0)
			} else {
				heap.Pop(&best)
			}
		}
	}
	return placed
}

// dropRefused takes nodes off the heap until a member fits on the best, and reports whether there is one.
func (s *search) dropRefused(t *task, best *scoreHeap) bool {
	var skewed []func(node int) bool
	for first := true; len(*best) > 0; first = false {
		node := (*best)[0].Node
		if !slices.ContainsFunc(skewed, func(exceeds func(int) bool) bool { return exceeds(node) }) && s.fits(t, node) {
			return true
		}
		// The nodes of one domain have much the same score, and a spread would refuse them one by one.
		if heap.Pop(best); first {
			skewed = s.skewTests(t.Shape)
		}
	}
	return false
}

// scoreHeap has the best score on top.
type scoreHeap []NodeScore

func (h scoreHeap) Len() int      { return len(h) }
func (h scoreHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h scoreHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[j].Score, h[i].Score), cmp.Compare(h[i].Node, h[j].Node)) < 0
}
func (h *scoreHeap) Push(x any) { *h = append(*h, x.(NodeScore)) }
func (h *scoreHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

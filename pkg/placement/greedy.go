package placement

import (
	"cmp"
	"container/heap"
	"slices"
)

// greedy is the fast path: the most constrained shape first, each member on the
// node with the best score. It goes round until no task gets further, because a
// later one may open nodes for an earlier. What it has placed stays on trial.
//
// The first member of each task keeps off the nodes that were tried before, if it can.
func (s *search) greedy(quotas []quota, tried map[int]bool) bool {
	for before := -1; before < len(s.trials) && !met(quotas); {
		first := before < 0
		before = len(s.trials)
		for _, q := range quotas {
			lacking := q.lacking()
			if lacking == 0 {
				continue
			}
			for _, t := range s.mostConstrainedFirst(q.tasks) {
				if first || s.Shapes[t.Shape].Drawn {
					lacking -= s.spread(t, min(t.Count-t.placed, lacking), tried)
				}
			}
		}
	}
	return met(quotas)
}

// spread places up to count members of a task, and returns how many. After a
// placement it looks again only at the best candidate.
func (s *search) spread(t *task, count int, tried map[int]bool) (placed int) {
	shape := s.Shapes[t.Shape]
	for again := true; again && placed < count; {
		again = false
		nodes := slices.DeleteFunc(slices.Clone(t.nodes), func(node int) bool { return s.slots(t.Shape, node, s.free) == 0 })
		best := candidates(s.cluster.Survey(t.Shape, nodes))
		seeding := t.placed == 0 && len(tried) > 0
		if seeding && slices.ContainsFunc(best, func(c Candidate) bool { return !tried[c.Node] }) {
			best = slices.DeleteFunc(best, func(c Candidate) bool { return tried[c.Node] })
		}
		heap.Init(&best)
		for len(best) > 0 && placed < count {
			node := best[0].Node
			if !s.fits(t, node) {
				heap.Pop(&best)
				continue
			}
			// The node's next score matters only if it can take another member.
			var before int64
			rescore := placed+1 < count && s.slots(t.Shape, node, s.free) > 1
			if rescore {
				before = s.cluster.Score(t.Shape, node)
			}
			s.place(t, node)
			placed++
			if shape.Sociable || seeding {
				again = true // The candidates are out of date.
				break
			}
			again = shape.Drawn // Once the candidates run out, other nodes may have opened.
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

package placement

import (
	"fmt"
	"slices"
)

// backtracker tries all placements with the WhatIf. It is the last resort, for members that depend on
// each other in ways that the model does not know.
type backtracker struct {
	*search
	order []*task
	limit stepLimit
	// classes numbers the nodes so that those with the same number are interchangeable while no trial is
	// on them. load counts the trials on each node.
	classes map[int]int
	load    map[int]int
	// hash identifies the set of trials, and seen has the sets that were reached.
	hash uint64
	seen map[uint64]bool
}

func (s *search) backtrack() bool {
	b := &backtracker{search: s, limit: s.limitTo(100), load: map[int]int{}, seen: map[uint64]bool{}}
	if !s.within(b.limit) {
		s.gaveUp = true
		return false
	}
	if s.FindTwins != nil {
		s.FindTwins()
		s.FindTwins = nil
	}
	b.order = s.mostConstrainedFirst(s.tasks)
	b.findEquivalentNodes()
	return b.from(0, 0)
}

// classifySteps is the cost of finding one node's class.
const classifySteps = 20

func (b *backtracker) findEquivalentNodes() {
	usableBy := map[int]uint64{}
	for i, t := range b.order {
		for _, node := range t.nodes {
			usableBy[node] += fingerprint(i, 0)
		}
	}
	b.classes = make(map[int]int, len(usableBy))
	firsts := map[string]int{}
	for node, tasks := range usableBy {
		kind := fmt.Sprint(b.Nodes[node].Twins, tasks, b.free[node])
		if _, known := firsts[kind]; !known || b.Nodes[node].Twins == 0 {
			firsts[kind] = node
		}
		b.classes[node] = firsts[kind]
	}
	b.own += classifySteps * len(usableBy)
}

// from places one more member: of a task from index i on, and for task i on a node from index j on.
func (b *backtracker) from(i, j int) bool {
	if met(b.requirements) {
		return true
	}
	if b.seen[b.hash] || !b.mayBeMet(i) {
		return false
	}
	b.seen[b.hash] = true
	for ; i < len(b.order); i, j = i+1, 0 {
		t := b.order[i]
		// A member that no requirement lacks may still make a node feasible for another.
		useful := t.placed < t.Count && (b.nonMonotonic || b.lacks(t))
		if useful && b.fromTask(i, j) {
			return true
		}
	}
	return false
}

func (b *backtracker) fromTask(i, j int) bool {
	t := b.order[i]
	tried := map[int]bool{} // by class
	for ; j < len(t.nodes); j++ {
		node := t.nodes[j]
		b.own++
		if !b.within(b.limit) {
			b.gaveUp = true
			return false
		}
		if b.load[node] == 0 {
			if tried[b.classes[node]] {
				continue
			}
			tried[b.classes[node]] = true
		}
		step := fingerprint(i, node)
		if b.orderSensitive { // It matters who was first on the node.
			step = fingerprint(i+len(b.order)*b.load[node], node)
		}
		if b.seen[b.hash+step] || !b.fits(t, node) {
			continue
		}
		b.place(t, node)
		b.load[node]++
		b.hash += step
		nextTask, nextNode := i, j
		if b.nonMonotonic || b.orderSensitive { // The order of placements matters, so all are open again.
			nextTask, nextNode = 0, 0
		}
		if b.from(nextTask, nextNode) {
			return true
		}
		b.hash -= step
		b.load[node]--
		b.undoTo(len(b.trials) - 1)
	}
	return false
}

// lacks reports whether a requirement could use another member of the task.
func (b *backtracker) lacks(t *task) bool {
	return slices.ContainsFunc(b.requirements, func(q requirement) bool { return q.lacking() > 0 && slices.Contains(q.tasks, t) })
}

// mayBeMet asks the model whether the tasks from index i on can still meet the requirements.
func (b *backtracker) mayBeMet(i int) bool {
	done := map[*task]int{}
	for _, t := range b.order {
		done[t] = t.placed
	}
	p := b.newBinPacking(b.requirements, b.free, done)
	for _, it := range p.items {
		if slices.Contains(b.order[:i], it.task) {
			it.count = 0
		}
	}
	return p.mayBeMet()
}

package placement

import (
	"fmt"
	"slices"
)

// explorer backtracks over real trials. It is the last resort, for members that
// depend on each other in ways that the model does not know.
type explorer struct {
	*search
	order []*task
	limit allowance
	// twins numbers the nodes so that those with the same number can be swapped
	// while they are untouched. load counts the trials on each node.
	twins map[int]int
	load  map[int]int
	// hash stands for the set of trials, and seen has the sets that were reached.
	hash uint64
	seen map[uint64]bool
}

func (s *search) explore() bool {
	e := &explorer{search: s, limit: s.allow(100), load: map[int]int{}, seen: map[uint64]bool{}}
	if !s.within(e.limit) {
		s.gaveUp = true
		return false
	}
	e.order = s.mostConstrainedFirst(s.tasks)
	e.findTwins()
	return e.from(0, 0)
}

// twinSteps is the cost of describing one node.
const twinSteps = 20

func (e *explorer) findTwins() {
	takers := map[int]uint64{}
	for i, t := range e.order {
		for _, node := range t.nodes {
			takers[node] += fingerprint(i, 0)
		}
	}
	e.twins = make(map[int]int, len(takers))
	firsts := map[string]int{}
	for node, tasks := range takers {
		kind := fmt.Sprint(e.Nodes[node].Twins, tasks, e.free[node])
		if _, known := firsts[kind]; !known || e.Nodes[node].Twins == 0 {
			firsts[kind] = node
		}
		e.twins[node] = firsts[kind]
	}
	e.own += twinSteps * len(takers)
}

// from places one more member: of a task from index i on, and for task i on a node from index j on.
func (e *explorer) from(i, j int) bool {
	if met(e.quotas) {
		return true
	}
	if e.seen[e.hash] || !e.mayBeMet(i) {
		return false
	}
	e.seen[e.hash] = true
	for ; i < len(e.order); i, j = i+1, 0 {
		if t := e.order[i]; t.placed < t.Count && (e.drawn || e.lacks(t)) && e.fromTask(i, j) {
			return true
		}
	}
	return false
}

func (e *explorer) fromTask(i, j int) bool {
	t := e.order[i]
	tried := map[int]bool{} // by twin
	for ; j < len(t.nodes); j++ {
		node := t.nodes[j]
		e.own++
		if !e.within(e.limit) {
			e.gaveUp = true
			return false
		}
		if e.load[node] == 0 {
			if tried[e.twins[node]] {
				continue
			}
			tried[e.twins[node]] = true
		}
		step := fingerprint(i, node)
		if e.contested { // It matters who was first on the node.
			step = fingerprint(i+len(e.order)*e.load[node], node)
		}
		if e.seen[e.hash+step] || !e.fits(t, node) {
			continue
		}
		e.place(t, node)
		e.load[node]++
		e.hash += step
		nextTask, nextNode := i, j
		if e.drawn || e.contested { // The order of placements matters, so all are open again.
			nextTask, nextNode = 0, 0
		}
		if e.from(nextTask, nextNode) {
			return true
		}
		e.hash -= step
		e.load[node]--
		e.undoTo(len(e.trials) - 1)
	}
	return false
}

// lacks reports whether a quota could use another member of the task.
func (e *explorer) lacks(t *task) bool {
	return slices.ContainsFunc(e.quotas, func(q quota) bool { return q.lacking() > 0 && slices.Contains(q.tasks, t) })
}

// mayBeMet asks the model whether the tasks from index i on can still meet the quotas.
func (e *explorer) mayBeMet(i int) bool {
	done := map[*task]int{}
	for _, t := range e.order {
		done[t] = t.placed
	}
	p := e.newPacking(e.quotas, e.free, done)
	for _, it := range p.items {
		if slices.Contains(e.order[:i], it.task) {
			it.count = 0
		}
	}
	return p.mayBeMet()
}

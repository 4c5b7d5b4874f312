package placement

import (
	"cmp"
	"slices"
)

type trial struct {
	task *task
	node int
}

func (s *search) fits(t *task, node int) bool {
	return Times(s.Shapes[t.Shape].Demand, s.free[node]) > 0 && s.cluster.Fits(t.Shape, node)
}

func (s *search) place(t *task, node int) {
	s.cluster.Place(t.Shape, node)
	s.take(s.free, t.Shape, node, 1)
	t.placed++
	s.trials = append(s.trials, trial{t, node})
}

// undoTo takes back all but the first n trials.
func (s *search) undoTo(n int) {
	for _, last := range slices.Backward(s.trials[n:]) {
		s.cluster.Undo()
		s.take(s.free, last.task.Shape, last.node, -1)
		last.task.placed--
	}
	s.trials = s.trials[:n]
}

// undoAll takes back all trials, and returns them as steps.
func (s *search) undoAll() []Step {
	steps := make([]Step, len(s.trials))
	for i, t := range s.trials {
		steps[i] = Step{Lot: t.task.ShapeCount, Node: t.node}
	}
	s.undoTo(0)
	return steps
}

func (q requirement) lacking() int {
	lacking := q.need
	for _, t := range q.tasks {
		lacking -= t.placed
	}
	return max(lacking, 0)
}

func met(requirements []requirement) bool {
	return !slices.ContainsFunc(requirements, func(q requirement) bool { return q.lacking() > 0 })
}

// placeTasks places the members of the chosen tasks, by ever costlier means.
func (s *search) placeTasks() (found bool) {
	tried := map[int]bool{}
	learned := false
	s.greedyPart(func() {
		if found = s.greedy(s.requirements, nil); found {
			return
		}
		stuck := s.giveUpGreedy(tried)
		found = s.replay() || s.orderSensitive && s.stuckFirst(stuck)
		learned = !found && s.measure(stuck)
	})
	if found {
		return true
	}
	if learned {
		if !s.repack() {
			return false
		}
		s.greedyPart(func() { found = s.replay() })
		if found {
			return true
		}
	}
	return s.restartElsewhere(tried) || s.backtrack()
}

// giveUpGreedy takes back a greedy trial. It adds the nodes that were used to
// tried, and returns the tasks that had members left.
func (s *search) giveUpGreedy(tried map[int]bool) (stuck []*task) {
	for _, t := range s.trials {
		tried[t.node] = true
	}
	for _, t := range s.tasks {
		if t.placed < t.Count {
			stuck = append(stuck, t)
		}
	}
	s.undoTo(0)
	return stuck
}

// stuckFirst repeats the greedy pass, with the tasks that had members left going first.
func (s *search) stuckFirst(stuck []*task) bool {
	for _, t := range stuck {
		t.stuck = true
	}
	found := s.greedy(s.requirements, nil)
	if !found {
		s.undoTo(0)
	}
	return found
}

// restartElsewhere repeats the greedy pass from nodes that it has not used. Where affinity makes the
// others follow the first member, that tries another zone or rack.
func (s *search) restartElsewhere(tried map[int]bool) bool {
	limit := s.limitTo(50)
	for before := 0; before < len(tried) && s.within(limit); {
		before = len(tried)
		if s.greedy(s.requirements, tried) {
			return true
		}
		s.giveUpGreedy(tried)
	}
	return false
}

// replay places the model's packing, each member as soon as it fits.
func (s *search) replay() bool {
	left := slices.Clone(s.packed)
	for before := -1; before < len(s.trials) && len(left) > 0; {
		before = len(s.trials)
		for i := range left {
			for b := &left[i]; b.count > 0 && s.fits(b.task, b.node); b.count-- {
				s.place(b.task, b.node)
			}
		}
		left = slices.DeleteFunc(left, func(b batch) bool { return b.count == 0 })
	}
	if len(left) > 0 {
		s.undoTo(0)
	}
	return len(left) == 0
}

// measure finds out how many members each node really takes, where devices or volumes run out before
// any quantity does. It reports whether it has lowered a limit of the model. To bound its cost, it
// stops once it has found room for twice a task's members.
func (s *search) measure(tasks []*task) (learned bool) {
	done := map[int]bool{}
	for _, t := range tasks {
		if s.Shapes[t.Shape].Drawn || done[t.Shape] {
			continue
		}
		done[t.Shape] = true
		if s.limits[t.Shape] == nil {
			s.limits[t.Shape] = map[int]int{}
		}
		for i, found := 0, 0; i < len(t.nodes) && found < 2*t.Count; i++ {
			node := t.nodes[i]
			expected := min(s.slots(t.Shape, node, s.free), t.Count)
			if _, measured := s.limits[t.Shape][node]; measured {
				found += expected
				continue
			}
			for t.placed < expected && s.fits(t, node) {
				s.place(t, node)
			}
			if t.placed < expected {
				s.limits[t.Shape][node], learned = t.placed, true
				s.roomChanged(node)
			}
			found += t.placed
			s.undoTo(0)
		}
	}
	return learned
}

// mostConstrainedFirst orders tasks by how many of their members the free room could take. Stuck ones lead.
func (s *search) mostConstrainedFirst(tasks []*task) []*task {
	slots := make(map[*task]int, len(tasks))
	for _, t := range tasks {
		for _, node := range t.nodes {
			slots[t] += s.slots(t.Shape, node, s.free)
		}
		s.own += len(t.nodes)
		if t.stuck {
			slots[t] = 0
		}
	}
	return slices.SortedStableFunc(slices.Values(tasks), func(a, b *task) int { return cmp.Compare(slots[a], slots[b]) })
}

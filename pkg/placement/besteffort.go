package placement

import "slices"

// bestEffort places what it can of a group without backtracking, to show a user how far a gang gets.
// It returns the first shortfall, or nil if there is none. The placements stay on trial. The Confined
// and Domain of around say which topology has narrowed the scope, if any.
func (s *search) bestEffort(g *Group, nodes []int, around Shortfall) *Shortfall {
	if g.Required != nil {
		best := &domain{id: NoDomain}
		if domains := s.requiredDomains(g, nodes); len(domains) > 0 {
			best = slices.MinFunc(domains, largestDomainFirst)
		}
		nodes, around.Confined, around.Domain = best.nodes, g, best.id
	}
	first := len(s.tasks)
	s.tasks = append(s.tasks, s.newTasks(g.Lots, scope{nodes: nodes})...)
	if shortfall := s.bestEffortParts(g, nodes, around); shortfall != nil {
		return shortfall
	}

	q := requirement{tasks: slices.Clone(s.tasks[first:]), need: g.Least()}
	if s.greedy([]requirement{q}, nil) {
		return nil
	}
	around.Group, around.Nodes, around.Fit = g, nodes, q.need-q.lacking()
	for _, t := range s.mostConstrainedFirst(q.tasks) {
		if t.placed < t.Count {
			around.Left = append(around.Left, ShapeCount{Shape: t.Shape, Count: t.Count - t.placed})
		}
	}
	return &around
}

// bestEffortParts satisfies the parts that it can, and then tries those that failed once more, so that
// their shortfall is measured with all the other parts in place.
func (s *search) bestEffortParts(g *Group, nodes []int, around Shortfall) *Shortfall {
	var failed []*Group
	need := g.NeedParts
	for i := 0; i < len(g.Parts) && need > 0; i++ {
		trials, tasks := len(s.trials), len(s.tasks)
		if s.bestEffort(g.Parts[i], nodes, around) == nil {
			need--
			continue
		}
		s.undoTo(trials)
		s.tasks = s.tasks[:tasks]
		failed = append(failed, g.Parts[i])
	}
	for _, part := range failed[:need] {
		if shortfall := s.bestEffort(part, nodes, around); shortfall != nil {
			return shortfall
		}
	}
	return nil
}

package placement

import "slices"

// Plan looks for room for a gang. It leaves the cluster as it found it.
func Plan(cluster WhatIf, problem Problem) Result {
	s := newSearch(cluster, problem)
	if s.run() {
		plan := s.takeBack()
		// Preferences come second, so that they can never cost a gang its start.
		s.preferring = true
		if problem.Root.hasPreference() && s.run() {
			plan = s.takeBack()
		}
		return Result{Verdict: Placed, Steps: plan}
	}

	s.spare = s.free // An attempt has no model.
	shortfall := s.attempt(problem.Root, s.everywhere(), Shortfall{})
	result := Result{Verdict: NoFit, Steps: s.takeBack()}
	switch {
	case shortfall == nil:
		result.Verdict = Placed
	case s.gaveUp || s.rest != Cursor{}:
		result.Verdict, result.Shortfall, result.Rest = GaveUp, *shortfall, s.rest
	default:
		result.Shortfall = *shortfall
	}
	return result
}

type search struct {
	Problem
	cluster WhatIf
	budget
	// preferring is set when preferred topologies are followed.
	preferring bool
	// drawn is set when any shape is, and contested when several shapes pick.
	drawn, contested bool
	// rest is where the search has stopped, if it is to be resumed.
	rest Cursor

	// eligible[shape][node] says whether the node is among the shape's.
	eligible [][]bool
	// limits[shape][node] is how many members a node was found to take, where that was measured.
	limits []map[int]int

	// tasks and quotas are what has been chosen so far, and packed is one way to
	// meet them in the model. It leaves the spare room.
	tasks  []*task
	quotas []quota
	packed []batch
	spare  room

	// trials are the members that are placed on trial. They leave the free room.
	trials []trial
	free   room
}

// task is a lot whose nodes have been chosen.
type task struct {
	*Lot
	nodes []int
	// placed is how many of its members are on trial.
	placed int
	// stuck is set when the fast path has left members of it over.
	stuck bool
}

// quota asks for a number of members from some tasks. Quotas nest as groups do,
// and an inner one comes before the one around it.
type quota struct {
	tasks []*task
	need  int
}

// batch is some members of a task on one node.
type batch struct {
	task  *task
	node  int
	count int
}

func newSearch(cluster WhatIf, problem Problem) *search {
	s := &search{
		Problem: problem,
		cluster: cluster,
		budget:  budget{total: problem.Budget, elsewhere: cluster.Steps, own: -cluster.Steps(), gaveUp: problem.Resume.gaveUp},
		limits:  make([]map[int]int, len(problem.Shapes)),
		spare:   newRoom(problem.Nodes),
		free:    newRoom(problem.Nodes),
	}
	picking := 0
	for _, shape := range problem.Shapes {
		eligible := make([]bool, len(problem.Nodes))
		for _, node := range shape.Nodes {
			eligible[node] = true
		}
		s.eligible = append(s.eligible, eligible)
		s.drawn = s.drawn || shape.Drawn
		if shape.Picks {
			picking++
		}
	}
	s.contested = picking > 1
	return s
}

// run searches once. If it succeeds, the plan is left on trial.
func (s *search) run() bool {
	s.firstTry = true
	return s.choose(s.Root, s.everywhere(), s.realize)
}

func (s *search) everywhere() []int {
	nodes := make([]int, len(s.Nodes))
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}

// newTasks confines lots to a scope.
func (s *search) newTasks(lots []*Lot, scope []int) []*task {
	tasks := make([]*task, len(lots))
	for i, lot := range lots {
		nodes := s.Shapes[lot.Shape].Nodes
		if len(scope) < len(s.Nodes) {
			nodes = slices.DeleteFunc(slices.Clone(scope), func(node int) bool { return !s.eligible[lot.Shape][node] })
		}
		tasks[i] = &task{Lot: lot, nodes: nodes}
	}
	return tasks
}

// slots returns an upper bound on the members of a shape that fit in a node's room.
func (s *search) slots(shape, node int, r room) int {
	if !s.eligible[shape][node] {
		return 0
	}
	n := Times(s.Shapes[shape].Demand, r[node])
	if limit, measured := s.limits[shape][node]; measured {
		return min(n, limit)
	}
	return n
}

func (g *Group) hasPreference() bool {
	return g.Preferred != nil || slices.ContainsFunc(g.Parts, (*Group).hasPreference)
}

// AllLots returns the lots of a group and of its parts.
func (g *Group) AllLots() []*Lot {
	lots := slices.Clone(g.Lots)
	for _, part := range g.Parts {
		lots = append(lots, part.AllLots()...)
	}
	return lots
}

// Least returns the fewest members that can satisfy a group.
func (g *Group) Least() int {
	parts := make([]int, len(g.Parts))
	for i, part := range g.Parts {
		parts[i] = part.Least()
	}
	slices.Sort(parts)
	sum := 0
	for _, n := range parts[:min(g.NeedParts, len(parts))] {
		sum += n
	}
	return max(g.Need, sum)
}

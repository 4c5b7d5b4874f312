package placement

import "slices"

// Plan looks for room for a gang. It leaves the cluster as it found it.
func Plan(cluster WhatIf, problem Problem) Result {
	s := newSearch(cluster, problem)
	if s.run() {
		plan := s.undoAll()
		// Preferences come second, so that they can never cost a gang its start.
		s.preferring = true
		if problem.Root.hasPreference() && s.run() {
			plan = s.undoAll()
		}
		return Result{Verdict: Placed, Steps: plan}
	}

	s.spare = s.free // bestEffort does not use the model.
	shortfall := s.bestEffort(problem.Root, s.everywhere(), Shortfall{})
	result := Result{Verdict: NoFit, Steps: s.undoAll()}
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
	stepBudget
	// preferring is set when preferred topologies are followed.
	preferring bool
	// nonMonotonic is set when any shape is Drawn, and orderSensitive when several have Picks set.
	nonMonotonic, orderSensitive bool
	// rest is where the search has stopped, if it is to be resumed.
	rest Cursor

	// eligible[shape][node] says whether the node is among the shape's.
	eligible [][]bool
	// limits[shape][node] is how many members a node was found to take, where that was measured.
	limits []map[int]int

	// tasks and requirements are what has been chosen so far, and packed is one way to meet them in the
	// model. spare is the room that is left beside packed.
	tasks        []*task
	requirements []requirement
	packed       []batch
	spare        room

	// trials are the members that are placed on trial, and free is the room that is left beside them.
	trials []trial
	free   room
}

// task is members of one shape, with the nodes that the chosen domains leave them.
type task struct {
	*ShapeCount
	nodes []int
	// placed is how many of its members are on trial.
	placed int
	// stuck is set when a greedy pass could not place all its members.
	stuck bool
}

// requirement asks for a number of members from some tasks. Requirements nest as groups do, and an
// inner one comes before the one around it.
type requirement struct {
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
		Problem:    problem,
		cluster:    cluster,
		stepBudget: stepBudget{total: problem.Budget, whatIfSteps: cluster.Steps, own: -cluster.Steps(), gaveUp: problem.Resume.gaveUp},
		limits:     make([]map[int]int, len(problem.Shapes)),
		spare:      newRoom(problem.Nodes),
		free:       newRoom(problem.Nodes),
	}
	picking := 0
	for _, shape := range problem.Shapes {
		eligible := make([]bool, len(problem.Nodes))
		for _, node := range shape.Nodes {
			eligible[node] = true
		}
		s.eligible = append(s.eligible, eligible)
		s.nonMonotonic = s.nonMonotonic || shape.Drawn
		if shape.Picks {
			picking++
		}
	}
	s.orderSensitive = picking > 1
	return s
}

// run searches once. If it succeeds, the plan is left on trial.
func (s *search) run() bool {
	s.firstTry = true
	return s.choose(s.Root, s.everywhere(), s.placeTasks)
}

func (s *search) everywhere() []int {
	nodes := make([]int, len(s.Nodes))
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}

// newTasks confines members to the nodes of a scope.
func (s *search) newTasks(shapeCounts []*ShapeCount, scope []int) []*task {
	tasks := make([]*task, len(shapeCounts))
	for i, members := range shapeCounts {
		nodes := s.Shapes[members.Shape].Nodes
		if len(scope) < len(s.Nodes) {
			nodes = slices.DeleteFunc(slices.Clone(scope), func(node int) bool { return !s.eligible[members.Shape][node] })
		}
		tasks[i] = &task{ShapeCount: members, nodes: nodes}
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

// AllShapeCounts returns the members of a group and of its parts.
func (g *Group) AllShapeCounts() []*ShapeCount {
	shapeCounts := slices.Clone(g.Lots)
	for _, part := range g.Parts {
		shapeCounts = append(shapeCounts, part.AllShapeCounts()...)
	}
	return shapeCounts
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

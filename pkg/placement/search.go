package placement

import "slices"

// Plan looks for room for a gang. It leaves the cluster as it found it.
func Plan(cluster WhatIf, problem Problem) (result Result) {
	s := newSearch(cluster, problem)
	defer func() { result.OwnSteps, result.ChargedSteps = s.own, s.charged }()
	if s.runWithPreferences() || s.run(problem.Budget) {
		return Result{Verdict: Placed, Steps: s.inRankOrder(s.undoAll())}
	}

	s.spare = s.free // bestEffort does not use the model.
	shortfall := s.bestEffort(problem.Root, s.everywhere(), Shortfall{})
	result = Result{Verdict: NoFit, Steps: s.undoAll()}
	switch {
	case shortfall == nil:
		result.Verdict, result.Steps = Placed, s.inRankOrder(result.Steps)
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
	// charged is what all runs have spent.
	charged int
	// preferring is set when preferred topologies and the Tree are followed.
	preferring bool
	// nonMonotonic is set when any shape is Drawn, and orderSensitive when several have Picks set.
	nonMonotonic, orderSensitive bool
	// rest is where the search has stopped, if it is to be resumed.
	rest Cursor

	// eligible[shape][node] says whether the node is among the shape's.
	eligible [][]bool
	// limits[shape][node] is how many members a node was found to take, where that was measured.
	limits []map[int]int
	// divisions has the latest for each topology.
	divisions []*division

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
	// narrowed is set if the Tree has chosen those nodes.
	narrowed bool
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
		Problem: problem,
		cluster: cluster,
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
		s.nonMonotonic = s.nonMonotonic || shape.Drawn
		if shape.Picks {
			picking++
		}
	}
	s.orderSensitive = picking > 1
	return s
}

// run searches once. If it succeeds, the plan is left on trial.
func (s *search) run(budget int) bool {
	s.stepBudget = stepBudget{total: budget, whatIfSteps: s.cluster.Steps, own: s.own, before: s.own + s.cluster.Steps(), firstTry: true, gaveUp: s.Resume.gaveUp}
	defer func() { s.charged += s.spent() }()
	return s.choose(s.Root, scope{nodes: s.everywhere()}, s.placeTasks)
}

// runWithPreferences has a budget of its own, so that preferences can never cost a gang its start.
func (s *search) runWithPreferences() bool {
	if s.Resume != (Cursor{}) || !s.Root.hasPreference() && !s.followsTree(s.Root) {
		return false
	}
	s.preferring = true
	defer func() { s.preferring = false }()
	return s.run(s.Budget / 2)
}

func (s *search) everywhere() []int {
	nodes := make([]int, len(s.Nodes))
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}

// newTasks confines members to the nodes of a scope.
func (s *search) newTasks(shapeCounts []*ShapeCount, in scope) []*task {
	tasks := make([]*task, len(shapeCounts))
	for i, members := range shapeCounts {
		shape, allowed := &s.Shapes[members.Shape], in.nodes
		t := &task{ShapeCount: members, nodes: shape.Nodes, narrowed: shape.Compact && in.narrowed != nil}
		if t.narrowed {
			allowed = in.narrowed
		}
		if len(allowed) < len(s.Nodes) {
			t.nodes = slices.DeleteFunc(slices.Clone(allowed), func(node int) bool { return !s.eligible[members.Shape][node] })
		}
		tasks[i] = t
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

// slotBound bounds the members of several shapes together that fit on a node.
type slotBound struct {
	*search
	shapes []int
	// least is the smallest demand for each quantity.
	least []int64
}

func (s *search) newSlotBound(shapeCounts []*ShapeCount) slotBound {
	b := slotBound{search: s}
	for _, members := range shapeCounts {
		b.shapes = append(b.shapes, members.Shape)
	}
	slices.Sort(b.shapes)
	b.shapes = slices.Compact(b.shapes)
	for _, shape := range b.shapes {
		if b.least == nil {
			b.least = slices.Clone(s.Shapes[shape].Demand)
		}
		for d, amount := range s.Shapes[shape].Demand {
			b.least[d] = min(b.least[d], amount)
		}
	}
	return b
}

func (b slotBound) on(node int, r room) (slots int) {
	if len(b.shapes) == 1 {
		return b.slots(b.shapes[0], node, r)
	}
	most := Times(b.least, r[node])
	for i := 0; i < len(b.shapes) && slots < most; i++ {
		slots += b.slots(b.shapes[i], node, r)
	}
	return min(slots, most)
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

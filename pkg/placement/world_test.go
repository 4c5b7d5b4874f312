package placement

import (
	"slices"
	"testing"
)

// world is a small cluster with rules like kube-scheduler's, written plainly.
type world struct {
	nodes  []node
	kinds  []kind
	placed []placed
	steps  int
}

type node struct {
	free       []int64
	zone, rack int
	special    bool
	// devices are known to Fits, but not to the model.
	devices int
}

type kind struct {
	demand       []int64
	needsSpecial bool
	devices      int
	near, apart  *term
	// spread keeps the kind's count in the zones within one of each other.
	spread bool
}

// term is about the members of a kind in the same zone, or else on the same node.
type term struct {
	kind int
	zone bool
}

type placed struct{ kind, node int }

func (w *world) together(t *term, a, b int) bool {
	return a == b || t.zone && w.nodes[a].zone == w.nodes[b].zone
}

func (w *world) left(n int) (free []int64, devices int) {
	free, devices = slices.Clone(w.nodes[n].free), w.nodes[n].devices
	for _, p := range w.placed {
		if p.node == n {
			take(free, w.kinds[p.kind].demand, 1)
			devices -= w.kinds[p.kind].devices
		}
	}
	return free, devices
}

func (w *world) hasRoom(k, n int) bool {
	free, devices := w.left(n)
	for d, amount := range w.kinds[k].demand {
		if amount > free[d] {
			return false
		}
	}
	return devices >= w.kinds[k].devices && (w.nodes[n].special || !w.kinds[k].needsSpecial)
}

func (w *world) Fits(k, n int) bool {
	w.steps += 50
	me := w.kinds[k]
	attracted, anyTarget := false, false
	inZone := map[int]int{}
	for _, p := range w.placed {
		other := w.kinds[p.kind]
		if me.apart != nil && me.apart.kind == p.kind && w.together(me.apart, n, p.node) ||
			other.apart != nil && other.apart.kind == k && w.together(other.apart, n, p.node) {
			return false
		}
		if me.near != nil && me.near.kind == p.kind {
			anyTarget, attracted = true, attracted || w.together(me.near, n, p.node)
		}
		if p.kind == k {
			inZone[w.nodes[p.node].zone]++
		}
	}
	// The first of members that are drawn to each other may go anywhere.
	if me.near != nil && !attracted && (anyTarget || me.near.kind != k) {
		return false
	}
	if me.spread && slices.ContainsFunc(w.nodes, func(other node) bool { return inZone[other.zone] < inZone[w.nodes[n].zone] }) {
		return false
	}
	return w.hasRoom(k, n)
}

func (w *world) Survey(k int, nodes []int) (candidates []Candidate) {
	for _, n := range nodes {
		w.steps += 50
		candidates = append(candidates, Candidate{Node: n, Score: w.Score(k, n)})
	}
	return candidates
}

// Score prefers the emptiest node, as kube-scheduler does.
func (w *world) Score(_, n int) int64 {
	free, _ := w.left(n)
	return free[0]
}

func (w *world) Place(k, n int) { w.placed = append(w.placed, placed{k, n}) }
func (w *world) Undo()          { w.placed = w.placed[:len(w.placed)-1] }
func (w *world) Steps() int     { return w.steps }

// defaultBudget is that of MusterArgs.
const defaultBudget = 2_000_000

func (w *world) problem(root *Group) Problem {
	p := Problem{Root: root, Budget: defaultBudget}
	for _, n := range w.nodes {
		p.Nodes = append(p.Nodes, Node{Free: n.free, Twins: 1 + n.zone + 100*n.devices})
	}
	for k, kind := range w.kinds {
		shape := Shape{Demand: kind.demand, Drawn: kind.near != nil || kind.spread}
		for n := range w.nodes {
			if w.hasRoom(k, n) {
				shape.Nodes = append(shape.Nodes, n)
			}
		}
		p.Shapes = append(p.Shapes, shape)
	}
	return p
}

func (w *world) topology(of func(node) int) *Topology {
	t := &Topology{}
	for _, n := range w.nodes {
		t.Domains = append(t.Domains, of(n))
	}
	return t
}

func (w *world) zones() *Topology { return w.topology(func(n node) int { return n.zone }) }
func (w *world) racks() *Topology { return w.topology(func(n node) int { return n.rack }) }

// solve plans, and checks that a plan is valid and that the world is as it was.
func (w *world) solve(t testing.TB, p Problem) Result {
	t.Helper()
	result := Plan(w, p)
	if len(w.placed) > 0 {
		t.Fatalf("%d members were left on trial", len(w.placed))
	}
	for _, step := range result.Steps {
		if !w.Fits(step.Lot.Shape, step.Node) {
			t.Fatalf("step %d of %v does not fit", len(w.placed), w.placed)
		}
		w.Place(step.Lot.Shape, step.Node)
	}
	w.placed = nil
	if ok, _ := satisfies(p.Root, result.Steps); ok != (result.Verdict == Placed) {
		t.Fatalf("the verdict is %d, but that the steps satisfy the gang is %t", result.Verdict, ok)
	}
	return result
}

// satisfies reports whether steps satisfy a group, and returns the nodes of its members.
func satisfies(g *Group, steps []Step) (ok bool, nodes []int) {
	ok = true
	for _, lot := range g.Lots {
		before := len(nodes)
		for _, step := range steps {
			if step.Lot == lot {
				nodes = append(nodes, step.Node)
			}
		}
		ok = ok && len(nodes)-before <= lot.Count
	}
	parts := 0
	for _, part := range g.Parts {
		whole, used := satisfies(part, steps)
		if whole {
			parts++
		}
		ok = ok && (whole || len(used) == 0)
		nodes = append(nodes, used...)
	}
	if t := g.Required; t != nil {
		for _, n := range nodes {
			d := t.Domains[n]
			ok = ok && d != NoDomain && d == t.Domains[nodes[0]] && (len(t.Home) == 0 || d == t.Home[0])
		}
	}
	return ok && parts >= g.NeedParts && len(nodes) >= g.Need, nodes
}

// whole is a group that needs all its members, given as a count for each shape.
func whole(counts ...int) *Group {
	g := &Group{}
	for shape, count := range counts {
		if count > 0 {
			g.Lots = append(g.Lots, &Lot{Shape: shape, Count: count})
			g.Need += count
		}
	}
	return g
}

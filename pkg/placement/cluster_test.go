package placement

import (
	"slices"
	"testing"
)

// fakeCluster is a small cluster with rules like kube-scheduler's, written plainly.
type fakeCluster struct {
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

func (c *fakeCluster) together(t *term, a, b int) bool {
	return a == b || t.zone && c.nodes[a].zone == c.nodes[b].zone
}

func (c *fakeCluster) left(n int) (free []int64, devices int) {
	free, devices = slices.Clone(c.nodes[n].free), c.nodes[n].devices
	for _, p := range c.placed {
		if p.node == n {
			take(free, c.kinds[p.kind].demand, 1)
			devices -= c.kinds[p.kind].devices
		}
	}
	return free, devices
}

func (c *fakeCluster) hasRoom(k, n int) bool {
	free, devices := c.left(n)
	for d, amount := range c.kinds[k].demand {
		if amount > free[d] {
			return false
		}
	}
	return devices >= c.kinds[k].devices && (c.nodes[n].special || !c.kinds[k].needsSpecial)
}

func (c *fakeCluster) Fits(k, n int) bool {
	c.steps += 50
	me := c.kinds[k]
	attracted, anyTarget := false, false
	inZone := map[int]int{}
	for _, p := range c.placed {
		other := c.kinds[p.kind]
		if me.apart != nil && me.apart.kind == p.kind && c.together(me.apart, n, p.node) ||
			other.apart != nil && other.apart.kind == k && c.together(other.apart, n, p.node) {
			return false
		}
		if me.near != nil && me.near.kind == p.kind {
			anyTarget, attracted = true, attracted || c.together(me.near, n, p.node)
		}
		if p.kind == k {
			inZone[c.nodes[p.node].zone]++
		}
	}
	// The first of members with affinity to each other may go anywhere.
	if me.near != nil && !attracted && (anyTarget || me.near.kind != k) {
		return false
	}
	if me.spread && slices.ContainsFunc(c.nodes, func(other node) bool { return inZone[other.zone] < inZone[c.nodes[n].zone] }) {
		return false
	}
	return c.hasRoom(k, n)
}

func (c *fakeCluster) Survey(k int, nodes []int) (scores []NodeScore) {
	for _, n := range nodes {
		c.steps += 50
		scores = append(scores, NodeScore{Node: n, Score: c.Score(k, n)})
	}
	return scores
}

// Score prefers the emptiest node, as kube-scheduler does.
func (c *fakeCluster) Score(_, n int) int64 {
	free, _ := c.left(n)
	return free[0]
}

func (c *fakeCluster) Place(k, n int) { c.placed = append(c.placed, placed{k, n}) }
func (c *fakeCluster) Undo()          { c.placed = c.placed[:len(c.placed)-1] }
func (c *fakeCluster) Steps() int     { return c.steps }

// defaultBudget is that of MusterArgs.
const defaultBudget = 2_000_000

func (c *fakeCluster) problem(root *Group) Problem {
	p := Problem{Root: root, Budget: defaultBudget}
	for _, n := range c.nodes {
		p.Nodes = append(p.Nodes, Node{Free: n.free, Twins: 1 + n.zone + 100*n.devices})
	}
	for k, kind := range c.kinds {
		shape := Shape{Demand: kind.demand, Drawn: kind.near != nil || kind.spread}
		for n := range c.nodes {
			if c.hasRoom(k, n) {
				shape.Nodes = append(shape.Nodes, n)
			}
		}
		p.Shapes = append(p.Shapes, shape)
	}
	return p
}

func (c *fakeCluster) topology(of func(node) int) *Topology {
	t := &Topology{}
	for _, n := range c.nodes {
		t.Domains = append(t.Domains, of(n))
	}
	return t
}

func (c *fakeCluster) zones() *Topology { return c.topology(func(n node) int { return n.zone }) }
func (c *fakeCluster) racks() *Topology { return c.topology(func(n node) int { return n.rack }) }

// solve plans, and checks that a plan is valid and that the cluster is as it was.
func (c *fakeCluster) solve(t testing.TB, p Problem) Result {
	t.Helper()
	result := Plan(c, p)
	if len(c.placed) > 0 {
		t.Fatalf("%d members were left on trial", len(c.placed))
	}
	for _, step := range result.Steps {
		if !c.Fits(step.Lot.Shape, step.Node) {
			t.Fatalf("step %d of %v does not fit", len(c.placed), c.placed)
		}
		c.Place(step.Lot.Shape, step.Node)
	}
	c.placed = nil
	if ok, _ := satisfies(p.Root, result.Steps); ok != (result.Verdict == Placed) {
		t.Fatalf("the verdict is %d, but that the steps satisfy the gang is %t", result.Verdict, ok)
	}
	return result
}

// satisfies reports whether steps satisfy a group, and returns the nodes of its members.
func satisfies(g *Group, steps []Step) (ok bool, nodes []int) {
	ok = true
	for _, members := range g.Lots {
		before := len(nodes)
		for _, step := range steps {
			if step.Lot == members {
				nodes = append(nodes, step.Node)
			}
		}
		ok = ok && len(nodes)-before <= members.Count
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
			g.Lots = append(g.Lots, &ShapeCount{Shape: shape, Count: count})
			g.Need += count
		}
	}
	return g
}

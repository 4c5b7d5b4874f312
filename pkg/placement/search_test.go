package placement

import (
	"maps"
	"slices"
	"testing"
)

// racked makes racks of nodes that each take one member of kind 0.
func racked(sizes ...int) *fakeCluster {
	c := &fakeCluster{kinds: []kind{{demand: []int64{1}}}}
	for rack, size := range sizes {
		c.nodes = append(c.nodes, slices.Repeat([]node{{free: []int64{1}, rack: rack, zone: rack / 2}}, size)...)
	}
	return c
}

func (c *fakeCluster) perRack(r Result) map[int]int {
	counts := map[int]int{}
	for _, step := range r.Steps {
		counts[c.nodes[step.Node].rack]++
	}
	return counts
}

func TestTopologyChoosesDomains(t *testing.T) {
	for name, test := range map[string]struct {
		racks  []int
		size   int
		refine func(*fakeCluster, *Group)
		want   map[int]int
	}{
		"the tightest that fits": {
			[]int{2, 5, 3, 4}, 3, func(c *fakeCluster, g *Group) { g.Required = c.racks() }, map[int]int{2: 3},
		},
		"that of the bound members": {
			[]int{3, 5}, 3, func(c *fakeCluster, g *Group) { g.Required = c.racks(); g.Required.Home = []int{1} }, map[int]int{1: 3},
		},
		"one with room for the surplus too": {
			[]int{2, 4, 5}, 4, func(c *fakeCluster, g *Group) { g.Required, g.Need = c.racks(), 2 }, map[int]int{1: 2},
		},
		"as few as can be, the last one tight": {
			[]int{1, 4, 2, 5, 3}, 11, func(c *fakeCluster, g *Group) { g.Preferred = c.racks() }, map[int]int{3: 5, 1: 4, 2: 2},
		},
		"those in use before any other": {
			[]int{5, 2, 1}, 3, func(c *fakeCluster, g *Group) { g.Preferred = c.racks(); g.Preferred.Home = []int{1} }, map[int]int{1: 2, 2: 1},
		},
		"the zone in which one rack is enough": {
			[]int{2, 2, 4, 3}, 4, func(c *fakeCluster, g *Group) { g.Required, g.Preferred = c.zones(), c.racks() }, map[int]int{2: 4},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, g := racked(test.racks...), whole(test.size)
			test.refine(c, g)
			if got := c.perRack(c.solve(t, c.problem(g))); !maps.Equal(got, test.want) {
				t.Errorf("members by rack: %v, want %v", got, test.want)
			}
		})
	}
}

func TestShortfallNamesTheBestDomain(t *testing.T) {
	c, g := racked(2, 4, 3), whole(5)
	g.Required = c.racks()
	result := c.solve(t, c.problem(g))
	if s := result.Shortfall; result.Verdict != NoFit || s.Confined != g || s.Domain != 1 || s.Fit != 4 || !slices.Equal(s.Left, []ShapeCount{{Count: 1}}) {
		t.Errorf("verdict %d, shortfall %+v", result.Verdict, s)
	}
}

func replicas(c *fakeCluster, count, size int) *Group {
	g, racks := &Group{NeedParts: count}, c.racks()
	for range count {
		part := whole(size)
		part.Required = racks
		g.Parts = append(g.Parts, part)
	}
	return g
}

func TestLargeCasesNeedNoBudget(t *testing.T) {
	for name, test := range map[string]struct {
		build func() (*fakeCluster, *Group)
		want  Verdict
	}{
		"a gang that fits":    {func() (*fakeCluster, *Group) { return racked(300), whole(300) }, Placed},
		"one member too many": {func() (*fakeCluster, *Group) { return racked(300), whole(301) }, NoFit},
		"a replica for each rack": {func() (*fakeCluster, *Group) {
			c := racked(slices.Repeat([]int{7}, 30)...)
			return c, replicas(c, 30, 4)
		}, Placed},
		"one replica too many, though the nodes add up": {func() (*fakeCluster, *Group) {
			c := racked(slices.Repeat([]int{7}, 30)...)
			return c, replicas(c, 31, 4)
		}, NoFit},
		"devices that only the last rack has enough of": {func() (*fakeCluster, *Group) {
			c, g := racked(slices.Repeat([]int{4}, 30)...), whole(6)
			for n := range c.nodes {
				c.nodes[n].free, c.nodes[n].devices = []int64{8}, 1+n/116
			}
			c.kinds[0].devices, g.Required = 1, c.racks()
			return c, g
		}, Placed},
	} {
		t.Run(name, func(t *testing.T) {
			c, g := test.build()
			problem := c.problem(g)
			problem.Budget = 0
			result := c.solve(t, problem)
			for result.Rest != (Cursor{}) {
				problem.Resume = result.Rest
				result = c.solve(t, problem)
			}
			if got := result.Verdict; got != test.want {
				t.Errorf("the verdict is %d, want %d", got, test.want)
			}
		})
	}
}

func TestHardGangStopsAtItsBudget(t *testing.T) {
	// Twelve members that keep a zone each to themselves, and eleven zones of nodes that all differ.
	c := &fakeCluster{kinds: []kind{{demand: []int64{1}, apart: &term{zone: true}}}}
	for n := range 44 {
		c.nodes = append(c.nodes, node{free: []int64{int64(1 + n)}, zone: n / 4})
	}
	problem := c.problem(whole(12))
	problem.Budget = 100_000
	if verdict := Plan(c, problem).Verdict; verdict != GaveUp {
		t.Errorf("the verdict is %d, want that it gave up", verdict)
	}
	if c.steps > 2*problem.Budget {
		t.Errorf("trials cost %d steps, with a budget of %d", c.steps, problem.Budget)
	}
}

func TestSearchOfDomainsThatAllFailPausesAndThenConcludes(t *testing.T) {
	// Every rack has room by the model, but no two members may share one.
	c, g := racked(slices.Repeat([]int{2}, 500)...), whole(2)
	c.kinds[0].apart, g.Required = &term{zone: true}, c.racks()
	problem := c.problem(g)
	problem.Budget = 20_000
	for searches := 1; ; searches++ {
		before := c.steps
		result := Plan(c, problem)
		if cost := c.steps - before; cost > 3*problem.Budget || searches > 500 {
			t.Fatalf("search %d cost %d steps, with a budget of %d", searches, cost, problem.Budget)
		}
		if problem.Resume = result.Rest; result.Rest == (Cursor{}) {
			if searches == 1 || result.Verdict == Placed {
				t.Errorf("the verdict is %d after %d searches", result.Verdict, searches)
			}
			return
		}
	}
}

func TestRoomThatAddsUpBeyondAnInt64IsNoProofAgainstAGang(t *testing.T) {
	const unit = 1 << 60
	c := &fakeCluster{
		nodes: slices.Repeat([]node{{free: []int64{6 * unit}}}, 2),
		kinds: []kind{{demand: []int64{3 * unit}}, {demand: []int64{2 * unit}}},
	}
	if result := c.solve(t, c.problem(whole(2, 3))); result.Verdict != Placed {
		t.Errorf("the verdict is %d", result.Verdict)
	}
}

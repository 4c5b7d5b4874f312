package placement

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// onTree makes all shapes compact on the tree of zones and racks.
func (c *fakeCluster) onTree(root *Group) Problem {
	p := c.problem(root)
	p.Tree = NewTree(c.zones().Domains, c.racks().Domains)
	for i := range p.Shapes {
		p.Shapes[i].Compact = true
	}
	return p
}

// ranked numbers a group's lots, and returns a function that lists the nodes of a plan by rank.
func ranked(root *Group) (nodesByRank func([]Step) []int) {
	rank := 0
	for _, lot := range root.AllShapeCounts() {
		lot.Rank, rank = rank, rank+lot.Count
	}
	return func(steps []Step) (nodes []int) {
		byRank := func(a, b Step) int { return cmp.Compare(a.Lot.Rank+a.Member, b.Lot.Rank+b.Member) }
		for _, step := range slices.SortedFunc(slices.Values(steps), byRank) {
			nodes = append(nodes, step.Node)
		}
		return nodes
	}
}

func TestTreeChoosesDomains(t *testing.T) {
	use := func(nodes ...int) func(*fakeCluster, *Problem) {
		return func(_ *fakeCluster, p *Problem) {
			for _, node := range nodes {
				p.Nodes[node].Used, p.Nodes[node].Free = true, []int64{0}
			}
		}
	}
	// Racks 0 and 1 are in one zone, 2 and 3 in the next.
	for name, test := range map[string]struct {
		racks  []int
		size   int
		refine func(*fakeCluster, *Problem)
		want   map[int]int
	}{
		"the tightest rack that holds it":           {[]int{2, 5, 3, 4}, 3, nil, map[int]int{2: 3}},
		"the tightest zone, if no rack does":        {[]int{4, 4, 3, 2}, 5, nil, map[int]int{2: 3, 3: 2}},
		"one zone before fewer racks":               {[]int{4, 0, 4, 0, 3, 3}, 6, nil, map[int]int{4: 3, 5: 3}},
		"the zones whose racks are fewest":          {[]int{4, 4, 2, 2, 4, 0}, 12, nil, map[int]int{0: 4, 1: 4, 4: 4}},
		"a rack in use, not a smaller whole one":    {[]int{3, 6}, 2, use(3), map[int]int{1: 2}},
		"a whole rack that it fills":                {[]int{2, 6}, 2, use(2), map[int]int{0: 2}},
		"a whole rack in the zone that is in use":   {[]int{2, 2, 2, 2}, 2, use(4, 5), map[int]int{3: 2}},
		"one member, in the rack that is in use":    {[]int{2, 2, 4, 4}, 1, use(8), map[int]int{3: 1}},
		"room for those that follow":                {[]int{2, 4}, 1, func(_ *fakeCluster, p *Problem) { p.Following = 2 }, map[int]int{1: 1}},
		"not where the members would rather not be": {[]int{2, 3}, 2, func(_ *fakeCluster, p *Problem) { p.Nodes[0].Disfavoured = true }, map[int]int{1: 2}},
		"near its ranks, not where the others are": {[]int{3, 1, 2, 2}, 1, func(c *fakeCluster, p *Problem) {
			use(0, 4, 5)(c, p)
			p.Placed, p.Near = []int{0, 4, 5}, map[*ShapeCount][]int{p.Root.Lots[0]: {5}}
		}, map[int]int{3: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			c := racked(test.racks...)
			p := c.onTree(whole(test.size))
			if test.refine != nil {
				test.refine(c, &p)
			}
			if got := c.perRack(c.solve(t, p)); !maps.Equal(got, test.want) {
				t.Errorf("members by rack: %v, want %v", got, test.want)
			}
		})
	}
}

func TestMemberThatIsNotCompactDoesNotWidenTheSpan(t *testing.T) {
	c := racked(2, 2, 3, 1)
	c.nodes[7].special, c.kinds = true, append(c.kinds, kind{demand: []int64{1}, needsSpecial: true})
	p := c.onTree(whole(2, 1))
	p.Shapes[1].Compact = false
	if got, want := c.perRack(c.solve(t, p)), (map[int]int{0: 2, 3: 1}); !maps.Equal(got, want) {
		t.Errorf("members by rack: %v, want %v", got, want)
	}
}

// randomTree has racks in zones, of which some nodes lack either.
func randomTree(r *rand.Rand) *fakeCluster {
	c := &fakeCluster{kinds: []kind{{demand: []int64{1}}}}
	for range 4 + r.IntN(5) {
		n := node{free: []int64{r.Int64N(3)}, rack: r.IntN(6), special: r.IntN(4) > 0}
		switch n.zone = n.rack / 2; {
		case r.IntN(10) == 0:
			n.zone, n.rack = NoDomain, NoDomain
		case n.rack == 5:
			n.zone = NoDomain
		}
		c.nodes = append(c.nodes, n)
	}
	return c
}

// randomRanks makes a gang whose members must all start: plain, with a master of another shape, in segments, or with a role in one rack.
func randomRanks(r *rand.Rand, c *fakeCluster) (g *Group, uniform bool) {
	switch size := 2 + r.IntN(5); r.IntN(5) {
	case 0:
		c.kinds = append(c.kinds, kind{demand: []int64{1}, needsSpecial: true})
		return &Group{NeedParts: 2, Parts: []*Group{whole(0, 1), whole(size - 1)}}, false
	case 1:
		return replicas(c, 2+r.IntN(2), 2), true
	case 2:
		role := whole(size - 1)
		role.Required = c.racks()
		return &Group{NeedParts: 2, Parts: []*Group{whole(1), role}}, false
	case 3:
		g = whole(size)
		g.Required = c.zones()
		return g, true
	default:
		return whole(size), true
	}
}

// everyPlan calls visit with each placement of all members of a group. Their kinds must have no rules between pods.
func everyPlan(c *fakeCluster, root *Group, visit func(nodes []int)) {
	var members []*ShapeCount
	for _, lot := range root.AllShapeCounts() {
		members = append(members, slices.Repeat([]*ShapeCount{lot}, lot.Count)...)
	}
	var extend func(steps []Step)
	extend = func(steps []Step) {
		if len(steps) == len(members) {
			if ok, nodes := satisfies(root, steps); ok {
				visit(nodes)
			}
			return
		}
		lot, from := members[len(steps)], 0
		if len(steps) > 0 && steps[len(steps)-1].Lot == lot {
			from = steps[len(steps)-1].Node
		}
		for n := from; n < len(c.nodes); n++ {
			if c.Fits(lot.Shape, n) {
				c.Place(lot.Shape, n)
				extend(append(steps, Step{Lot: lot, Node: n}))
				c.Undo()
			}
		}
	}
	extend(nil)
}

// spanOf returns the narrowest level that has all nodes in one domain, or -1, and their number of domains on each level.
func spanOf(tree Tree, nodes []int) (narrowest int, domains []int) {
	narrowest = -1
	for i, level := range tree {
		if domains = append(domains, len(domainsOf(level, nodes))); domains[i] == 1 {
			narrowest = i
		}
	}
	return narrowest, domains
}

func crossings(level, nodes []int) (crossed int) {
	for i := range nodes[1:] {
		if level[nodes[i]] != level[nodes[i+1]] {
			crossed++
		}
	}
	return crossed
}

func TestSpanAndRanksAgreeWithTheOracle(t *testing.T) {
	placed := 0
	for seed := range uint64(*oracleSeeds) {
		r := rand.New(rand.NewPCG(seed, 1))
		c := randomTree(r)
		root, uniform := randomRanks(r, c)
		nodesByRank, p := ranked(root), c.onTree(root)
		result := c.solve(t, p)
		nodes := nodesByRank(result.Steps)
		level, domains := spanOf(p.Tree, nodes)

		fits := false
		everyPlan(c, root, func(other []int) {
			if fits = true; result.Verdict != Placed {
				return
			}
			otherLevel, otherDomains := spanOf(p.Tree, other)
			sameDomain := otherLevel == level && (level < 0 || p.Tree[level][other[0]] == p.Tree[level][nodes[0]])
			if otherLevel > level || uniform && sameDomain && slices.Compare(otherDomains, domains) < 0 {
				t.Fatalf("seed %d: nodes %v span %v domains, but %v would span %v", seed, nodes, domains, other, otherDomains)
			}
		})
		if fits != (result.Verdict == Placed) {
			t.Fatalf("seed %d: the verdict is %d, but that it fits is %t", seed, result.Verdict, fits)
		}
		if !fits {
			continue
		}
		placed++
		// No order of ranks can enter a domain less than once.
		for i, level := range p.Tree {
			if crossed := crossings(level, nodes); crossed != domains[i]-1 {
				t.Fatalf("seed %d: ranks on nodes %v cross %d boundaries between %d domains of level %d", seed, nodes, crossed, domains[i], i)
			}
		}
	}
	if placed < *oracleSeeds/4 {
		t.Errorf("only %d gangs were placed", placed)
	}
}

func TestSegmentsOfAnotherShapeShareOneBound(t *testing.T) {
	c := racked(slices.Repeat([]int{7}, 30)...)
	c.kinds = append(c.kinds, kind{demand: []int64{1}})
	first := whole(3, 1)
	rest := replicas(c, 30, 4)
	first.Required = rest.Parts[0].Required
	p := c.onTree(&Group{NeedParts: 2, Parts: []*Group{first, rest}})
	p.Budget = 0
	if verdict := c.solve(t, p).Verdict; verdict != NoFit {
		t.Errorf("the verdict is %d", verdict)
	}
}

package placement

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var oracleSeeds = flag.Int("oracle-seeds", 4000, "how many random problems to compare with the oracle")

// oracle tries every member on every node in every order.
func oracle(c *fakeCluster, root *Group, shapeCounts []*ShapeCount, steps []Step, seen map[string]bool) bool {
	if ok, _ := satisfies(root, steps); ok {
		return true
	}
	counts := make([]byte, len(shapeCounts)*len(c.nodes))
	used := make([]int, len(shapeCounts))
	for _, step := range steps {
		i := slices.Index(shapeCounts, step.Lot)
		counts[i*len(c.nodes)+step.Node]++
		used[i]++
	}
	if seen[string(counts)] {
		return false
	}
	seen[string(counts)] = true
	for i, members := range shapeCounts {
		for n := range c.nodes {
			if used[i] < members.Count && c.Fits(members.Shape, n) {
				c.Place(members.Shape, n)
				found := oracle(c, root, shapeCounts, append(steps, Step{Lot: members, Node: n}), seen)
				if c.Undo(); found {
					return true
				}
			}
		}
	}
	return false
}

func randomCluster(r *rand.Rand) *fakeCluster {
	c := &fakeCluster{}
	one := func(in int) bool { return r.IntN(in) == 0 }
	for n := range 2 + r.IntN(4) {
		if n > 0 && one(3) {
			c.nodes = append(c.nodes, c.nodes[n-1])
			continue
		}
		c.nodes = append(c.nodes, node{
			free: []int64{2 + r.Int64N(7), 2 + r.Int64N(7)},
			zone: r.IntN(2), rack: r.IntN(4) - 1, special: one(2), devices: r.IntN(3),
		})
	}
	c.kinds = make([]kind, 1+r.IntN(4))
	for k := range c.kinds {
		kind := kind{demand: []int64{1 + r.Int64N(4), r.Int64N(4)}, needsSpecial: one(6), spread: one(10)}
		if one(6) {
			kind.devices = 1
		}
		if one(5) {
			kind.near = &term{kind: r.IntN(len(c.kinds)), zone: one(2)}
		}
		if one(5) {
			kind.apart = &term{kind: r.IntN(len(c.kinds)), zone: one(4)}
		}
		c.kinds[k] = kind
	}
	return c
}

// randomGroup makes a plain gang, one with roles, or a composite one, of about size members.
func randomGroup(r *rand.Rand, c *fakeCluster, size, depth int) *Group {
	g := &Group{}
	switch r.IntN(8) {
	case 0:
		g.Required = c.zones()
	case 1:
		g.Required = c.racks()
	case 2:
		g.Preferred = c.racks()
	}
	if g.Required != nil && r.IntN(6) == 0 {
		g.Required.Home = []int{r.IntN(2)}
	}
	if depth > 0 && size > 1 && r.IntN(2) == 0 {
		parts, roles := 2+r.IntN(2), r.IntN(2) == 0
		if roles {
			depth = 1
		}
		for range parts {
			g.Parts = append(g.Parts, randomGroup(r, c, max(size/parts, 1), depth-1))
		}
		g.NeedParts = 1 + r.IntN(parts)
		if roles {
			g.NeedParts, g.Need = parts, r.IntN(totalCount(g.AllShapeCounts())+1)
		}
		return g
	}
	for left := size; left > 0; {
		members := &ShapeCount{Shape: r.IntN(len(c.kinds)), Count: 1 + r.IntN(min(left, 3))}
		g.Lots, left = append(g.Lots, members), left-members.Count
	}
	g.Need = max(size-r.IntN(2)*r.IntN(3), 1)
	return g
}

func TestPlanAgreesWithTheOracle(t *testing.T) {
	verdicts := map[Verdict]int{}
	for seed := range uint64(*oracleSeeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := randomCluster(r)
		root := randomGroup(r, c, 2+r.IntN(5), 2)
		if seed%5 == 0 { // Segments, of which some may be left out.
			segments := replicas(c, 2+r.IntN(2), 2)
			root = &Group{Required: root.Required, Parts: segments.Parts, NeedParts: 2}
		}
		problem := func() Problem { return c.problem(root) }
		if seed%2 == 0 {
			problem = func() Problem { return c.onTree(root) }
		}
		want := NoFit
		if oracle(c, root, root.AllShapeCounts(), nil, map[string]bool{}) {
			want = Placed
		}
		result := c.solve(t, problem())
		if result.Verdict != want {
			t.Fatalf("seed %d: the verdict is %d, want %d", seed, result.Verdict, want)
		}
		if again := c.solve(t, problem()); !slices.Equal(again.Steps, result.Steps) {
			t.Fatalf("seed %d: two searches gave %v and %v", seed, result.Steps, again.Steps)
		}
		verdicts[want]++

		// However short the budget, "no fit" is said only of a gang that does not fit.
		short := problem()
		short.Budget = r.IntN(2000)
		if got := c.solve(t, short).Verdict; got != want && got != GaveUp {
			t.Fatalf("seed %d: with %d steps the verdict is %d, want %d", seed, short.Budget, got, want)
		}
	}
	if min(verdicts[Placed], verdicts[NoFit]) < *oracleSeeds/4 {
		t.Errorf("the problems are one-sided: %s", fmt.Sprint(verdicts))
	}
}

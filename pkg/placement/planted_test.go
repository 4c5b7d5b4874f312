package placement

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A planted problem is made by cutting nodes into pods, so it has a plan.
type generator func(r *rand.Rand) (*fakeCluster, *Group)

var generators = []struct {
	name     string
	generate generator
	// percent is how many must be found.
	percent int
}{
	{"16 pods, exact, 1 resource", cutExactly(1), 100},
	{"16 pods, exact, equal nodes", cutEqualNodes, 100},
	{"16 pods, exact, 2 resources", cutExactly(2), 100},
	{"256 pods, 4 shapes, 10% larger nodes", fourShapes(grownNodes), 99},
	{"256 pods, 4 shapes, 10% more nodes", fourShapes(moreNodes), 99},
	{"256 pods, 4 shapes, exact", fourShapes(func(*rand.Rand, *fakeCluster) {}), 99},
}

// cutExactly cuts 2 to 6 nodes at random into 8 to 16 pods, with nothing to spare.
func cutExactly(resources int) generator {
	return func(r *rand.Rand) (*fakeCluster, *Group) {
		c := &fakeCluster{nodes: make([]node, 2+r.IntN(5))}
		counts := make([]int, 8+r.IntN(9))
		for pod := range counts {
			n := pod
			if n >= len(c.nodes) {
				n = r.IntN(len(c.nodes))
			}
			demand := make([]int64, resources)
			for d := range demand {
				demand[d] = 1 + r.Int64N(64)
			}
			if c.nodes[n].free == nil {
				c.nodes[n].free = make([]int64, resources)
			}
			take(c.nodes[n].free, demand, -1)
			c.kinds, counts[pod] = append(c.kinds, kind{demand: demand}), 1
		}
		r.Shuffle(len(c.nodes), func(i, j int) { c.nodes[i], c.nodes[j] = c.nodes[j], c.nodes[i] })
		r.Shuffle(len(c.kinds), func(i, j int) { c.kinds[i], c.kinds[j] = c.kinds[j], c.kinds[i] })
		return c, whole(counts...)
	}
}

// cutEqualNodes cuts 4 or 5 nodes of 100 units into 4 or 3 pods each.
func cutEqualNodes(r *rand.Rand) (*fakeCluster, *Group) {
	c := &fakeCluster{nodes: make([]node, 4+r.IntN(2))}
	for n := range c.nodes {
		c.nodes[n].free = []int64{100}
		cuts := append([]int{-1, 99}, r.Perm(99)[:16/len(c.nodes)-1]...)
		slices.Sort(cuts)
		for i := 1; i < len(cuts); i++ {
			c.kinds = append(c.kinds, kind{demand: []int64{int64(cuts[i] - cuts[i-1])}})
		}
	}
	r.Shuffle(len(c.kinds), func(i, j int) { c.kinds[i], c.kinds[j] = c.kinds[j], c.kinds[i] })
	return c, whole(slices.Repeat([]int{1}, len(c.kinds))...)
}

// fourShapes builds nodes from 17 to 256 pods of four shapes in two resources,
// with up to 3, 6 or 12 pods on a node, and then adds slack.
func fourShapes(slack func(*rand.Rand, *fakeCluster)) generator {
	return func(r *rand.Rand) (*fakeCluster, *Group) {
		c := &fakeCluster{kinds: make([]kind, 4)}
		for k := range c.kinds {
			c.kinds[k].demand = []int64{10 * (1 + r.Int64N(32)), 10 * (1 + r.Int64N(32))}
		}
		counts := make([]int, len(c.kinds))
		perNode := 3 << r.IntN(3)
		for left := 17 + r.IntN(240); left > 0; {
			n := node{free: make([]int64, 2)}
			for range min(left, 1+r.IntN(perNode)) {
				k := r.IntN(len(c.kinds))
				take(n.free, c.kinds[k].demand, -1)
				counts[k]++
				left--
			}
			c.nodes = append(c.nodes, n)
		}
		slack(r, c)
		r.Shuffle(len(c.nodes), func(i, j int) { c.nodes[i], c.nodes[j] = c.nodes[j], c.nodes[i] })
		return c, whole(counts...)
	}
}

func grownNodes(_ *rand.Rand, c *fakeCluster) {
	for _, n := range c.nodes {
		for d := range n.free {
			n.free[d] += n.free[d] / 10
		}
	}
}

func moreNodes(r *rand.Rand, c *fakeCluster) {
	cut := len(c.nodes)
	for range cut / 10 {
		c.nodes = append(c.nodes, node{free: slices.Clone(c.nodes[r.IntN(cut)].free)})
	}
}

// plantAndSolve returns how many of some seeded problems are found, and the slowest search.
func generateAndSolve(t testing.TB, generate generator, problems int) (found int, slowest time.Duration) {
	for seed := range uint64(problems) {
		c, root := generate(rand.New(rand.NewPCG(seed, 2)))
		problem := c.problem(root)
		began := time.Now()
		verdict := c.solve(t, problem).Verdict
		slowest = max(slowest, time.Since(began))
		switch verdict {
		case Placed:
			found++
		case NoFit:
			t.Fatalf("seed %d: a planted gang was said not to fit", seed)
		}
	}
	return found, slowest
}

func TestPlantedGangsAreFound(t *testing.T) {
	const problems = 100
	for _, p := range generators {
		t.Run(p.name, func(t *testing.T) {
			if found, _ := generateAndSolve(t, p.generate, problems); found*100 < p.percent*problems {
				t.Errorf("found %d of %d, want %d%%", found, problems, p.percent)
			}
		})
	}
}

func BenchmarkPlanted(b *testing.B) {
	const problems = 2000
	for _, p := range generators {
		b.Run(p.name, func(b *testing.B) {
			for b.Loop() {
				began := time.Now()
				found, slowest := generateAndSolve(b, p.generate, problems)
				b.ReportMetric(100*float64(found)/problems, "%found")
				b.ReportMetric(time.Since(began).Seconds()*1000/problems, "mean-ms")
				b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			}
		})
	}
}

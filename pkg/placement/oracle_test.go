package placement

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var oracleSeeds = flag.Int("oracle-seeds", 4000, "how many random problems to hold against the oracle")

// oracle tries every member on every node in every order.
func oracle(w *world, root *Group, lots []*Lot, steps []Step, seen map[string]bool) bool {
	if ok, _ := satisfies(root, steps); ok {
		return true
	}
	counts := make([]byte, len(lots)*len(w.nodes))
	used := make([]int, len(lots))
	for _, step := range steps {
		i := slices.Index(lots, step.Lot)
		counts[i*len(w.nodes)+step.Node]++
		used[i]++
	}
	if seen[string(counts)] {
		return false
	}
	seen[string(counts)] = true
	for i, lot := range lots {
		for n := range w.nodes {
			if used[i] < lot.Count && w.Fits(lot.Shape, n) {
				w.Place(lot.Shape, n)
				found := oracle(w, root, lots, append(steps, Step{lot, n}), seen)
				if w.Undo(); found {
					return true
				}
			}
		}
	}
	return false
}

func randomWorld(r *rand.Rand) *world {
	w := &world{}
	one := func(in int) bool { return r.IntN(in) == 0 }
	for n := range 2 + r.IntN(4) {
		if n > 0 && one(3) {
			w.nodes = append(w.nodes, w.nodes[n-1])
			continue
		}
		w.nodes = append(w.nodes, node{
			free: []int64{2 + r.Int64N(7), 2 + r.Int64N(7)},
			zone: r.IntN(2), rack: r.IntN(4) - 1, special: one(2), devices: r.IntN(3),
		})
	}
	w.kinds = make([]kind, 1+r.IntN(4))
	for k := range w.kinds {
		kind := kind{demand: []int64{1 + r.Int64N(4), r.Int64N(4)}, needsSpecial: one(6), spread: one(10)}
		if one(6) {
			kind.devices = 1
		}
		if one(5) {
			kind.near = &term{kind: r.IntN(len(w.kinds)), zone: one(2)}
		}
		if one(5) {
			kind.apart = &term{kind: r.IntN(len(w.kinds)), zone: one(4)}
		}
		w.kinds[k] = kind
	}
	return w
}

// randomGroup makes a plain gang, one with roles, or a composite one, of about size members.
func randomGroup(r *rand.Rand, w *world, size, depth int) *Group {
	g := &Group{}
	switch r.IntN(8) {
	case 0:
		g.Required = w.zones()
	case 1:
		g.Required = w.racks()
	case 2:
		g.Preferred = w.racks()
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
			g.Parts = append(g.Parts, randomGroup(r, w, max(size/parts, 1), depth-1))
		}
		g.NeedParts = 1 + r.IntN(parts)
		if roles {
			g.NeedParts, g.Need = parts, r.IntN(members(g.AllLots())+1)
		}
		return g
	}
	for left := size; left > 0; {
		lot := &Lot{Shape: r.IntN(len(w.kinds)), Count: 1 + r.IntN(min(left, 3))}
		g.Lots, left = append(g.Lots, lot), left-lot.Count
	}
	g.Need = max(size-r.IntN(2)*r.IntN(3), 1)
	return g
}

func TestPlanAgreesWithTheOracle(t *testing.T) {
	verdicts := map[Verdict]int{}
	for seed := range uint64(*oracleSeeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := randomWorld(r)
		root := randomGroup(r, w, 2+r.IntN(5), 2)
		want := NoFit
		if oracle(w, root, root.AllLots(), nil, map[string]bool{}) {
			want = Placed
		}
		result := w.solve(t, w.problem(root))
		if result.Verdict != want {
			t.Fatalf("seed %d: the verdict is %d, want %d", seed, result.Verdict, want)
		}
		if again := w.solve(t, w.problem(root)); !slices.Equal(again.Steps, result.Steps) {
			t.Fatalf("seed %d: two searches gave %v and %v", seed, result.Steps, again.Steps)
		}
		verdicts[want]++

		// However short the budget, "no fit" is said only of a gang that does not fit.
		short := w.problem(root)
		short.Budget = r.IntN(2000)
		if got := w.solve(t, short).Verdict; got != want && got != GaveUp {
			t.Fatalf("seed %d: with %d steps the verdict is %d, want %d", seed, short.Budget, got, want)
		}
	}
	if min(verdicts[Placed], verdicts[NoFit]) < *oracleSeeds/4 {
		t.Errorf("the problems are one-sided: %s", fmt.Sprint(verdicts))
	}
}

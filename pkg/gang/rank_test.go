package gang

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestQueueOrder(t *testing.T) {
	queue := []struct {
		name string
		rank Rank
	}{
		{"the surplus of an urgent gang", Tally{Priority: math.MaxInt32, Placed: 2, HasMinimum: true, Since: at(9)}.Rank(at(9))},
		{"a young half-bound gang", Tally{Placed: 1, Need: 1, Since: at(8)}.Rank(at(8))},
		{"an old gang that was seen late", Tally{Need: 2, Since: at(1)}.Rank(at(7))},
		{"a younger gang", Tally{Need: 2, Since: at(2)}.Rank(at(2))},
		{"a gang of the same second that was seen later", Tally{Need: 2, Since: at(2)}.Rank(at(3))},
		{"the surplus of the oldest gang", Tally{Placed: 2, HasMinimum: true, Since: at(0)}.Rank(at(0))},
		{"a lesser half-bound gang", Tally{Priority: math.MinInt32, Placed: 1, Need: 1, Since: at(0)}.Rank(at(0))},
	}
	for i, a := range queue {
		for j, b := range queue {
			if got := a.rank.Before(b.rank); got != (i < j) {
				t.Errorf("%s before %s: %t", a.name, b.name, got)
			}
		}
	}
}

// A heap loses pods under anything less.
func TestBeforeIsAStrictWeakOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	random := func() Rank {
		return Rank{Priority: r.Int32N(2), Standing: PartlyPlaced + RankClass(r.IntN(3)), Created: at(r.IntN(2)), Seen: at(r.IntN(2))}
	}
	tied := func(a, b Rank) bool { return !a.Before(b) && !b.Before(a) }
	for range 20_000 {
		switch a, b, c := random(), random(), random(); {
		case a.Before(b) && b.Before(a):
			t.Fatalf("each comes before the other: %v, %v", a, b)
		case a.Before(b) && b.Before(c) && !a.Before(c):
			t.Fatalf("the order is not transitive: %v, %v, %v", a, b, c)
		case tied(a, b) && tied(b, c) && !tied(a, c):
			t.Fatalf("ties are not transitive: %v, %v, %v", a, b, c)
		}
	}
}

package placement

import (
	"slices"
	"testing"
)

func TestMostMembersUnderASpread(t *testing.T) {
	// Each node is a domain unless the spread says otherwise, and has room for so many members.
	for name, test := range map[string]struct {
		room   []int64
		spread Spread
		want   int
	}{
		"the fullest domain limits the others":   {[]int64{1, 9, 9}, Spread{MaxSkew: 1, Counts: map[int]int{0: 0, 1: 0, 2: 0}}, 5},
		"a larger skew allows more":              {[]int64{1, 9, 9}, Spread{MaxSkew: 3, Counts: map[int]int{0: 0, 1: 0, 2: 0}}, 9},
		"pods that are there count":              {[]int64{0, 9, 9}, Spread{MaxSkew: 1, Counts: map[int]int{0: 2, 1: 0, 2: 5}}, 3},
		"an anti-affinity allows one in each":    {[]int64{0, 9, 9}, Spread{MaxSkew: 1}, 2},
		"and any number where there is no label": {[]int64{9, 9, 9}, Spread{MaxSkew: 1, Domains: []int{0, 0, NoDomain}}, 10},
	} {
		p := Problem{Shapes: []Shape{{Demand: []int64{1}, Nodes: []int{0, 1, 2}}}}
		for _, free := range test.room {
			p.Nodes = append(p.Nodes, Node{Free: []int64{free}})
		}
		if test.spread.Shapes = []int{0}; test.spread.Domains == nil {
			test.spread.Domains = []int{0, 1, 2}
		}
		tasks := []*task{{ShapeCount: &ShapeCount{Count: 100}, nodes: p.Shapes[0].Nodes}}
		if got := newSearch(nil, p).mostUnder(test.spread, tasks); got != test.want {
			t.Errorf("%s: at most %d members, want %d", name, got, test.want)
		}
	}
}

func TestNodesThatWouldExceedTheSkew(t *testing.T) {
	// The first three nodes are each a domain, and the last is in none.
	for name, test := range map[string]struct {
		spread       Spread
		placed, want []int
	}{
		"all domains are alike":           {Spread{MaxSkew: 1, Counts: map[int]int{0: 2, 1: 2, 2: 2}}, nil, nil},
		"pods that are there count":       {Spread{MaxSkew: 1, Counts: map[int]int{0: 1, 1: 0, 2: 3}}, nil, []int{0, 2}},
		"a larger skew allows more":       {Spread{MaxSkew: 2, Counts: map[int]int{0: 1, 1: 0, 2: 2}}, nil, []int{2}},
		"members on trial count":          {Spread{MaxSkew: 1, Counts: map[int]int{0: 0, 1: 0, 2: 0}}, []int{1, 3}, []int{1}},
		"and may fill the emptiest":       {Spread{MaxSkew: 1, Counts: map[int]int{0: 1, 1: 0, 2: 2}}, []int{1}, []int{2}},
		"an anti-affinity is not guessed": {Spread{MaxSkew: 1}, []int{0}, nil},
	} {
		test.spread.Shapes, test.spread.Domains = []int{0}, []int{0, 1, 2, NoDomain}
		s := newSearch(nil, Problem{Shapes: make([]Shape, 2), Nodes: make([]Node, 4), Spreads: []Spread{test.spread}})
		s.trials = []trial{{&task{ShapeCount: &ShapeCount{Shape: 1}}, 0}} // The spread does not select this shape.
		for _, node := range test.placed {
			s.trials = append(s.trials, trial{&task{ShapeCount: &ShapeCount{}}, node})
		}
		var got []int
		for node := range 4 {
			if slices.ContainsFunc(s.skewTests(0), func(exceeds func(int) bool) bool { return exceeds(node) }) {
				got = append(got, node)
			}
		}
		if !slices.Equal(got, test.want) || len(s.skewTests(1)) > 0 {
			t.Errorf("%s: nodes %v exceed it, want %v", name, got, test.want)
		}
	}
}

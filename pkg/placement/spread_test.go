package placement

import "testing"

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

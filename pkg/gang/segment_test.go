package gang

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ranks returns a member for each index.
func ranks(state State, option memberOption, indexes ...int) (members []Member) {
	for _, index := range indexes {
		members = append(members, some(1, state, func(m *Member) { m.Declaration.MemberRank = MemberRank{Known: true, Index: index} }, option)...)
	}
	return members
}

func inSegments(sizes ...int) memberOption {
	return func(m *Member) {
		for level, size := range sizes {
			m.Declaration.Segments.Levels[level] = SegmentLevel{Size: size, Topology: "rack"}
		}
	}
}

func leading(m *Member) { m.Declaration.MemberRank = MemberRank{Known: true, Leader: true} }

func TestSegments(t *testing.T) {
	type members = [][]Member
	type starts = [][]types.UID
	pairs := inSegments(2)
	for name, tc := range map[string]struct {
		min             Minimum
		members         members
		surplus         int
		allowed, denied starts
		wait            string
	}{
		"a segment is a run of ranks, in whichever order its pods come": {
			min: 2, members: members{ranks(Pending, pairs, 3, 0, 2, 1)},
			allowed: starts{{"p1", "p3"}, {"p0", "p2"}}, denied: starts{{"p0", "p1"}, {"p2", "p3"}},
		},
		"a leader has rank 0, so worker 0 shares its segment": {
			min: 2, members: members{some(1, Pending, pairs, leading), ranks(Pending, pairs, 0, 1, 2)},
			allowed: starts{{"p0", "p1"}, {"p2", "p3"}}, denied: starts{{"p1", "p2"}},
		},
		"a launcher is in none": {
			min: 3, members: members{some(1, Pending, pairs, func(m *Member) { m.Declaration.MemberRank.Unsegmented = true }), ranks(Pending, pairs, 0, 1)},
			allowed: starts{{"p0", "p1", "p2"}},
		},
		"a minimum is rounded up": {
			min: 3, members: members{ranks(Pending, pairs, 0, 1, 2, 3)},
			allowed: starts{{"p0", "p1", "p2", "p3"}}, denied: starts{{"p0", "p1", "p2"}},
		},
		"a segment counts once all its pods exist": {
			min: 2, members: members{ranks(Pending, pairs, 1, 2)}, wait: "only 1 of 2 pods of segment 0 exist",
		},
		"above the minimum, a segment starts whole": {
			min: 2, members: members{ranks(Placed, pairs, 0, 1), ranks(Pending, pairs, 2, 3, 4)},
			allowed: starts{{"p2", "p3"}}, denied: starts{{"p2"}, {"p4"}},
		},
		"one replacement joins its segment alone": {
			min: 2, members: members{ranks(Placed, pairs, 0, 1, 2), ranks(Terminating, pairs, 3), ranks(Pending, pairs, 3)}, surplus: 1,
		},
		"a rank that is used twice": {min: 2, members: members{ranks(Pending, pairs, 0, 0)}, wait: "pods p0 and p1 both have rank 0"},
		"no ranks at all":           {min: 2, members: members{some(2, Pending, pairs)}, wait: "pod p0 has no rank"},
		"two sizes": {
			min: 2, members: members{ranks(Pending, pairs, 0), ranks(Pending, inSegments(4), 1)}, wait: KeySegmentSize,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := count(tc.min, tc.members...)
			if len(got.Surplus) != tc.surplus || !strings.Contains(got.Wait.Cause, tc.wait) || got.Wait.IsZero() != (tc.wait == "") {
				t.Errorf("surplus %v, wait %q", got.Surplus, got.Wait.Cause)
			}
			for _, pods := range tc.allowed {
				if !got.Completes(pods) {
					t.Errorf("%v may not start", pods)
				}
			}
			for _, pods := range tc.denied {
				if got.Completes(pods) {
					t.Errorf("%v may start", pods)
				}
			}
		})
	}
}

func TestNestedSegmentsEachRequireTheirTopology(t *testing.T) {
	confined := map[int]int{}
	count(8, ranks(Pending, inSegments(4, 2), 0, 1, 2, 3, 4, 5, 6, 7)).Goal.Any(func(g *Goal) bool {
		if g.Required != "" {
			confined[g.Least()]++
		}
		return false
	})
	if len(confined) != 2 || confined[4] != 2 || confined[2] != 4 {
		t.Errorf("the confined goals, by size, are %v", confined)
	}
}

func TestTopologyWaitRelaxesAllButSegments(t *testing.T) {
	waiting := func(m *Member) {
		inSegments(2)(m)
		m.Declaration.Topology.Required, m.Declaration.TopologyWait = "block", time.Minute
	}
	tally := count(4, ranks(Pending, waiting, 0, 1, 2, 3))
	if !tally.RelaxAt.Equal(at(60)) {
		t.Errorf("it is relaxed at %v", tally.RelaxAt)
	}
	relaxed := tally.Relaxed().Goal
	if relaxed.Topology != (Topology{Preferred: "block"}) || !relaxed.Any(func(g *Goal) bool { return g.Required == "rack" }) || tally.Goal.Required != "block" {
		t.Errorf("the goal %+v became %+v", tally.Goal, relaxed)
	}
}

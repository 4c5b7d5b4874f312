package contention

import (
	"fmt"
	"strings"
	"testing"

	"muster.dev/muster/pkg/placement"
)

const noPlan = "no plan"

type pods = []*testPod

type preemption struct {
	scenario
	victims string
}

func checkPreemptions(t *testing.T, cases map[string]preemption) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			victims, found := Preempt(&tc.scenario, tc.problem())
			got := strings.Join(tc.names(victims), " ")
			if planned := strings.Join(tc.names(tc.planned), " "); planned != got {
				t.Errorf("the last plan is without %q, and the victims are %q", planned, got)
			}
			if !found {
				got += noPlan
			}
			if got != tc.victims {
				t.Errorf("victims are %q, want %q", got, tc.victims)
			}
		})
	}
}

func TestPreemptOrderOfCosts(t *testing.T) {
	spare, spare2, spare3, trio, mixed := separable(2), separable(3), separable(1), separable(0), separable(0)
	checkPreemptions(t, map[string]preemption{
		"a budget outweighs priority": {scenario{free: gpus(0, 2), members: gpus(1, 1), pods: pods{
			on("guarded", 0, 1, budget(0)), on("high", 1, 1, priority(9)),
		}}, "high"},
		"priority outweighs a gang's minimum": {scenario{free: gpus(0, 2), members: gpus(1, 1), pods: pods{
			on("surplus", 0, 1, priority(1), spare3), on("low", 1, 1),
		}}, "low"},
		"priority outweighs the number of pods": {scenario{free: gpus(0, 3), members: gpus(3, 1), pods: pods{
			on("high", 0, 3, priority(2)), on("a", 1, 1, priority(1)), on("b", 1, 1, priority(1)), on("c", 1, 1, priority(1)), on("useless", 2, 1),
		}}, "a b c"},
		"lower pods go first when higher ones must go too": {scenario{free: gpus(0, 3), members: gpus(1, 2), pods: pods{
			on("high", 0, 1, priority(5)), on("young", 1, 1, priority(5), started(-1)), on("low", 2, 1, started(-99)),
		}}, "young low"},
		"members above the minimum outweigh the number of pods": {scenario{free: gpus(0, 2), members: gpus(2, 1), pods: pods{
			on("lone", 0, 2), on("a", 1, 1, spare), on("b", 1, 1, spare),
		}}, "a b"},
		"and do so above the lowest priority": {scenario{free: gpus(0, 3), members: gpus(3, 1), pods: pods{
			on("lone", 0, 3), on("a", 1, 1, spare2), on("b", 1, 1, spare2), on("c", 1, 1, spare2), on("useless", 2, 1, priority(-1)),
		}}, "a b c"},
		"breaking a gang costs the whole gang": {scenario{free: gpus(0, 4), members: gpus(2, 1), pods: pods{
			on("g0", 0, 2, trio), on("g1", 1, 2, trio), on("g2", 2, 2, trio), on("a", 3, 1), on("b", 3, 1),
		}}, "a b"},
		"a gang is as costly as its highest member": {scenario{free: gpus(0, 4), members: gpus(2, 1), pods: pods{
			on("worker", 0, 2, mixed), on("head", 1, 1, priority(5), mixed), on("a", 2, 1), on("b", 2, 1),
		}}, "a b"},
		"the number of pods outweighs work": {scenario{free: gpus(0, 2), members: gpus(2, 1), pods: pods{
			on("a", 0, 1, started(-1)), on("b", 0, 1, started(-1)), on("old", 1, 2, started(-999)),
		}}, "old"},
		"one pod that makes room for three members": {scenario{free: gpus(0, 4), members: gpus(1, 3), pods: pods{
			on("a", 0, 1), on("b", 1, 1), on("c", 2, 1), on("large", 3, 3),
		}}, "large"},
		"the youngest loses least work": {scenario{free: gpus(0, 3), members: gpus(1, 1), pods: pods{
			on("old", 0, 1, started(-60)), on("young", 1, 1, started(-1)), on("older", 2, 1, started(-90)),
		}}, "young"},
		"the smallest loses least work": {scenario{free: gpus(0, 2), members: gpus(1, 1), pods: pods{
			on("large", 0, 8), on("small", 1, 1),
		}}, "small"},
	})
}

func TestPreemptOnlyWithACompletePlan(t *testing.T) {
	job := inseparable()
	checkPreemptions(t, map[string]preemption{
		"futile eviction": {scenario{free: []int64{0, 1}, closed: []int{1}, members: gpus(1, 2), pods: pods{
			on("lesser", 0, 1),
		}}, noPlan},
		"futile eviction, by a rule between members": {scenario{free: gpus(1, 1), apart: true, members: gpus(1, 2), pods: pods{
			on("lesser", 0, 1),
		}}, noPlan},
		"mixed room": {scenario{free: []int64{4, 0}, members: gpus(4, 2), pods: pods{
			on("a", 1, 2, job), on("b", 1, 2, job),
		}}, "a b"},
		"free and freed room on one node": {scenario{free: gpus(2, 2), members: gpus(3, 2), pods: pods{
			on("a", 0, 3), on("b", 1, 3),
		}}, "a b"},
		"a victim that a later one makes needless is spared": {scenario{free: gpus(0, 1), members: gpus(4, 1), pods: pods{
			on("small", 0, 1), on("large", 0, 4, priority(1)),
		}}, "large"},
		"members of two sizes": {scenario{free: []int64{0, 0, 1}, members: []int64{4, 1}, pods: pods{
			on("small", 0, 2), on("large", 1, 4),
		}}, "large"},
		"no candidates": {scenario{free: gpus(0, 1), members: gpus(1, 1)}, noPlan},
	})
}

func TestPreemptTakesOneWholeGang(t *testing.T) {
	for name, newGang := range map[string]func() podOption{"inseparable": inseparable, "separable": func() podOption { return separable(0) }} {
		t.Run(name, func(t *testing.T) {
			s := scenario{free: gpus(0, 10), members: gpus(1, 10)}
			for g := range 10 {
				member := newGang()
				for node := range 10 {
					// Each node's youngest pod is of another gang.
					s.pods = append(s.pods, on(fmt.Sprint(g), node, 1, member, started(-1-(g+node)%10)))
				}
			}
			victims, _ := Preempt(&s, s.problem())
			if names := s.names(victims); len(names) != 10 || names[0] != names[9] {
				t.Errorf("the victims are of gangs %v, want all of one", names)
			}
		})
	}
}

func TestPreemptGangs(t *testing.T) {
	whole, wide, loose, elastic, team, short := inseparable(), inseparable(), separable(0), separable(1), separable(1), separable(1)
	heads, workers := role(0), role(1)
	checkPreemptions(t, map[string]preemption{
		"an inseparable gang goes whole for one pod": {scenario{free: gpus(0, 2), closed: []int{1}, members: gpus(1, 1), pods: pods{
			on("a", 0, 1, whole), on("b", 1, 1, whole),
		}}, "a b"},
		"the room of all its members counts": {scenario{free: gpus(0, 4), members: gpus(1, 3), pods: pods{
			on("lone", 0, 1, started(-1)), on("a", 1, 1, wide), on("b", 2, 1, wide), on("c", 3, 1, wide),
		}}, "a b c"},
		"a separable gang loses only who is in the way": {scenario{free: gpus(0, 2), members: gpus(1, 1), pods: pods{
			on("a", 0, 1, loose), on("b", 1, 1, loose, started(-1)),
		}}, "b"},
		"a margin is used once": {scenario{free: gpus(0, 4), members: gpus(1, 2), pods: pods{
			on("a", 0, 1, elastic, started(-1)), on("b", 1, 1, elastic), on("c", 2, 1, elastic), on("lone", 3, 1, started(-99)),
		}}, "a lone"},
		"a role keeps its own minimum": {scenario{free: gpus(0, 3), members: gpus(1, 1), pods: pods{
			on("head", 0, 1, team, heads, started(-1)), on("w0", 1, 1, team, workers, started(-5)), on("w1", 2, 1, team, workers),
		}}, "w0"},
		"a role's margin does not lift the gang's": {scenario{free: gpus(0, 2), members: gpus(2, 1), pods: pods{
			on("a", 0, 1, short, role(1)), on("b", 0, 1, short, role(1)), on("lone", 1, 2, started(-99)),
		}}, "lone"},
	})
}

func TestPreemptBudgets(t *testing.T) {
	one, none, shared, pair := budget(1), budget(0), budget(1), inseparable()
	checkPreemptions(t, map[string]preemption{
		"a budget is used as far as it goes": {scenario{free: gpus(0, 3), members: gpus(1, 2), pods: pods{
			on("a", 0, 1, one, started(-1)), on("b", 1, 1, one), on("high", 2, 1, priority(9)),
		}}, "a high"},
		"it is broken as little as can be": {scenario{free: gpus(0, 2), members: gpus(2, 1), pods: pods{
			on("a", 0, 1, none), on("b", 0, 1, none), on("high", 1, 2, none, priority(9)),
		}}, "high"},
		"all members of an inseparable gang count against it": {scenario{free: gpus(0, 3), members: gpus(1, 1), pods: pods{
			on("a", 0, 1, pair, shared), on("b", 1, 1, pair, shared), on("high", 2, 1, priority(9)),
		}}, "high"},
	})
}

func TestPreemptCountsOnLeavingPods(t *testing.T) {
	job := inseparable()
	checkPreemptions(t, map[string]preemption{
		"they cost nothing": {scenario{free: gpus(0, 2), members: gpus(2, 1), pods: pods{
			on("low", 0, 2), on("a", 1, 1, leaving, priority(9), budget(0)), on("b", 1, 1, leaving, priority(9)),
		}}, "a b"},
		"their room adds to that of victims": {scenario{free: gpus(0, 2), members: gpus(2, 1), pods: pods{
			on("a", 0, 1), on("b", 0, 1), on("c", 1, 1), on("gone", 1, 1, leaving),
		}}, "c gone"},
		"they do not take their gang with them": {scenario{free: gpus(0, 2), members: gpus(1, 1), pods: pods{
			on("stays", 0, 1, job), on("gone", 1, 1, leaving, job),
		}}, "gone"},
	})
}

func TestPreemptInARequiredTopology(t *testing.T) {
	across := inseparable()
	racks := []int{0, 0, 1, 1}
	full := pods{on("a0", 0, 1), on("a1", 1, 1, priority(5)), on("b0", 2, 1, priority(1)), on("b1", 3, 1, priority(1))}
	checkPreemptions(t, map[string]preemption{
		"victims come from the cheapest domain": {scenario{free: gpus(0, 4), racks: racks, members: gpus(1, 2), pods: full}, "b0 b1"},
		"or from that of its bound pods":        {scenario{free: gpus(0, 4), racks: racks, boundRacks: []int{0}, members: gpus(1, 2), pods: full}, "a0 a1"},
		"no domain is large enough":             {scenario{free: gpus(0, 4), racks: racks, members: gpus(1, 3), pods: full}, noPlan},
		"nodes without the label are of no use": {scenario{free: gpus(0, 4), racks: []int{0, 0, placement.NoDomain, placement.NoDomain}, members: gpus(1, 2), pods: full}, "a0 a1"},
		"a gang that spans domains goes whole": {scenario{free: []int64{0, 0, 0, 1}, racks: racks, members: gpus(1, 2), pods: pods{
			on("g0", 0, 1, across), on("lone", 1, 1), on("g1", 2, 1, across),
		}}, "g0 g1"},
	})
}

func TestPreemptByRulesThatQuantitiesDoNotShow(t *testing.T) {
	checkPreemptions(t, map[string]preemption{
		"only the pod with the port goes": {scenario{free: gpus(4, 1), members: gpus(1, 1), pods: pods{
			on("a", 0, 1), on("port", 0, 0, blocksNode, priority(1)), on("b", 0, 1),
		}}, "port"},
		"the lowest of those with a port": {scenario{free: gpus(1, 2), members: gpus(1, 1), pods: pods{
			on("high", 0, 0, blocksNode, priority(2)), on("low", 1, 0, blocksNode, priority(1)),
		}}, "low"},
		"unless that breaks a budget": {scenario{free: gpus(1, 2), members: gpus(1, 1), pods: pods{
			on("low", 0, 0, blocksNode, budget(0)), on("high", 1, 0, blocksNode, priority(2)),
		}}, "high"},
		"members that must be apart": {scenario{free: []int64{2, 0, 0}, apart: true, members: gpus(1, 2), pods: pods{
			on("beside", 0, 1), on("high", 1, 1, priority(2)), on("low", 2, 1, priority(1)),
		}}, "low"},
		"a port is no reason to go to a higher priority": {scenario{free: gpus(0, 2), racks: []int{0, 1}, members: gpus(1, 1), pods: pods{
			on("low", 0, 1), on("port", 0, 0, blocksNode), on("high", 1, 1, priority(9)),
		}}, "low port"},
	})
}

func TestPreemptPlansOnceWhereQuantitiesDecide(t *testing.T) {
	s := scenario{free: gpus(0, 3), racks: []int{0, 1, 1}, boundRacks: []int{1}, closed: []int{1}, members: gpus(1, 1), pods: pods{
		on("away", 0, 1), on("closed", 1, 1), on("high", 2, 1, priority(1)),
	}}
	if _, found := Preempt(&s, s.problem()); !found || s.plans != 1 {
		t.Errorf("found is %v after %d plans, want true after 1", found, s.plans)
	}
}

func TestPreemptSparesPodsThatAreNotInTheWayEvenOverBudget(t *testing.T) {
	s := scenario{free: gpus(1, 4), members: gpus(1, 4)}
	for node := range s.free {
		s.pods = append(s.pods, on("a", node, 0), on("b", node, 0), on("c", node, 0), on("port", node, 0, blocksNode))
	}
	c := s.problem()
	c.OverBudget = func() bool { return true }
	if victims, _ := Preempt(&s, c); len(victims) != 4 {
		t.Errorf("the victims are %v, want those with the port", s.names(victims))
	}
}

func TestPreemptForMembersThatKeepApart(t *testing.T) {
	for name, test := range map[string]struct {
		domains []int
		victims string
	}{
		"one victim in each domain":          {[]int{0, 0, 1, 2}, "low high"},
		"any number of them without a label": {[]int{placement.NoDomain, placement.NoDomain, 1, 2}, "low middle"},
	} {
		s := scenario{free: gpus(0, 4), members: gpus(1, 2), pods: pods{
			on("low", 0, 1), on("middle", 1, 1, priority(1)), on("high", 2, 1, priority(2)), on("highest", 3, 1, priority(3)),
		}}
		c := s.problem()
		c.Spreads = []placement.Spread{{Shapes: []int{0}, Domains: test.domains, MaxSkew: 1}}
		if victims, _ := Preempt(&s, c); strings.Join(s.names(victims), " ") != test.victims {
			t.Errorf("%s: the victims are %v, want %s", name, s.names(victims), test.victims)
		}
	}
}

func TestPreemptBoundsItsTrials(t *testing.T) {
	s := scenario{free: gpus(1, 16), members: gpus(1, 8)}
	for node := range s.free {
		s.pods = append(s.pods, on("port", node, 0, blocksNode))
	}
	c := s.problem()
	c.Trials = 5
	// One victim set, one plan without anybody, and four to halve 16 pods.
	if victims, _ := Preempt(&s, c); len(victims) != 8 || s.plans > 6+c.Trials {
		t.Errorf("%d victims after %d plans, want 8 after at most %d", len(victims), s.plans, 6+c.Trials)
	}
}

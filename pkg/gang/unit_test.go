package gang

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/placement"
)

func inUnit(name string, size int) memberOption {
	return func(m *Member) { m.Declaration.Unit = Unit{Name: name, Size: size} }
}

func TestUnits(t *testing.T) {
	type members = [][]Member
	type starts = [][]types.UID
	a, b, head, workers := inUnit("a", 2), inUnit("b", 2), role("head", 1), role("worker", 0)
	for name, tc := range map[string]struct {
		min             Minimum
		members         members
		hasMinimum      bool
		need, surplus   int
		allowed, denied starts
		wait, stranded  string
	}{
		"above the minimum, any unit starts whole": {
			min: 1, members: members{some(1, Placed), some(2, Pending, a), some(2, Pending, b)},
			hasMinimum: true, need: 2, allowed: starts{{"p1", "p2"}, {"p3", "p4"}}, denied: starts{{"p1"}, {"p1", "p3"}, {"p1", "p2", "p3"}},
		},
		"a unit waits for its pods, and holds up nobody": {
			min: 1, members: members{some(1, Placed), some(1, Pending, a), some(1, Gated, a), some(1, Pending)},
			hasMinimum: true, surplus: 1, denied: starts{{"p1"}}, stranded: `only 1 of 2 pods of unit "a" exist, besides 1 with a scheduling gate`,
		},
		"the minimum is never half of two units": {
			min: 2, members: members{some(2, Pending, a), some(2, Pending, b)},
			need: 2, allowed: starts{{"p0", "p1"}, {"p2", "p3"}}, denied: starts{{"p0", "p2"}},
		},
		"nor do halves that are bound give it": {
			min: 2, members: members{some(1, Placed, a), some(1, Placed, b), some(1, Pending, a), some(1, Pending, b)},
			need: 1, allowed: starts{{"p2"}, {"p3"}},
		},
		"a minimum is rounded up to whole units": {
			min: 3, members: members{some(2, Pending, a), some(2, Pending, b)},
			need: 4, allowed: starts{{"p0", "p1", "p2", "p3"}}, denied: starts{{"p0", "p1", "p2"}},
		},
		"enough pods, but no whole unit": {
			min: 2, members: members{some(1, Pending, a), some(1, Pending, b)},
			need: 2, wait: `only 1 of 2 pods of unit "a" exist`,
		},
		"a minimum that needs no unit waits for none": {
			min: 1, members: members{some(1, Pending, head), some(2, Pending, workers, a)},
			need: 1, allowed: starts{{"p0"}}, denied: starts{{"p0", "p1"}},
		},
		"the total may take its unit from any role": {
			min: 3, members: members{some(1, Pending, head), some(2, Pending, workers, a), some(2, Pending, role("other", 0), b)},
			need: 3, allowed: starts{{"p0", "p1", "p2"}, {"p0", "p3", "p4"}}, denied: starts{{"p0", "p1", "p3"}, {"p1", "p2", "p3", "p4"}},
		},
		"a unit reaches across roles": {
			min: 2, members: members{some(1, Pending, head, a), some(1, Pending, workers, a), some(2, Pending, workers, b)},
			need: 2, allowed: starts{{"p0", "p1"}}, denied: starts{{"p0", "p2"}, {"p2", "p3"}, {"p0", "p2", "p3"}},
		},
		"one replacement starts alone": {
			min: 1, members: members{some(1, Placed), some(1, Placed, a), some(1, Terminating, a), some(1, Pending, a)},
			hasMinimum: true, surplus: 1,
		},
		"also beside a member that has finished": {
			min: 1, members: members{some(1, Placed), some(1, Succeeded, a, lived(0, 10)), some(1, Pending, a)},
			hasMinimum: true, surplus: 1,
		},
		"two replacements start together": {
			min: 1, members: members{some(1, Placed), some(1, Placed, inUnit("a", 3)), some(2, Pending, inUnit("a", 3))},
			hasMinimum: true, need: 2, allowed: starts{{"p2", "p3"}}, denied: starts{{"p2"}},
		},
		"a unit that has begun is finished before another begins": {
			min: 2, members: members{some(2, Pending, a), some(1, Placed, b), some(1, Pending, b)},
			need: 1, allowed: starts{{"p3"}},
		},
		"a unit of one is a pod like any other": {
			min: 1, members: members{some(1, Placed), some(1, Pending, inUnit("a", 1))}, hasMinimum: true, surplus: 1,
		},
		"a group of a composite has units too": {
			members:    members{some(1, Placed, child("g", 1, 1)), some(2, Pending, child("g", 1, 1), a)},
			hasMinimum: true, need: 2, allowed: starts{{"p1", "p2"}}, denied: starts{{"p1"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := count(tc.min, tc.members...)
			if got.HasMinimum != tc.hasMinimum || got.Need != tc.need || len(got.Surplus) != tc.surplus || got.Wait.Cause != tc.wait || got.Stranded.Cause != tc.stranded {
				t.Errorf("minimum %v, need %d, surplus %v, wait %q, stranded %q", got.HasMinimum, got.Need, got.Surplus, got.Wait.Cause, got.Stranded.Cause)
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

func TestChoiceAmongUnitsIsBounded(t *testing.T) {
	var units [][]Member
	for i := range 500 {
		units = append(units, some(2, Pending, inUnit(fmt.Sprint(i), 2)))
	}
	for needed, offered := range map[int]int{1: 64, 2: 11, 10: 11, 100: 100} {
		if got := len(count(Minimum(2*needed), units...).Goal.AllMembers()); got != 2*offered {
			t.Errorf("for %d units, %d pods are offered, want %d", needed, got, 2*offered)
		}
	}
	if goal := count(1000, units...).Goal; len(goal.Parts) > 0 || len(goal.Members) != 1000 {
		t.Errorf("a goal that needs every pod has %d parts and %d members", len(goal.Parts), len(goal.Members))
	}
}

func TestOnlyTheNewestUnitsCanBeSpared(t *testing.T) {
	single, old, young := some(1, Placed), some(2, Placed, inUnit("old", 2)), some(2, Placed, inUnit("young", 2), created(5))
	for minimum, want := range map[Minimum][3]int{1: {0, 2, 2}, 2: {1, 0, 2}, 3: {0, 0, 2}, 4: {1, 0, 0}} {
		tally := count(minimum, single, old, young)
		for i, member := range []Member{single[0], old[0], young[0]} {
			if got := slices.Collect(maps.Values(maps.Collect(tally.Margins(&member.Declaration)))); !slices.Equal(got, want[i:i+1]) {
				t.Errorf("minimum %d: %+v has the margins %v, want %d", minimum, member.Declaration.Unit, got, want[i])
			}
		}
	}
}

// randomUnits returns a gang with roles, units and other members. Some units lack pods, and some have begun.
func randomUnits(r *rand.Rand) (members []Member) {
	roles := []memberOption{role("a", Minimum(r.IntN(4))), role("b", Minimum(r.IntN(2))), func(*Member) {}}
	minimum, placed := Minimum(1+r.IntN(8)), r.IntN(3)
	for u := range 1 + r.IntN(7) {
		size, home, born := 1+r.IntN(3), r.IntN(3), r.IntN(3)
		for range size - r.IntN(8)/7 {
			state := Pending
			if r.IntN(4) < placed {
				state = Placed
			}
			m := some(1, state, asking(minimum), created(born), inUnit(fmt.Sprint("u", u), size), roles[(home+r.IntN(8)/7)%3])[0]
			m.UID = types.UID(fmt.Sprint("p", len(members)))
			members = append(members, m)
		}
	}
	return members
}

// working counts the members that are placed along with all of their unit, by role and under "" in all.
func working(members []Member) (counts map[string]int, byUnit map[Unit]int) {
	counts, byUnit = map[string]int{}, map[Unit]int{}
	for _, m := range members {
		if m.State == Placed {
			byUnit[m.Declaration.Unit]++
		}
	}
	for _, m := range members {
		if d := m.Declaration; m.State == Placed && byUnit[d.Unit] == d.Unit.Size {
			counts[""]++
			for _, part := range d.Parts {
				counts[part.Name]++
			}
		}
	}
	return counts, byUnit
}

// worksAtMinimum judges the members by the terms of the whole gang.
func worksAtMinimum(gang, members []Member) bool {
	counts, _ := working(members)
	return !slices.ContainsFunc(gang, func(m Member) bool {
		d := m.Declaration
		return counts[""] < int(d.Min) || len(d.Parts) > 0 && counts[d.Parts[0].Name] < int(d.Parts[0].Min)
	})
}

func placing(members []Member, chosen func(Member) bool) []Member {
	members = slices.Clone(members)
	for i, m := range members {
		if chosen(m) {
			members[i].State = Placed
		}
	}
	return members
}

// oneNode is a cluster whose only limit is the quantity that the search knows.
type oneNode struct{ free int }

func (n *oneNode) Survey(int, []int) []placement.NodeScore { return []placement.NodeScore{{}} }
func (n *oneNode) Fits(int, int) bool                      { return n.free > 0 }
func (n *oneNode) Place(int, int)                          { n.free-- }
func (n *oneNode) Undo()                                   { n.free++ }
func (*oneNode) Score(int, int) int64                      { return 0 }
func (*oneNode) Steps() int                                { return 0 }

// plan runs the real search on a goal, with room for some pods.
func plan(goal *Goal, room int) (chosen []types.UID) {
	members := map[*placement.ShapeCount][]types.UID{}
	var group func(*Goal) *placement.Group
	group = func(goal *Goal) *placement.Group {
		g := &placement.Group{Need: goal.Need, NeedParts: goal.NeedParts}
		if len(goal.Members) > 0 {
			g.Lots = []*placement.ShapeCount{{Count: len(goal.Members)}}
			members[g.Lots[0]] = goal.Members
		}
		for _, part := range goal.Parts {
			g.Parts = append(g.Parts, group(part))
		}
		return g
	}
	result := placement.Plan(&oneNode{room}, placement.Problem{
		Nodes: []placement.Node{{Free: []int64{int64(room)}}}, Shapes: []placement.Shape{{Demand: []int64{1}, Nodes: []int{0}}}, Root: group(goal), Budget: 1 << 20,
	})
	if result.Verdict != placement.Placed {
		return nil
	}
	for _, step := range result.Steps {
		chosen, members[step.Lot] = append(chosen, members[step.Lot][0]), members[step.Lot][1:]
	}
	return chosen
}

func TestEveryStartLeavesUnitsWhole(t *testing.T) {
	starts := 0
	for seed := range uint64(5000) {
		members := randomUnits(rand.New(rand.NewPCG(seed, 0)))
		_, whole := working(placing(members, func(Member) bool { return true }))
		possible := len(members) > 0 && worksAtMinimum(members, placing(members, func(Member) bool { return true }))
		if wait := Count(members).Wait; wait.IsZero() != possible {
			t.Fatalf("seed %d: it can start: %v, but the wait is %q", seed, possible, wait.Cause)
		}
		for possible {
			tally := Count(members)
			if tally.HasMinimum != worksAtMinimum(members, members) {
				t.Fatalf("seed %d: HasMinimum is %v", seed, tally.HasMinimum)
			}
			chosen := slices.Collect(maps.Keys(tally.Surplus))
			if tally.Goal != nil {
				if chosen = plan(tally.Goal, tally.Need); len(chosen) == 0 || !tally.Completes(chosen) || plan(tally.Goal, tally.Need-1) != nil {
					t.Fatalf("seed %d: the plan for %d pods is %v", seed, tally.Need, chosen)
				}
			}
			if len(chosen) == 0 {
				break
			}
			_, before := working(members)
			members, starts = placing(members, func(m Member) bool { return slices.Contains(chosen, m.UID) }), starts+1
			_, after := working(members)
			for unit, placed := range after {
				if placed != before[unit] && placed != unit.Size || !worksAtMinimum(members, members) {
					t.Fatalf("seed %d: after %v have started, %+v has %d pods, and the tally is %+v", seed, chosen, unit, placed, Count(members))
				}
			}
		}
		for _, m := range members {
			if unit := m.Declaration.Unit; possible && m.State == Pending && (whole[unit] == unit.Size || Count(members).Stranded.IsZero()) {
				t.Fatalf("seed %d: %s is left without a cause", seed, m.UID)
			}
		}
	}
	if starts < 2000 {
		t.Errorf("only %d starts were tried", starts)
	}
}

func TestLossesWithinTheMarginsLeaveTheMinimum(t *testing.T) {
	losses := 0
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 0))
		members := placing(randomUnits(r), func(Member) bool { return r.IntN(5) > 0 })
		tally, used := Count(members), map[string]int{}
		if !tally.HasMinimum {
			continue
		}
		r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		left := slices.DeleteFunc(slices.Clone(members), func(m Member) bool {
			margins := maps.Collect(tally.Margins(&m.Declaration))
			for name, margin := range margins {
				if used[name] >= margin || m.State != Placed {
					return false
				}
			}
			for name := range margins {
				used[name]++
			}
			return true
		})
		if losses += len(members) - len(left); !worksAtMinimum(members, left) {
			t.Fatalf("seed %d: the margins %v cost the gang its minimum", seed, tally.Spare)
		}
	}
	if losses < 2000 {
		t.Errorf("only %d losses were tried", losses)
	}
}

package contention

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomScenario(seed uint64, hiddenRules bool) *scenario {
	r := rand.New(rand.NewPCG(seed, 0))
	s := &scenario{apart: hiddenRules && r.IntN(2) == 0}
	for range 2 + r.IntN(4) {
		s.free = append(s.free, r.Int64N(3)/2)
	}
	if r.IntN(3) == 0 {
		for range s.free {
			s.racks = append(s.racks, r.IntN(2))
		}
	}
	if r.IntN(4) == 0 {
		s.closed = []int{0}
	}
	if s.members = gpus(1+r.Int64N(3), 1+r.IntN(3)); hiddenRules && r.IntN(2) == 0 {
		s.members = append(s.members, 1)
	}
	gangs := []podOption{inseparable(), inseparable(), separable(r.IntN(3)), separable(0)}
	priorities := []int32{r.Int32N(3), r.Int32N(3), r.Int32N(3), r.Int32N(3)}
	budgets := []podOption{budget(r.IntN(2)), budget(r.IntN(3))}
	for i := range 4 + r.IntN(6) {
		p := on(fmt.Sprint(i), r.IntN(len(s.free)), 1+r.Int64N(3), priority(r.Int32N(3)), started(-r.IntN(100)))
		p.Leaving, p.blocksNode = r.IntN(12) == 0, hiddenRules && r.IntN(5) == 0
		if g := r.IntN(7); g < len(gangs) {
			gangs[g](p)
			p.Priority = priorities[g]
		}
		if b := r.IntN(7); b < len(budgets) {
			budgets[b](p)
		}
		s.pods = append(s.pods, p)
	}
	return s
}

var criterionNames = [...]string{"budgets", "priority", "minimums", "pods", "work"}

// costOf returns what the victims cost by each criterion, and whether inseparable gangs go whole.
func costOf(victims []*Candidate) (cost [len(criterionNames)]int64, whole bool) {
	used, members, broken := map[*Allowance]int{}, map[*Gang]int{}, map[*Gang]bool{}
	for _, o := range victims {
		if o.Leaving {
			continue
		}
		for _, a := range o.Budgets {
			if used[a]++; used[a] > a.Left {
				cost[0]++
			}
		}
		cost[1] = max(cost[1], int64(o.Priority)+1)
		if members[o.Gang]++; o.Gang == nil {
			cost[2]++
		}
		for _, a := range o.Margins {
			if used[a]++; used[a] > a.Left && !broken[o.Gang] {
				broken[o.Gang] = true
				cost[2] += int64(o.Gang.Size)
			}
		}
		cost[3]++
		cost[4] += int64(now.Sub(o.Started).Seconds()+1) * o.Takes[0]
	}
	for g, n := range members {
		if g != nil && g.Inseparable && n < g.Size {
			return cost, false
		}
	}
	return cost, true
}

// cheapest tries every set of victims.
func (s *scenario) cheapest() (best [len(criterionNames)]int64, exists bool) {
	for set := range 1 << len(s.pods) {
		var victims []*Candidate
		for i, r := range s.pods {
			if set>>i&1 == 1 {
				victims = append(victims, &r.Candidate)
			}
		}
		if cost, whole := costOf(victims); whole && (!exists || slices.Compare(cost[:], best[:]) < 0) {
			if _, fits := s.plan(victims); fits {
				best, exists = cost, true
			}
		}
	}
	return best, exists
}

func TestPreemptAgainstBruteForce(t *testing.T) {
	const scenarios = 3000
	// The floors are about two points below what these seeds give.
	for name, tc := range map[string]struct {
		hiddenRules bool
		floors      [len(criterionNames)]int
	}{
		"quantities":   {false, [...]int{98, 98, 94, 93, 91}},
		"hidden rules": {true, [...]int{98, 97, 92, 91, 86}},
	} {
		t.Run(name, func(t *testing.T) {
			var solved int
			var optimal [len(criterionNames)]int
			for seed := range uint64(scenarios) {
				s := randomScenario(seed, tc.hiddenRules)
				victims, found := Preempt(s, s.problem())
				best, exists := s.cheapest()
				if found != exists {
					t.Fatalf("seed %d: found is %v, want %v", seed, found, exists)
				}
				if fault := s.fault(victims); found && fault != "" {
					t.Fatalf("seed %d: victims %v: %s", seed, s.names(victims), fault)
				}
				if len(victims) == 0 {
					continue
				}
				solved++
				cost, _ := costOf(victims)
				for i := 0; i < len(criterionNames) && cost[i] == best[i]; i++ {
					optimal[i]++
				}
			}
			for i, criterion := range criterionNames {
				share := 100 * float64(optimal[i]) / float64(solved)
				if t.Logf("cheapest down to %s: %.1f%% of %d", criterion, share, solved); share < float64(tc.floors[i]) {
					t.Errorf("want at least %d%%", tc.floors[i])
				}
			}
		})
	}
}

// fault returns the first guarantee that the victims break.
func (s *scenario) fault(victims []*Candidate) string {
	if _, fits := s.plan(victims); !fits {
		return "the gang does not fit"
	}
	if _, whole := costOf(victims); !whole {
		return "an inseparable gang is split"
	}
	if len(s.names(victims)) != len(victims) {
		return "one is named twice"
	}
	if !slices.Equal(s.names(s.planned), s.names(victims)) {
		return fmt.Sprint("the last plan is without ", s.names(s.planned))
	}
	for _, spared := range victims {
		others := slices.DeleteFunc(slices.Clone(victims), func(o *Candidate) bool {
			return o == spared || o.Gang != nil && o.Gang == spared.Gang && o.Gang.Inseparable && !o.Leaving && !spared.Leaving
		})
		if _, fits := s.plan(others); fits {
			return fmt.Sprint(s.names(others), " are enough")
		}
	}
	if again, _ := Preempt(s, s.problem()); !slices.Equal(again, victims) {
		return fmt.Sprint("a second search gives ", s.names(again))
	}
	return ""
}

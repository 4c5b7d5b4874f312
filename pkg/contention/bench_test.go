package contention

import (
	"fmt"
	"testing"
)

// alwaysFits confirms every victim set, so that only the search is measured.
type alwaysFits struct{}

func (alwaysFits) Without([]*Candidate) ([]int, bool) { return nil, true }

// fullCluster fills nodes with five pods each. Each gang is spread over as many nodes as it can be.
func fullCluster(count int, options func(i int) []podOption) *scenario {
	s := &scenario{free: gpus(0, count/5), members: gpus(5, count/25)}
	for i := range count {
		s.pods = append(s.pods, on("", i%len(s.free), 1, append(options(i), started(-i%97))...))
	}
	return s
}

func gangsOf(size int, newGang func() podOption) func(int) []podOption {
	var member podOption
	return func(i int) []podOption {
		if i%size == 0 {
			member = newGang()
		}
		return []podOption{member, priority(int32(i / size % 3))}
	}
}

// BenchmarkPreempt has two sizes of each case, so that more than linear growth shows.
func BenchmarkPreempt(b *testing.B) {
	loose := func() podOption { return separable(1) }
	guarded := budget(0)
	for _, count := range []int{5000, 20000} {
		for _, tc := range []struct {
			name    string
			options func(int) []podOption
		}{
			{"plain", func(i int) []podOption { return []podOption{priority(int32(i % 3))} }},
			{"all priorities differ, one budget", func(i int) []podOption { return []podOption{priority(int32(i)), guarded} }},
			{"inseparable 10", gangsOf(10, inseparable)},
			{"separable 10", gangsOf(10, loose)},
			{"inseparable fifths", gangsOf(count/5, inseparable)},
			{"separable fifths", gangsOf(count/5, loose)},
		} {
			for _, racks := range []int{0, count / 10} {
				b.Run(fmt.Sprintf("%d pods/%s/%d racks", count, tc.name, racks), func(b *testing.B) {
					s := fullCluster(count, tc.options)
					if racks > 0 {
						s.members = gpus(5, 2)
						for node := range s.free {
							s.racks = append(s.racks, node%racks)
						}
					}
					c := s.problem()
					for b.Loop() {
						if _, found := Preempt(alwaysFits{}, c); !found {
							b.Fatal("no victims")
						}
					}
				})
			}
		}
	}
}

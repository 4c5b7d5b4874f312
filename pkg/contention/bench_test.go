package contention

import (
	"fmt"
	"testing"
)

// agreeable takes the model's word, so that only the search is measured.
type agreeable struct{}

func (agreeable) Without([]*Candidate) ([]int, bool) { return nil, true }

// crowd fills nodes with five pods each. Each gang is spread over as many nodes as it can be.
func crowd(count int, traits func(i int) []trait) *world {
	w := &world{free: gpus(0, count/5), members: gpus(5, count/25)}
	for i := range count {
		w.pods = append(w.pods, on("", i%len(w.free), 1, append(traits(i), started(-i%97))...))
	}
	return w
}

func gangsOf(size int, newGang func() trait) func(int) []trait {
	var member trait
	return func(i int) []trait {
		if i%size == 0 {
			member = newGang()
		}
		return []trait{member, priority(int32(i / size % 3))}
	}
}

// BenchmarkPreempt has two sizes of each case, so that more than linear growth shows.
func BenchmarkPreempt(b *testing.B) {
	loose := func() trait { return separable(1) }
	guarded := budget(0)
	for _, count := range []int{5000, 20000} {
		for _, tc := range []struct {
			name   string
			traits func(int) []trait
		}{
			{"plain", func(i int) []trait { return []trait{priority(int32(i % 3))} }},
			{"all priorities differ, one budget", func(i int) []trait { return []trait{priority(int32(i)), guarded} }},
			{"inseparable 10", gangsOf(10, inseparable)},
			{"separable 10", gangsOf(10, loose)},
			{"inseparable fifths", gangsOf(count/5, inseparable)},
			{"separable fifths", gangsOf(count/5, loose)},
		} {
			for _, racks := range []int{0, count / 10} {
				b.Run(fmt.Sprintf("%d pods/%s/%d racks", count, tc.name, racks), func(b *testing.B) {
					w := crowd(count, tc.traits)
					if racks > 0 {
						w.members = gpus(5, 2)
						for node := range w.free {
							w.racks = append(w.racks, node%racks)
						}
					}
					c := w.problem()
					for b.Loop() {
						if _, found := Preempt(agreeable{}, c); !found {
							b.Fatal("no victims")
						}
					}
				})
			}
		}
	}
}

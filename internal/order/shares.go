package order

import (
	"cmp"
	"maps"
	"slices"
)

// Amounts are quantities by the name of a resource or a DeviceClass. CPUs are in thousandths.
type Amounts map[string]int64

// Add adds other amounts or, with a sign of -1, takes them away.
func (a Amounts) Add(other Amounts, sign int64) {
	for name, amount := range other {
		if a[name] += sign * amount; a[name] == 0 {
			delete(a, name)
		}
	}
}

// Shares is what each namespace uses of a cluster.
type Shares struct {
	// Capacity has only the resources that count.
	Capacity Amounts
	Used     map[string]Amounts
	// Weights has those that are not 1.
	Weights map[string]float64
}

// Add adds to what a namespace uses or, with a sign of -1, takes from it.
func (s *Shares) Add(namespace string, amounts Amounts, sign int64) {
	if s.Used == nil {
		s.Used = map[string]Amounts{}
	}
	if s.Used[namespace] == nil {
		s.Used[namespace] = Amounts{}
	}
	if s.Used[namespace].Add(amounts, sign); len(s.Used[namespace]) == 0 {
		delete(s.Used, namespace)
	}
}

// Dominant returns the resource of which a namespace uses the largest fraction, and that fraction.
func (s *Shares) Dominant(namespace string) (resource string, fraction float64) {
	for name, used := range s.Used[namespace] {
		if total := s.Capacity[name]; total > 0 {
			if f := float64(used) / float64(total); f > fraction || f == fraction && name < resource {
				resource, fraction = name, f
			}
		}
	}
	return resource, fraction
}

// Weight returns that of a namespace.
func (s *Shares) Weight(namespace string) float64 { return cmp.Or(s.Weights[namespace], 1) }

// Places returns, for each namespace that uses anything, how many come before it. All that use nothing count as one, and have place 0.
func (s *Shares) Places() map[string]int {
	weighted := make(map[string]float64, len(s.Used))
	for namespace := range s.Used {
		if _, fraction := s.Dominant(namespace); fraction > 0 {
			weighted[namespace] = fraction / s.Weight(namespace)
		}
	}
	ascending, places := slices.Sorted(maps.Values(weighted)), make(map[string]int, len(weighted))
	for namespace, use := range weighted {
		before, _ := slices.BinarySearch(ascending, use)
		places[namespace] = before + 1
	}
	return places
}

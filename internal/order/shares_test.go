package order

import (
	"maps"
	"testing"
)

func TestPlacesGoByTheWeightedDominantResource(t *testing.T) {
	s := Shares{Capacity: Amounts{"cpu": 100, "gpu": 10}, Weights: map[string]float64{"heavy": 4}}
	for namespace, amounts := range map[string]Amounts{
		"cpus": {"cpu": 30, "gpu": 1}, "gpus": {"cpu": 1, "gpu": 3}, "heavy": {"gpu": 4}, "most": {"gpu": 5}, "uncounted": {"pods": 99}, "gone": {"gpu": 1},
	} {
		s.Add(namespace, amounts, 1)
	}
	s.Add("gone", Amounts{"gpu": 1}, -1)
	if got, want := s.Places(), map[string]int{"heavy": 1, "cpus": 2, "gpus": 2, "most": 4}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

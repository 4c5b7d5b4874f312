package placeholder

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// Join returns a driver's goal and pending members, with placeholders for its executors added to both.
func Join(tally gang.Tally, pending []*v1.Pod) (*gang.Goal, []*v1.Pod) {
	goal := *tally.Goal
	placeholders := For(pending[0], Remainder(tally.Declaration.Room, pending[:1]))
	rest := &gang.Goal{Need: len(placeholders)}
	for _, pod := range placeholders {
		rest.Members = append(rest.Members, pod.UID)
	}
	return &gang.Goal{Parts: []*gang.Goal{&goal, rest}, NeedParts: 2}, slices.Concat(pending, placeholders)
}

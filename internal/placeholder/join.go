package placeholder

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// Join adds the pods that a driver will make to its goal, and to the pending members of that.
func Join(tally gang.Tally, pending []*v1.Pod) (*gang.Goal, []*v1.Pod) {
	goal := *tally.Goal
	placeholders := For(pending[0], Remainder(tally.Declaration.Room, pending[:1]))
	rest := &gang.Goal{Need: len(placeholders)}
	for _, pod := range placeholders {
		rest.Members = append(rest.Members, pod.UID)
	}
	return &gang.Goal{Parts: []*gang.Goal{&goal, rest}, NeedParts: 2}, slices.Concat(pending, placeholders)
}

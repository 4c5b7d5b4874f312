package gangindex

import (
	"cmp"
	"slices"

	"muster.dev/muster/pkg/gang"
)

// A driver and the pods that it expects start as separate gangs. If both are inseparable, they are still only of use together.

// stageLinks leads from each such gang to those that it expects, and to those that expect it.
type stageLinks struct {
	index *Index
	// linked is filled when it is first needed, since that looks at every gang.
	linked map[gang.ID][]gang.ID
}

// stagesOf returns a gang, and all that are linked to it directly or through each other.
func (l *stageLinks) stagesOf(id gang.ID) []gang.ID {
	stages := []gang.ID{id}
	if !l.index.gangs[id].Tally().Declaration.Inseparable {
		return stages
	}
	if l.linked == nil {
		l.link()
	}
	for i := 0; i < len(stages); i++ {
		for _, other := range l.linked[stages[i]] {
			if !slices.Contains(stages, other) {
				stages = append(stages, other)
			}
		}
	}
	// The links come in the order of a map.
	slices.SortFunc(stages, func(a, b gang.ID) int { return cmp.Compare(a.String(), b.String()) })
	return stages
}

func (l *stageLinks) link() {
	l.linked = map[gang.ID][]gang.ID{}
	for id, driver := range l.index.gangs {
		if t := driver.Tally(); !t.Expects || !t.Declaration.Inseparable {
			continue
		}
		for _, uid := range driver.ordered() {
			for _, e := range driver.members[uid].member.Declaration.Expected {
				if later := l.index.gangs[e.Gang]; later != nil && later.Tally().Declaration.Inseparable && !slices.Contains(l.linked[id], e.Gang) {
					l.linked[id], l.linked[e.Gang] = append(l.linked[id], e.Gang), append(l.linked[e.Gang], id)
				}
			}
		}
	}
}

// joinStages makes gangs one victim. Each keeps what concerns its own start and minimum.
func joinStages(stages []*PlacedGang) {
	if len(stages) == 1 {
		return
	}
	whole := PlacedGang{Priority: stages[0].Priority}
	for _, s := range stages {
		whole.Started = earlier(whole.Started, s.Started)
		whole.Pods, whole.Priority, whole.Foreign = append(whole.Pods, s.Pods...), max(whole.Priority, s.Priority), whole.Foreign || s.Foreign
	}
	for _, s := range stages {
		s.Started = whole.Started
		s.stages, s.Size, s.Pods, s.Priority, s.Foreign, s.Inseparable = stages, len(whole.Pods), whole.Pods, whole.Priority, whole.Foreign, true
	}
}

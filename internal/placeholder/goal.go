package placeholder

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

// Join returns a goal that also needs the sets' placeholders, and those. The goal is nil if the drivers have their nodes already.
func Join(goal *gang.Goal, sets []Set) (*gang.Goal, []*v1.Pod) {
	var all []*v1.Pod
	var others []*gang.Goal
	withDriver, byGang := map[types.UID]*gang.Goal{}, map[gang.ID]*gang.Goal{}
	for _, set := range sets {
		pods := set.Pods()
		if len(pods) == 0 {
			continue
		}
		all = append(all, pods...)
		var part *gang.Goal
		switch sameDomain := (gang.Topology{Required: set.SameDomain}); {
		case set.SameDomain != "" && set.DriverNode == "":
			withDriver[set.Driver.UID] = cmp.Or(withDriver[set.Driver.UID], &gang.Goal{Members: []types.UID{set.Driver.UID}, Need: 1, Anchor: gang.Anchor{Topology: sameDomain}})
			part = withDriver[set.Driver.UID]
		case set.SameDomain != "":
			part = &gang.Goal{Anchor: gang.Anchor{Topology: sameDomain, Nodes: []string{set.DriverNode}}}
			others = append(others, part)
		default:
			if byGang[set.Gang] == nil {
				byGang[set.Gang] = &gang.Goal{Anchor: gang.Anchor{Topology: set.Topology}}
				others = append(others, byGang[set.Gang])
			}
			part = byGang[set.Gang]
			part.Nodes = append(part.Nodes, slices.Sorted(maps.Keys(set.Arrived))...)
		}
		for _, pod := range pods {
			part.Members, part.Need = append(part.Members, pod.UID), part.Need+1
		}
	}
	if len(all) == 0 {
		return goal, nil
	}
	if goal != nil {
		joined, _ := replaceMembers(goal, withDriver)
		others = slices.Insert(others, 0, joined)
	}
	return &gang.Goal{Parts: others, NeedParts: len(others)}, all
}

// replaceMembers copies a goal with some members each replaced by a part that has it, and returns how many more pods that needs.
func replaceMembers(goal *gang.Goal, parts map[types.UID]*gang.Goal) (_ *gang.Goal, added int) {
	g := *goal
	g.Members, g.Parts = nil, nil
	for _, part := range goal.Parts {
		replaced, more := replaceMembers(part, parts)
		g.Parts, added = append(g.Parts, replaced), added+more
	}
	for _, uid := range goal.Members {
		if part := parts[uid]; part != nil {
			g.Parts, g.NeedParts, added = append(g.Parts, part), g.NeedParts+1, added+part.Need-1
		} else {
			g.Members = append(g.Members, uid)
		}
	}
	if g.Need > 0 {
		g.Need += added
	}
	return &g, added
}

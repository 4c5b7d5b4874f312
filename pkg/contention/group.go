package contention

import (
	"cmp"
	"slices"
)

// victimGroup is pods that are chosen and spared together.
type victimGroup struct {
	// id is unique in a search.
	id   int
	pods []*Candidate
	victimCost
	// costAlone is its cost when nothing else is chosen.
	costAlone cost
	chosen    bool
	// origins is set for a group that is limited to one topology domain. It has the cluster-wide groups
	// that are evicted if this one is chosen.
	origins []*victimGroup
}

func cheaper(a, b *victimGroup) int {
	return cmp.Or(cmp.Compare(a.costAlone[violations], b.costAlone[violations]), cmp.Compare(a.tier, b.tier), a.costAlone.compare(b.costAlone))
}

func podsOf(groups []*victimGroup) (all []*Candidate) {
	for _, g := range groups {
		all = append(all, g.pods...)
	}
	return all
}

// grouping is one way to divide the candidates into groups, with indexes.
type grouping struct {
	groups []*victimGroup
	byGang map[*Gang][]*victimGroup
	onNode map[int][]nodeUsage
}

// nodeUsage is the room that a group takes on one node.
type nodeUsage struct {
	*victimGroup
	takes []int64
}

// join merges the groups of each gang for which together returns true.
func (s *search) join(pieces []*victimGroup, together func(*Gang) bool) (groups []*victimGroup) {
	joined := map[*Gang]*victimGroup{}
	for _, piece := range pieces {
		if piece.gang == nil || !together(piece.gang) {
			groups = append(groups, piece)
			continue
		}
		g := joined[piece.gang]
		if g == nil {
			g = s.newGroup(victimCost{})
			joined[piece.gang], groups = g, append(groups, g)
		}
		g.pods, g.origins = append(g.pods, piece.pods...), append(g.origins, piece.origins...)
		g.add(piece.victimCost)
	}
	return groups
}

// byDomain returns, for each topology domain, the groups cut down to their pods in it. Such a group
// frees only the room in its domain, but keeps its full cost.
func (s *search) byDomain(groups []*victimGroup) [][]*victimGroup {
	parts := make([][]*victimGroup, len(s.domains))
	for _, g := range groups {
		for _, c := range g.pods {
			d := s.domainOf[c.Node]
			if d == nowhere {
				continue
			}
			if len(parts[d]) == 0 || parts[d][len(parts[d])-1].origins[0] != g {
				part := s.newGroup(g.victimCost)
				part.origins, parts[d] = []*victimGroup{g}, append(parts[d], part)
			}
			part := parts[d][len(parts[d])-1]
			part.pods = append(part.pods, c)
		}
	}
	return parts
}

func (s *search) newGroup(t victimCost) *victimGroup {
	s.ids++
	return &victimGroup{id: s.ids, victimCost: t}
}

func (s *search) newGrouping(groups []*victimGroup) *grouping {
	by := &grouping{groups: groups, byGang: map[*Gang][]*victimGroup{}, onNode: map[int][]nodeUsage{}}
	for _, g := range groups {
		g.costAlone, by.byGang[g.gang] = s.addedBy(g.victimCost), append(by.byGang[g.gang], g)
		for _, c := range g.pods {
			usages := by.onNode[c.Node]
			if len(usages) == 0 || usages[len(usages)-1].victimGroup != g {
				usages = append(usages, nodeUsage{g, make([]int64, len(c.Takes))})
			}
			add(usages[len(usages)-1].takes, c.Takes, 1)
			by.onNode[c.Node] = usages
		}
	}
	return by
}

// onlyChosen returns those of the groups that are chosen.
func onlyChosen(groups []*victimGroup) []*victimGroup {
	return slices.DeleteFunc(slices.Clone(groups), func(g *victimGroup) bool { return !g.chosen })
}

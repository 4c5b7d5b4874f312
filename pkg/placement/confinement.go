package placement

import (
	"cmp"
	"slices"
)

// Confinement is parts of a group that are alike in that each needs the same number of members in one
// domain of the same topology, as segments do. They may share a domain.
type Confinement struct {
	Required *Topology
	// Size is the members that each must have, and Count how many such parts any plan has.
	Size, Count int
	// Lots are the members of all such parts, whether they are needed or not.
	Lots []*ShapeCount
}

func (c Confinement) isLike(other Confinement) bool {
	return c.Size == other.Size && sameSlice(c.Required.Domains, other.Required.Domains) && slices.Equal(c.Required.Home, other.Required.Home)
}

// Confinements returns those of the outermost parts that require a topology, the one with the most members first.
func (g *Group) Confinements() (all []Confinement) {
	if len(g.Parts) == 0 {
		return nil
	}
	// counts has, for each confinement, how many of its parts each of the group's own parts brings.
	var counts [][]int
	// The group's own need may leave a part no choice but to place more than it needs itself.
	optional := totalCount(g.AllShapeCounts()) - g.Least()
	for i, part := range g.Parts {
		for _, c := range part.asConfinements(optional) {
			known := slices.IndexFunc(all, c.isLike)
			if known < 0 {
				known, all, counts = len(all), append(all, Confinement{Required: c.Required, Size: c.Size}), append(counts, make([]int, len(g.Parts)))
			}
			all[known].Lots, counts[known][i] = append(all[known].Lots, c.Lots...), c.Count
		}
	}
	for i := range all {
		slices.Sort(counts[i])
		for _, count := range counts[i][:min(g.NeedParts, len(g.Parts))] {
			all[i].Count += count
		}
	}
	all = slices.DeleteFunc(all, func(c Confinement) bool { return c.Count*c.Size == 0 })
	slices.SortStableFunc(all, func(a, b Confinement) int { return cmp.Compare(b.Count*b.Size, a.Count*a.Size) })
	return all
}

func (g *Group) asConfinements(optional int) []Confinement {
	if g.Required == nil {
		return g.Confinements()
	}
	lots := g.AllShapeCounts()
	return []Confinement{{Required: g.Required, Size: max(g.Least(), totalCount(lots)-optional), Count: 1, Lots: lots}}
}

// partsMayFit is a quick bound: it counts how many parts that are alike each domain can hold. It spares the
// search from trying every way to put nine replicas into eight racks.
func (s *search) partsMayFit(g *Group, in scope) (fit bool) {
	s.greedyPart(func() {
		fit = !slices.ContainsFunc(g.Confinements(), func(c Confinement) bool {
			return c.Count > 1 && s.copies(c, s.scopeFor(&Group{Lots: c.Lots}, in).nodes) < c.Count
		})
	})
	return fit
}

// copies bounds how many parts of a confinement fit on some nodes.
func (s *search) copies(c Confinement, nodes []int) (copies int) {
	bound := s.newSlotBound(c.Lots)
	for _, part := range s.divide(c.Required, nodes) {
		if !c.Required.Allows(part.id) {
			continue
		}
		slots := 0
		for _, node := range part.nodes {
			slots += bound.on(node, s.free)
		}
		copies += slots / c.Size
	}
	s.own += len(nodes) * len(bound.shapes)
	return copies
}

package placement

import (
	"cmp"
	"iter"
	"slices"
)

// compaction narrows a group's scope by the Tree: to the narrowest level that holds its members
// of Compact shapes, the tightest domain there, and the fewest domains within that (fewest.go).
type compaction struct {
	*search
	group *Group
	bound slotBound
	// levels are those of the Tree, or for a group of segments those down to the segments' own topology.
	// Only multiples of segmentSize count in a domain of the last.
	levels      Tree
	segmentSize int
	// wanted is how many members there should be room for, and near are the nodes that they should be close to.
	wanted int
	near   []int
	// homes has, for each level, the domains that the gang is in already.
	homes []map[int]bool
}

// branch is the part of a domain that lies in a scope.
type branch struct {
	// id names the domain, and scope is the index of the scope among those that are being narrowed.
	id, scope int
	// nodes are those with room, for capacity members in all.
	nodes    []int
	capacity int
	// used is set if the domain is not whole.
	used bool
	// parent is the domain of the next wider level. It is set only where it decides between branches.
	parent *branch
	// options are set only while the fewest domains are being chosen.
	options []option
}

// followsTree reports whether a group is narrowed by itself, and not only with the group around it.
func (s *search) followsTree(g *Group) bool {
	return len(s.Tree) > 0 && (g == s.Root || g.Required != nil || g.Preferred != nil) && len(s.compactLots(g)) > 0
}

func (s *search) compactLots(g *Group) []*ShapeCount {
	return slices.DeleteFunc(g.AllShapeCounts(), func(members *ShapeCount) bool { return !s.Shapes[members.Shape].Compact })
}

// eachCompacted narrows one scope after the other.
func (s *search) eachCompacted(g *Group, scopes iter.Seq[scope]) iter.Seq[scope] {
	return func(yield func(scope) bool) {
		for in := range scopes {
			for narrowed := range s.compacted(g, in.nodes, []scope{in}) {
				if !yield(narrowed) {
					return
				}
			}
		}
	}
}

// compacted yields ever wider parts of some scopes, and last those themselves. They all lie within the given nodes.
func (s *search) compacted(g *Group, nodes []int, scopes []scope) iter.Seq[scope] {
	return func(yield func(scope) bool) {
		if !s.followsTree(g) || s.newCompaction(g, nodes).narrow(nodes, scopes, yield) {
			slices.Values(scopes)(yield)
		}
	}
}

func (s *search) newCompaction(g *Group, nodes []int) *compaction {
	lots := s.compactLots(g)
	c := &compaction{search: s, group: g, bound: s.newSlotBound(lots), levels: s.Tree, segmentSize: 1, wanted: totalCount(lots)}
	for _, members := range lots {
		c.near = append(c.near, s.Near[members]...)
	}
	if confinements := g.Confinements(); len(confinements) > 0 {
		segments, members := confinements[0], totalCount(confinements[0].Lots)
		if members >= c.wanted && members > segments.Size && members%segments.Size == 0 {
			c.levels, c.segmentSize = s.Tree.downTo(segments.Required.Domains, nodes), segments.Size
		}
	}
	if g == s.Root {
		c.wanted += s.Following
	}
	for _, level := range c.levels {
		c.homes = append(c.homes, domainsOf(level, s.Placed))
	}
	return c
}

// downTo returns the levels that are wider than a topology on some nodes, and then that.
func (t Tree) downTo(domains, nodes []int) Tree {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return domains[node] == NoDomain })
	count := len(domainsOf(domains, nodes))
	return append(slices.DeleteFunc(slices.Clone(t), func(level []int) bool { return len(domainsOf(level, nodes)) >= count }), domains)
}

// narrow reports whether it has come to its end without being stopped.
func (c *compaction) narrow(nodes []int, scopes []scope, yield func(scope) bool) bool {
	wholes, largest := make([]*branch, len(scopes)), 0
	for i, in := range scopes {
		wholes[i] = c.newBranch(in.forCompact())
		largest = max(largest, wholes[i].capacity)
	}
	// Members above the minimum may never find room.
	if c.wanted = min(c.wanted, largest); c.wanted == 0 {
		return true
	}
	// A single member spans one node, and should leave whole nodes whole too.
	narrowest := len(c.levels) - 1
	if c.wanted == 1 && len(c.near) == 0 {
		narrowest++
	}
	parents := c.newParents(nodes)
	for level := narrowest; level >= 0; level-- {
		var holding []*branch
		for i, in := range scopes {
			for _, b := range c.candidates(in.forCompact(), level) {
				if b.capacity >= c.wanted {
					b.parent, b.scope, holding = parents.of(b, level), i, append(holding, b)
				}
			}
		}
		for b := range inOrder(holding, tighter(c.wanted)) {
			if !c.tryWithin(scopes[b.scope], b.nodes, level+1, yield) {
				return false
			}
		}
	}
	for i, whole := range wholes {
		if whole.capacity >= c.wanted && !c.tryWithin(scopes[i], whole.nodes, 0, yield) {
			return false
		}
	}
	return true
}

func (in scope) forCompact() []int {
	if in.narrowed != nil {
		return in.narrowed
	}
	return in.nodes
}

// candidates returns each domain of a level or, for members that should be near others, those others' domains as one.
func (c *compaction) candidates(nodes []int, level int) []*branch {
	if len(c.near) == 0 {
		return c.branches(nodes, level)
	}
	nearby := domainsOf(c.levels[level], c.near)
	return []*branch{c.newBranch(slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !nearby[c.levels[level][node]] }))}
}

// tryWithin yields the narrowings of some nodes, from a level on, if the model finds room for the group on them.
func (c *compaction) tryWithin(in scope, nodes []int, level int, yield func(scope) bool) bool {
	in.narrowed = nodes
	switch {
	case level >= len(c.levels):
		return yield(in)
	case c.modelFits(in):
		return c.fewest(in, level, yield)
	}
	return c.mayBacktrack()
}

func (c *compaction) modelFits(in scope) bool {
	c.preferring = false
	defer func() { c.preferring = true }()
	return c.chooseIn(c.group, in, func() bool { return true })
}

// branches divides nodes by a level. Past the last level, it tells nodes apart by their room.
func (c *compaction) branches(nodes []int, level int) (branches []*branch) {
	if level == len(c.levels) {
		return c.leaves(nodes)
	}
	index := map[int]int{}
	var parts [][]int
	for _, node := range nodes {
		at, known := index[c.levels[level][node]]
		if !known {
			at, index[c.levels[level][node]], parts = len(parts), len(parts), append(parts, nil)
		}
		parts[at] = append(parts[at], node)
	}
	for _, part := range parts {
		if b := c.newBranch(part); b.capacity > 0 {
			b.id, branches = c.levels[level][part[0]], append(branches, b)
		}
	}
	return branches
}

// leaves returns a branch for the nodes of each domain that have the same room. The plugins' scores choose among those.
func (c *compaction) leaves(nodes []int) (leaves []*branch) {
	type kind struct {
		domain, capacity int
		used             bool
	}
	byKind, last := map[kind]*branch{}, c.levels[len(c.levels)-1]
	for _, node := range nodes {
		k := kind{last[node], c.bound.on(node, c.spare), c.Nodes[node].Used}
		if k.capacity == 0 || c.Nodes[node].Disfavoured {
			continue
		}
		b := byKind[k]
		if b == nil {
			b = &branch{id: node, capacity: k.capacity, used: k.used}
			byKind[k], leaves = b, append(leaves, b)
		}
		b.nodes = append(b.nodes, node)
	}
	c.greedyPart(func() { c.own += len(nodes) * len(c.bound.shapes) })
	return leaves
}

func (c *compaction) newBranch(nodes []int) *branch {
	b, last := &branch{}, c.levels[len(c.levels)-1]
	var inSegmentDomain map[int]int
	if c.segmentSize > 1 {
		inSegmentDomain = map[int]int{}
	}
	for _, node := range nodes {
		b.used = b.used || c.Nodes[node].Used
		if slots := c.bound.on(node, c.spare); slots > 0 && !c.Nodes[node].Disfavoured && last[node] != NoDomain {
			if b.nodes, b.capacity = append(b.nodes, node), b.capacity+slots; inSegmentDomain != nil {
				inSegmentDomain[last[node]] += slots
			}
		}
	}
	for _, slots := range inSegmentDomain {
		b.capacity -= slots % c.segmentSize
	}
	c.greedyPart(func() { c.own += len(nodes) * len(c.bound.shapes) })
	return b
}

// parents finds the wider domains of a branch. It measures a level only when that is first asked for.
type parents struct {
	*compaction
	nodes   []int
	byLevel []map[int]*branch
}

func (c *compaction) newParents(nodes []int) parents {
	return parents{c, nodes, make([]map[int]*branch, len(c.levels))}
}

func (p parents) of(child *branch, level int) *branch {
	if level--; level < 0 {
		return nil
	}
	if p.byLevel[level] == nil {
		p.byLevel[level] = map[int]*branch{}
		for _, b := range p.branches(p.nodes, level) {
			b.parent, p.byLevel[level][b.id] = p.of(b, level), b
		}
	}
	return p.byLevel[level][p.levels[level][child.nodes[0]]]
}

// tighter orders branches that can all take some members. Those come last in which they would
// leave a whole domain partly used, of any level. Then the one with the least room comes first.
func tighter(members int) func(a, b *branch) int {
	staysIntact := func(b *branch) bool { return b.used || b.capacity <= members }
	return func(a, b *branch) int {
		for x, y := a, b; x != nil && y != nil; x, y = x.parent, y.parent {
			if order := trueFirst(staysIntact(x), staysIntact(y)); order != 0 {
				return order
			}
		}
		for x, y := a, b; x != nil && y != nil; x, y = x.parent, y.parent {
			if order := cmp.Or(cmp.Compare(x.capacity, y.capacity), trueFirst(x.used, y.used)); order != 0 {
				return order
			}
		}
		return 0
	}
}

// inOrder sorts only if the first will not do, which is rare.
func inOrder(branches []*branch, compare func(a, b *branch) int) iter.Seq[*branch] {
	return func(yield func(*branch) bool) {
		if len(branches) > 0 && yield(slices.MinFunc(branches, compare)) {
			slices.SortStableFunc(branches, compare)
			slices.Values(branches[1:])(yield)
		}
	}
}

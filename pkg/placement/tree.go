package placement

import (
	"cmp"
	"slices"
)

// Tree has, for each level of a network from the widest to the narrowest, the domain of each node.
// A domain need not lie within one domain of the level before it.
type Tree [][]int

// NewTree takes levels in which a node may be in NoDomain. On such a level, a node is counted with
// its domain of the next narrower one, or last by itself. It is never taken to be close to others.
func NewTree(levels ...[]int) Tree {
	t := make(Tree, len(levels))
	for i, level := range slices.Backward(levels) {
		t[i] = slices.Clone(level)
		for node, domain := range level {
			switch {
			case domain != NoDomain:
			case i+1 < len(t):
				t[i][node] = len(level) + t[i+1][node]
			default:
				t[i][node] = len(level) + node
			}
		}
	}
	return t
}

// On returns the tree of some nodes, which are numbered anew in their order.
func (t Tree) On(nodes []int) Tree {
	on := make(Tree, len(t))
	for i, level := range t {
		for _, node := range nodes {
			on[i] = append(on[i], level[node])
		}
	}
	return on
}

// compare orders nodes so that those of each domain are side by side.
func (t Tree) compare(a, b int) int {
	for _, level := range t {
		if order := cmp.Compare(level[a], level[b]); order != 0 {
			return order
		}
	}
	return 0
}

// compareFrom is such an order too. It begins with a given node, and leaves each of that one's domains only when it must.
func (t Tree) compareFrom(first, a, b int) int {
	order := func(first, a, b int) int { return cmp.Or(trueFirst(a == first, b == first), cmp.Compare(a, b)) }
	for _, level := range t {
		if level[a] != level[b] {
			return order(level[first], level[a], level[b])
		}
	}
	return order(first, a, b)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// treeWeight outweighs any score of the plugins, which then decide only within a domain.
const treeWeight = 1 << 32

// favour raises the scores of nodes that are close to some others. Without those, it has the domains filled one after the other.
func (t Tree) favour(scores []NodeScore, near []int) {
	if len(near) > 0 {
		for _, level := range t {
			nearby := domainsOf(level, near)
			for i, s := range scores {
				if nearby[level[s.Node]] {
					scores[i].Score += treeWeight
				}
			}
		}
		return
	}
	slices.SortFunc(scores, func(a, b NodeScore) int { return t.compare(a.Node, b.Node) })
	var domainsBefore int64
	for i := range scores {
		if i > 0 && t.compare(scores[i-1].Node, scores[i].Node) != 0 {
			domainsBefore++
		}
		scores[i].Score -= domainsBefore * treeWeight
	}
}

func domainsOf(level, nodes []int) map[int]bool {
	domains := map[int]bool{}
	for _, node := range nodes {
		domains[level[node]] = true
	}
	return domains
}

package whatif

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// neighbours are the nodes of the placed members that come before and after one by rank, or noNode.
type neighbours struct{ before, after int }

const noNode = -1

// ranking is the order in which a gang's members should lie, and where some do already.
type ranking struct {
	ranks      map[types.UID]int
	neighbours map[types.UID]neighbours
	// siblings are the placed members, and siblingNodes the nodes of those that the others should be close to.
	siblings     []fwk.PodInfo
	siblingNodes []int
	// following is how many pending members are left for later plans.
	following int
}

func (m *model) readRanks(byRank []gang.RankedMember) {
	m.ranks = make(map[types.UID]int, len(m.pods))
	nodes := make([]int, len(byRank))
	for rank, member := range byRank {
		switch nodes[rank] = noNode; {
		case m.pods[member.UID] != nil:
			m.ranks[member.UID] = rank
		case member.Node == "":
			m.following++
		case len(m.network.Tree) > 0:
			nodes[rank] = m.addSibling(member)
		}
	}
	if len(m.siblingNodes) > 0 {
		m.findNeighbours(byRank, nodes)
	}
}

// addSibling returns the node of a placed member, if the others should be close to it.
func (m *model) addSibling(member gang.RankedMember) int {
	node, known := m.network.index(member.Node)
	if !known {
		return noNode
	}
	pods := m.all[node].GetPods()
	i := slices.IndexFunc(pods, func(p fwk.PodInfo) bool { return p.GetPod().UID == member.UID })
	if i < 0 {
		return noNode
	}
	if m.siblings = append(m.siblings, pods[i]); m.asked.Any() && !m.network.asked(pods[i]).Any() {
		return noNode
	}
	m.siblingNodes = append(m.siblingNodes, node)
	return node
}

// findNeighbours takes the node of each member in the order of ranks.
func (m *model) findNeighbours(byRank []gang.RankedMember, nodes []int) {
	before, last := make([]int, len(byRank)), noNode
	for rank, member := range byRank {
		if !member.Follows || nodes[rank] != noNode {
			last = nodes[rank]
		}
		before[rank] = last
	}
	m.neighbours, last = map[types.UID]neighbours{}, noNode
	for rank, member := range slices.Backward(byRank) {
		if m.pods[member.UID] != nil {
			m.neighbours[member.UID] = neighbours{before[rank], last}
		}
		if !member.Follows {
			last = noNode
		} else if nodes[rank] != noNode {
			last = nodes[rank]
		}
	}
}

// lots counts members by their shape and, on a tree, by their neighbours. Each lot has its members by rank.
func (m *model) lots(members []types.UID) (lots []*placement.ShapeCount) {
	type key struct {
		shape int
		neighbours
	}
	byKey := map[key]*placement.ShapeCount{}
	for _, uid := range slices.SortedStableFunc(slices.Values(members), func(a, b types.UID) int { return cmp.Compare(m.rankOf(a), m.rankOf(b)) }) {
		k := key{m.shapeOf[uid], neighbours{noNode, noNode}}
		compact := m.Shapes[k.shape].Compact
		if found, has := m.neighbours[uid]; has && compact {
			k.neighbours = found
		}
		lot := byKey[k]
		if lot == nil {
			lot = &placement.ShapeCount{Shape: k.shape, Rank: m.rankOf(uid)}
			byKey[k], lots = lot, append(lots, lot)
			if compact && len(m.siblingNodes) > 0 {
				m.Near[lot] = m.near(k.neighbours)
			}
		}
		lot.Count++
		m.members[lot] = append(m.members[lot], m.pods[uid])
	}
	return lots
}

// rankOf puts placeholders, which are no members, last.
func (m *model) rankOf(uid types.UID) int {
	if rank, has := m.ranks[uid]; has {
		return rank
	}
	return math.MaxInt
}

func (m *model) near(n neighbours) []int {
	if nodes := slices.DeleteFunc([]int{n.before, n.after}, func(node int) bool { return node == noNode }); len(nodes) > 0 {
		return nodes
	}
	return m.siblingNodes
}

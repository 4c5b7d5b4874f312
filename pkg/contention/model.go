package contention

import (
	"slices"

	"muster.dev/muster/pkg/placement"
)

// model counts only quantities, such as CPUs. If it finds too little room, there is no plan. If it
// finds enough, there most often is one.
type model struct {
	free    [][]int64
	classes []*class
	// domains are sets of nodes, one of which must have the room. scope is the index of the one that is being searched.
	domains  [][]int
	domainOf []int
	scope    int
	// elsewhere is how many of the members may have their room in other domains, as a gang's segments may.
	elsewhere int
}

// class is the members whose demand is at least the given one in every quantity.
type class struct {
	demand   []int64
	count    int
	eligible []bool
	// slots is how many such members fit in each domain.
	slots []int
}

// nowhere is the domain of a node that is in none of the model's.
const nowhere = -1

// maxClasses bounds the model's size. Leaving a class out only makes the model more optimistic.
const maxClasses = 8

// newModel counts the room for need members of some lots.
func newModel(p placement.Problem, lots []*placement.ShapeCount, need int, domains [][]int) model {
	m := model{domains: domains, domainOf: slices.Repeat([]int{nowhere}, len(p.Nodes))}
	for domain, nodes := range domains {
		for _, node := range nodes {
			m.domainOf[node] = domain
		}
	}
	var all []int64
	m.free = make([][]int64, len(p.Nodes))
	for i, node := range p.Nodes {
		if all == nil {
			all = make([]int64, 0, len(p.Nodes)*len(node.Free))
		}
		all = append(all, node.Free...)
		m.free[i] = slices.Clip(all[len(all)-len(node.Free):])
	}
	var demands [][]int64
	counts := map[int]int{}
	for _, members := range lots {
		demands = append(demands, p.Shapes[members.Shape].Demand)
		counts[members.Shape] += members.Count
	}
	// Largest first: a demand comes before every demand that fits inside it.
	slices.SortFunc(demands, func(a, b []int64) int { return slices.Compare(b, a) })
	demands = slices.CompactFunc(demands, slices.Equal)

	if len(demands) > maxClasses {
		// The last class has all members, so that their number counts whatever else is left out.
		least := slices.Clone(demands[0])
		for _, demand := range demands {
			for q, amount := range demand {
				least[q] = min(least[q], amount)
			}
		}
		demands = append(demands[:maxClasses-1], least)
	}

	for _, demand := range demands {
		c := &class{demand: demand, count: need, eligible: make([]bool, len(p.Nodes)), slots: make([]int, len(m.domains))}
		for index, count := range counts {
			shape := p.Shapes[index]
			if placement.Times(demand, shape.Demand) == 0 {
				c.count -= count
				continue
			}
			for _, node := range shape.Nodes {
				c.eligible[node] = true
			}
		}
		if c.count > 0 {
			m.classes = append(m.classes, c)
		}
	}
	for node := range p.Nodes {
		m.count(node, 1)
	}
	return m
}

// requiredDomains returns the nodes by domain of the gang's required topology, or all in one if it has none.
func requiredDomains(p placement.Problem) [][]int {
	nodes := make([]int, len(p.Nodes))
	for i := range nodes {
		nodes[i] = i
	}
	if p.Root.Required == nil {
		return [][]int{nodes}
	}
	return divide(nodes, p.Root.Required)
}

// divide returns some nodes by the domains that a topology allows.
func divide(nodes []int, t *placement.Topology) (domains [][]int) {
	index := map[int]int{}
	for _, node := range nodes {
		id := t.Domains[node]
		if !t.Allows(id) {
			continue
		}
		if _, known := index[id]; !known {
			index[id], domains = len(domains), append(domains, nil)
		}
		domains[index[id]] = append(domains[index[id]], node)
	}
	return domains
}

// release frees a candidate's room, or with a sign of -1 takes it again.
func (m *model) release(pod *Candidate, sign int) {
	m.count(pod.Node, -1)
	add(m.free[pod.Node], pod.Takes, sign)
	m.count(pod.Node, 1)
}

func add(sum, amounts []int64, sign int) {
	for i, amount := range amounts {
		sum[i] += int64(sign) * amount
	}
}

func (m *model) count(node, sign int) {
	for _, c := range m.classes {
		if domain := m.domainOf[node]; domain != nowhere && c.eligible[node] {
			c.slots[domain] += sign * min(placement.Times(c.demand, m.free[node]), c.count)
		}
	}
}

// shortfall is how many members lack room in the domain that is being searched, summed over the classes.
func (m *model) shortfall() int { return m.shortfallIn(m.scope) }

func (m *model) shortfallIn(domain int) (members int) {
	for _, c := range m.classes {
		members += m.lacking(c, domain)
	}
	return members
}

func (m *model) lacking(c *class, domain int) int { return max(c.count-m.elsewhere-c.slots[domain], 0) }

// mayFit reports whether any domain has the room.
func (m *model) mayFit() bool {
	for domain := range m.domains {
		if m.shortfallIn(domain) == 0 {
			return true
		}
	}
	return false
}

// size measures a candidate in members of the largest class, by the quantity in which it is largest.
func (m *model) size(pod *Candidate) (members float64) {
	if len(m.classes) == 0 {
		return 0
	}
	for q, amount := range m.classes[0].demand {
		if amount > 0 {
			members = max(members, float64(pod.Takes[q])/float64(amount))
		}
	}
	return members
}

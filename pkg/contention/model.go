package contention

import (
	"slices"

	"muster.dev/muster/pkg/placement"
)

// model knows only quantities. Where it finds too little room there is no plan;
// where it finds enough there most often is one.
type model struct {
	free    [][]int64
	classes []*class
	// inScope marks the nodes of the topology domain that is being looked at.
	inScope []bool
}

// class is the members that need at least a demand.
type class struct {
	demand   []int64
	count    int
	eligible []bool
	// slots is the room for such members in the scope.
	slots int
}

// maxClasses bounds the model's size. Leaving a class out only makes it less sharp.
const maxClasses = 8

func newModel(p placement.Problem) model {
	m := model{inScope: make([]bool, len(p.Nodes))}
	for _, node := range p.Nodes {
		m.free = append(m.free, slices.Clone(node.Free))
	}
	var demands [][]int64
	for _, shape := range p.Shapes {
		demands = append(demands, shape.Demand)
	}
	// A demand comes before those that it covers.
	slices.SortFunc(demands, func(a, b []int64) int { return slices.Compare(b, a) })
	demands = slices.CompactFunc(demands, slices.Equal)

	for _, demand := range demands[:min(len(demands), maxClasses)] {
		c := &class{demand: demand, count: p.Root.Least(), eligible: make([]bool, len(p.Nodes))}
		for _, lot := range p.Root.AllLots() {
			shape := p.Shapes[lot.Shape]
			if placement.Times(demand, shape.Demand) == 0 {
				c.count -= lot.Count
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
	return m
}

// domains returns the sets of nodes of which the gang must keep to one.
func domains(p placement.Problem) (scopes [][]int) {
	t, index := p.Root.Required, map[int]int{}
	for node := range p.Nodes {
		domain := 0
		if t != nil {
			if domain = t.Domains[node]; domain == placement.NoDomain || len(t.Home) > 0 && domain != t.Home[0] {
				continue
			}
		}
		if _, known := index[domain]; !known {
			index[domain], scopes = len(scopes), append(scopes, nil)
		}
		scopes[index[domain]] = append(scopes[index[domain]], node)
	}
	return scopes
}

// enter adds nodes to the scope, and returns what takes them out.
func (m *model) enter(nodes []int) (leave func()) {
	for _, node := range nodes {
		m.inScope[node] = true
		m.count(node, 1)
	}
	return func() {
		for _, node := range nodes {
			m.count(node, -1)
			m.inScope[node] = false
		}
	}
}

// vacate frees an occupant's room, or with a sign of -1 takes it again.
func (m *model) vacate(o *Occupant, sign int) {
	m.count(o.Node, -1)
	for q, amount := range o.Takes {
		m.free[o.Node][q] += int64(sign) * amount
	}
	m.count(o.Node, 1)
}

func (m *model) count(node, sign int) {
	for _, c := range m.classes {
		c.slots += sign * m.slots(c, node)
	}
}

func (m *model) slots(c *class, node int) int {
	if !m.inScope[node] || !c.eligible[node] {
		return 0
	}
	return min(placement.Times(c.demand, m.free[node]), c.count)
}

func (m *model) shortfall() (members int) {
	for _, c := range m.classes {
		members += max(c.count-c.slots, 0)
	}
	return members
}

// size returns how many of the largest members an occupant's room is worth, by the quantity of which it has most.
func (m *model) size(o *Occupant) (members float64) {
	for _, c := range m.classes[:min(len(m.classes), 1)] {
		for q, amount := range c.demand {
			if amount > 0 {
				members = max(members, float64(o.Takes[q])/float64(amount))
			}
		}
	}
	return members
}

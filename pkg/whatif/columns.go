package whatif

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
)

// maxColumns bounds a profile's memory, since users name the resources. All are dropped when it is reached.
const maxColumns = 32

// column has a number for each of the snapshot's nodes, as of its generation. Reading a resource of
// every node anew would be most of what a small gang's plan costs.
type column []columnEntry

type columnEntry struct {
	generation, value int64
	// known is false for a node with a hold, which does not change its generation.
	known bool
}

// column returns the value of a function for each of the Problem's nodes. The name must be that function's alone.
func (m *model) column(name string, of func(fwk.NodeInfo) int64) column {
	p := m.shapes[0].profile
	if len(m.nodes) < len(m.all) {
		c := make(column, len(m.nodes))
		for i, node := range m.nodes {
			c[i].value = of(node)
		}
		return c
	}
	if p.columns[name] == nil && len(p.columns) == maxColumns {
		clear(p.columns)
	}
	c := p.columns[name]
	c = slices.Grow(c, max(len(m.all)-len(c), 0))[:len(m.all)]
	p.columns[name] = c
	held := m.heldIndexes
	for i, generation := range m.network.generations {
		isHeld := len(held) > 0 && held[0] == i
		if isHeld {
			held = held[1:]
		}
		if isHeld || !c[i].known || c[i].generation != generation {
			c[i] = columnEntry{generation, of(m.all[i]), !isHeld}
		}
	}
	return c
}

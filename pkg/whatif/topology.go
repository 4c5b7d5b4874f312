package whatif

import (
	"cmp"
	"maps"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Homes returns the values of a label on some nodes, the most frequent first.
func Homes(lister fwk.NodeInfoLister, key string, nodes []string) []string {
	counts := map[string]int{}
	for _, name := range nodes {
		if node, err := lister.Get(name); err == nil {
			if value, has := node.Node().Labels[key]; has {
				counts[value]++
			}
		}
	}
	return mostFirst(counts)
}

// mostFirst returns the keys by falling count, and then by name.
func mostFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// RequiredHome returns the one domain that new members must join, if there is
// one yet. Members that others have bound may be scattered; then most decide.
func RequiredHome(lister fwk.NodeInfoLister, anchor gang.Anchor) []string {
	homes := Homes(lister, anchor.Required, anchor.Nodes)
	return homes[:min(len(homes), 1)]
}

// division numbers the values of a node label.
type division struct {
	domains []int
	values  []string
	index   map[string]int
}

func divide(nodes []fwk.NodeInfo, key string) *division {
	d := &division{domains: make([]int, len(nodes)), index: map[string]int{}}
	for i, node := range nodes {
		value, has := node.Node().Labels[key]
		if !has {
			d.domains[i] = placement.NoDomain
			continue
		}
		if _, known := d.index[value]; !known {
			d.index[value] = len(d.values)
			d.values = append(d.values, value)
		}
		d.domains[i] = d.index[value]
	}
	return d
}

func (m *model) topology(key string, homes []string) *placement.Topology {
	if m.divisions[key] == nil {
		m.divisions[key] = divide(m.nodes, key)
	}
	d := m.divisions[key]
	t := &placement.Topology{Domains: d.domains}
	for _, home := range homes {
		t.Home = append(t.Home, d.index[home])
	}
	return t
}

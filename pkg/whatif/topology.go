package whatif

import (
	"cmp"
	"maps"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// PlacedDomains returns the values of a label on the nodes of placed members, the most frequent first.
func PlacedDomains(lister fwk.NodeInfoLister, key string, nodes []string) []string {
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

// RequiredDomain returns the one domain that new members must join, or none while no member is placed.
// If another scheduler has bound members in several domains, it is the one with the most.
func RequiredDomain(lister fwk.NodeInfoLister, anchor gang.Anchor) []string {
	placed := PlacedDomains(lister, anchor.Required, anchor.Nodes)
	return placed[:min(len(placed), 1)]
}

// domainIndex numbers the values of a node label. domains has the number of each node.
type domainIndex struct {
	domains []int
	values  []string
	index   map[string]int
}

func newDomainIndex(nodes []fwk.NodeInfo, key string) *domainIndex {
	d := &domainIndex{domains: make([]int, len(nodes)), index: map[string]int{}}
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

func (m *model) topology(key string, placed []string) *placement.Topology {
	if m.domainIndexes[key] == nil {
		m.domainIndexes[key] = newDomainIndex(m.nodes, key)
	}
	d := m.domainIndexes[key]
	t := &placement.Topology{Domains: d.domains}
	for _, value := range placed {
		t.Home = append(t.Home, d.index[value])
	}
	return t
}

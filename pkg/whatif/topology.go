package whatif

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/placement"
)

// PlacedDomains returns the paths of the domains that the nodes of placed members are in, the most frequent first.
func PlacedDomains(lister fwk.NodeInfoLister, level topology.Level, nodes []string) []string {
	counts := map[string]int{}
	for _, name := range nodes {
		if node, err := lister.Get(name); err == nil {
			if path, has := level.DomainOf(node.Node()); has {
				counts[path]++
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
func RequiredDomain(lister fwk.NodeInfoLister, level topology.Level, nodes []string) []string {
	placed := PlacedDomains(lister, level, nodes)
	return placed[:min(len(placed), 1)]
}

// topology returns that of a gang's key. The Problem is then over all nodes.
func (m *model) topology(label string, placed []string, home func(fwk.NodeInfoLister, topology.Level, []string) []string) *placement.Topology {
	d := m.network.division(label)
	t := &placement.Topology{Domains: d.Domains}
	for _, path := range home(m.snapshot.NodeInfos(), d.Level, placed) {
		t.Home = append(t.Home, d.Number(path))
	}
	m.divisions[t] = d
	return t
}

// affinityTopology returns that of a pod affinity's key, to which a domain is a label's value alone.
func (m *model) affinityTopology(key string) *placement.Topology {
	var d *topology.Division
	if len(m.nodes) == len(m.all) {
		d = m.network.divisionByValue(key)
	} else {
		nodes := make([]*v1.Node, len(m.nodes))
		for i, node := range m.nodes {
			nodes[i] = node.Node()
		}
		d = topology.Level{Label: key}.Divide(nodes)
	}
	t := &placement.Topology{Domains: d.Domains}
	m.divisions[t] = d
	return t
}

package topology

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Division is some nodes by their domains of one level.
type Division struct {
	Level
	// Domains has the number of each node's domain, or placement.NoDomain.
	Domains []int
	// Nodes has one node of each domain.
	Nodes []*v1.Node

	numbers map[string]int
	// labelled is how many nodes are in any domain.
	labelled int
}

// Divide numbers the domains of some nodes in the order in which they are first found.
func (l Level) Divide(nodes []*v1.Node) *Division {
	d := &Division{Level: l, Domains: make([]int, len(nodes)), numbers: map[string]int{}}
	for i, node := range nodes {
		path, has := l.DomainOf(node)
		if !has {
			d.Domains[i] = placement.NoDomain
			continue
		}
		number, known := d.numbers[path]
		if !known {
			number = len(d.Nodes)
			d.numbers[path], d.Nodes = number, append(d.Nodes, node)
		}
		d.Domains[i] = number
		d.labelled++
	}
	return d
}

// Number returns that of the domain with a path, or placement.NoDomain.
func (d *Division) Number(path string) int {
	if number, known := d.numbers[path]; known {
		return number
	}
	return placement.NoDomain
}

// IsHosts reports whether the level names hosts, each of which is a single node.
func (d *Division) IsHosts() bool {
	return (d.Label == gkeHost || d.Label == v1.LabelHostname) && len(d.Nodes) == d.labelled
}

// Tree is the levels that some nodes have, the widest first.
type Tree []*Division

// Find returns the tree of some nodes.
func (ls Levels) Find(nodes []*v1.Node) (t Tree) {
	find := func(l Level) {
		if slices.ContainsFunc(nodes, func(node *v1.Node) bool { return metav1.HasLabel(node.ObjectMeta, l.Label) }) {
			t = append(t, l.Divide(nodes))
		}
	}
	for _, l := range ls.all() {
		find(l)
	}
	if ls.isConfigured || len(t) == 0 {
		return t
	}
	// The levels of several vendors are merged by the size of their domains.
	sizes := map[string]float64{}
	for _, d := range t {
		sizes[d.Label] = float64(d.labelled) / float64(len(d.Nodes))
		for _, wider := range d.wider {
			sizes[d.Label] = min(sizes[d.Label], cmp.Or(sizes[wider.Label], sizes[d.Label]))
		}
	}
	slices.SortStableFunc(t, func(a, b *Division) int { return cmp.Compare(sizes[b.Label], sizes[a.Label]) })
	// No vendor's tree reaches across zones. Zones alone say nothing of a fabric, so they make no tree.
	if zones := (Level{Label: v1.LabelTopologyZone}).Divide(nodes); len(zones.Nodes) > 1 {
		t = slices.Insert(t, 0, zones)
	}
	return t
}

// Labels returns those of the levels.
func (t Tree) Labels() (labels []string) {
	for _, d := range t {
		labels = append(labels, d.Label)
	}
	return labels
}

// Level returns that of a label, or nil if it is not in the tree.
func (t Tree) Level(label string) *Division {
	if i := slices.IndexFunc(t, func(d *Division) bool { return d.Label == label }); i >= 0 {
		return t[i]
	}
	return nil
}

// ForSearch returns the tree as the search takes it.
func (t Tree) ForSearch() placement.Tree {
	levels := make([][]int, len(t))
	for i, d := range t {
		levels[i] = d.Domains
	}
	return placement.NewTree(levels...)
}

// Span says what the nodes with some indexes lie in, as in "2 racks in 1 block". It returns "" if that is nothing.
func (t Tree) Span(nodes []int) string {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	var parts []string
	inTree := map[int]bool{}
	for _, d := range slices.Backward(t) {
		domains := map[int]bool{}
		for _, node := range nodes {
			if domain := d.Domains[node]; domain != placement.NoDomain {
				domains[domain], inTree[node] = true, inTree[node] || d.Label != v1.LabelTopologyZone || len(t) == 1
			}
		}
		// That a gang lies in one zone, or that each of its nodes is a host, is no news.
		obvious := d.Label == v1.LabelTopologyZone && len(domains) == 1 && len(t) > 1 || d.IsHosts()
		if len(domains) > 0 && !obvious {
			parts = append(parts, d.quantify(len(domains)))
		}
	}
	span := strings.Join(parts, " in ")
	if outside := len(slices.DeleteFunc(nodes, func(node int) bool { return inTree[node] })); outside > 0 && span != "" {
		span += ", and " + gang.Quantify(outside, "node") + " outside the tree"
	}
	return span
}

package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/placement"
)

// Network has the path of each node: its domains, from the widest to its rack.
type Network [][]string

// ReadNetwork reads CSV with a header, and a line for each host: its name, and then its path. If there are more
// hosts than nodes, it keeps those whose paths sort first, so that racks stay whole.
func ReadNetwork(r io.Reader, nodes int) (Network, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	var hosts Network
	err = eachRow(text, func(header []string) error {
		if len(header) < 2 {
			return errors.New("the header must have a column for the host, and then one for each level")
		}
		return nil
	}, func(fields []string) error {
		if slices.Contains(fields[1:], "") {
			return errors.New("the host lacks a level")
		}
		hosts = append(hosts, fields[1:])
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(hosts) < nodes {
		return nil, fmt.Errorf("has %d hosts, which is too few for %d nodes", len(hosts), nodes)
	}
	byPath := make([]int, len(hosts))
	for i := range byPath {
		byPath[i] = i
	}
	slices.SortStableFunc(byPath, func(a, b int) int { return slices.Compare(hosts[a], hosts[b]) })
	// The nodes keep the file's order. Sorted, they would give compact plans even without levels.
	var network Network
	for _, host := range slices.Sorted(slices.Values(byPath[:nodes])) {
		network = append(network, hosts[host])
	}
	return network, nil
}

func (n Network) tree() placement.Tree {
	var labels []string
	for level := range n[0] {
		labels = append(labels, fmt.Sprint("level-", level))
	}
	nodes := make([]*v1.Node, len(n))
	for i, path := range n {
		nodes[i] = &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
		for level, domain := range path {
			nodes[i].Labels[labels[level]] = domain
		}
	}
	return topology.NewLevels(labels).Find(nodes).ForSearch()
}

// rackSizes counts some nodes by their racks, and returns the largest count first.
func (n Network) rackSizes(nodes []int) []int {
	sizes := map[string]int{}
	for _, node := range nodes {
		sizes[strings.Join(n[node], "\x00")]++
	}
	return slices.SortedFunc(maps.Values(sizes), func(a, b int) int { return cmp.Compare(b, a) })
}

// Racks says how compact the jobs were that need several nodes.
type Racks struct {
	Jobs int `json:"jobs"`
	// Fewest lay in no more racks than they would need in an empty cluster.
	Fewest int     `json:"inFewestRacks"`
	Mean   float64 `json:"meanRacks"`
}

func (n Network) racksOf(runs []Run) *Racks {
	all := make([]int, len(n))
	for i := range all {
		all[i] = i
	}
	sizes, r := n.rackSizes(all), &Racks{}
	for _, run := range runs {
		if len(run.Nodes) < 2 {
			continue
		}
		needed := 0
		for left := len(run.Nodes); left > 0; needed++ {
			left -= sizes[needed]
		}
		got := len(n.rackSizes(run.Nodes))
		if r.Jobs, r.Mean = r.Jobs+1, r.Mean+float64(got); got == needed {
			r.Fewest++
		}
	}
	r.Mean /= float64(max(r.Jobs, 1))
	return r
}

package topology

import (
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var labelOf = map[string]string{
	"zone": v1.LabelTopologyZone, "clique": "nvidia.com/gpu.clique", "own": "example.com/rack",
	"block": "cloud.google.com/gce-topology-block", "rack": "cloud.google.com/gce-topology-subblock", "host": gkeHost,
	"layer1": "topology.k8s.aws/network-node-layer-1", "tier0": "fabric.topograph.run/tier-0", "tier1": "fabric.topograph.run/tier-1",
}

// parse reads nodes such as "block=a rack=1, block=b".
func parse(text string) (nodes []*v1.Node) {
	for node := range strings.SplitSeq(text, ",") {
		labels := map[string]string{}
		for label := range strings.FieldsSeq(node) {
			name, value, _ := strings.Cut(label, "=")
			labels[labelOf[name]] = value
		}
		nodes = append(nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
	}
	return nodes
}

func labels(names string) []string {
	all := []string{}
	for name := range strings.FieldsSeq(names) {
		all = append(all, labelOf[name])
	}
	return all
}

func TestTree(t *testing.T) {
	for name, c := range map[string]struct {
		configured          []string
		nodes, levels, span string
	}{
		"no known label":           {nil, "own=1 zone=a, own=2 zone=b", "", ""},
		"a rack is its whole path": {nil, "block=a rack=1, block=b rack=1", "block rack", "2 racks in 2 blocks"},
		"hosts are no news":        {nil, "block=a rack=1 host=x, block=a rack=1 host=y", "block rack host", "1 rack in 1 block"},
		"tier 0 is the narrowest":  {nil, "tier1=a tier0=1, tier1=a tier0=2", "tier1 tier0", "2 tier-0 domains in 1 tier-1 domain"},
		"no path splits a clique":  {labels("block clique"), "block=a clique=1, block=b clique=1", "block clique", "1 NVLink clique in 2 blocks"},
		"no path splits a zone":    {labels("own zone"), "own=1 zone=a, own=2 zone=a", "own zone", "2 racks"},
		"zones are above a fabric": {nil, "zone=a layer1=1, zone=b layer1=2", "zone layer1", "2 spines in 2 zones"},
		"vendors merge by size":    {nil, "layer1=a clique=1, layer1=b clique=1", "clique layer1", "2 spines in 1 NVLink clique"},
		"a node outside the tree":  {nil, "block=a rack=1, own=1", "block rack", "1 rack in 1 block, and 1 node outside the tree"},
		"a level that none has":    {labels("block own"), "own=1, own=2", "own", "2 racks"},
		"turned off":               {labels(""), "block=a rack=1", "", ""},
	} {
		nodes := parse(c.nodes)
		tree, all := NewLevels(c.configured).Find(nodes), make([]int, len(nodes))
		for i := range all {
			all[i] = i
		}
		if got := tree.Span(all); !slices.Equal(tree.Labels(), labels(c.levels)) || got != c.span {
			t.Errorf("%s: the levels are %q, and the span is %q", name, tree.Labels(), got)
		}
	}
}

func TestLabelOutsideTheTreeHasADomainForEachValue(t *testing.T) {
	nodes := parse("block=a own=1, block=b own=1")
	if d := NewLevels(nil).Level(labelOf["own"]).Divide(nodes); len(d.Nodes) != 1 {
		t.Errorf("the domains are %v", d.Domains)
	}
}

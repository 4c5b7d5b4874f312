// Package topology reads a cluster's network from the labels of its nodes. It is pure.
package topology

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Level is one node label, whose values divide the nodes into domains.
type Level struct {
	Label string
	// noun is what users call a domain, if the label's own name does not say.
	noun string
	// wider are the levels within which its values are unique, the widest first.
	wider []Level
}

// vendors has the well-known labels. Those of one list are levels of one tree, from the widest to the narrowest.
var vendors = [][]Level{
	{{Label: "cloud.google.com/gce-topology-block", noun: "block"}, {Label: "cloud.google.com/gce-topology-subblock", noun: "rack"}, {Label: gkeHost, noun: "host"}},
	{{Label: "topology.k8s.aws/network-node-layer-1", noun: "spine"}, {Label: "topology.k8s.aws/network-node-layer-2", noun: "block"}, {Label: "topology.k8s.aws/network-node-layer-3", noun: "leaf group"}},
	{{Label: "oci.oraclecloud.com/host.network_block_id", noun: "block"}, {Label: "oci.oraclecloud.com/host.rack_id", noun: "rack"}},
	{{Label: "backend.coreweave.cloud/fabric"}, {Label: "backend.coreweave.cloud/superpod"}, {Label: "backend.coreweave.cloud/leafgroup", noun: "leaf group"}},
	{tier("5"), tier("4"), tier("3"), tier("2"), tier("1"), tier("0")},
	{{Label: "network.topology.nvidia.com/core"}, {Label: "network.topology.nvidia.com/spine"}, {Label: "network.topology.nvidia.com/leaf", noun: "leaf group"}},
	{{Label: topographDomain, noun: nvLinkDomain}, {Label: "accelerator.topograph.run/sub-domain", noun: "NVLink sub-domain"}},
	{{Label: "network.topology.nvidia.com/accelerator", noun: nvLinkDomain}},
	{{Label: "topology.k8s.aws/ultraserver-id", noun: "UltraServer"}},
	{{Label: "ds.coreweave.com/nvlink.domain", noun: nvLinkDomain}},
	{{Label: "nvidia.com/gpu.clique", noun: "NVLink clique"}},
}

const (
	gkeHost         = "cloud.google.com/gce-topology-host"
	topographDomain = "accelerator.topograph.run/domain"
	nvLinkDomain    = "NVLink domain"
)

func tier(n string) Level {
	return Level{Label: "fabric.topograph.run/tier-" + n, noun: "tier-" + n + " domain"}
}

var wellKnown = func() (levels []Level) {
	for _, vendor := range vendors {
		levels = append(levels, nest(vendor)...)
	}
	return levels
}()

// hasUniqueNames reports whether a label's values name the same domain wherever they are found.
func hasUniqueNames(label string) bool {
	isAlone := func(vendor []Level) bool { return len(vendor) == 1 && vendor[0].Label == label }
	return slices.Contains([]string{v1.LabelTopologyRegion, v1.LabelTopologyZone, v1.LabelHostname, topographDomain}, label) || slices.ContainsFunc(vendors, isAlone)
}

// nest makes each level lie within those before it.
func nest(levels []Level) []Level {
	nested := slices.Clone(levels)
	for i := range nested {
		if !hasUniqueNames(nested[i].Label) {
			nested[i].wider = levels[:i]
		}
	}
	return nested
}

// Levels is the labels that may make up a tree. The zero value has the well-known ones.
type Levels struct {
	configured []Level
	// isConfigured is set even if there are none.
	isConfigured bool
}

// NewLevels takes labels from the widest to the narrowest, or nil for the well-known ones.
func NewLevels(labels []string) Levels {
	var levels []Level
	for _, label := range labels {
		levels = append(levels, Level{Label: label, noun: Levels{}.Level(label).noun})
	}
	return Levels{configured: nest(levels), isConfigured: labels != nil}
}

func (ls Levels) all() []Level {
	if ls.isConfigured {
		return ls.configured
	}
	return wellKnown
}

// Level returns that of any label. One outside the tree has a domain for each of its values.
func (ls Levels) Level(label string) Level {
	if i := slices.IndexFunc(ls.all(), func(l Level) bool { return l.Label == label }); i >= 0 {
		return ls.all()[i]
	}
	return Level{Label: label}
}

// DomainOf returns the whole path of a node's domain, or false if the node lacks the level's own label.
func (l Level) DomainOf(node *v1.Node) (string, bool) {
	name, has := node.Labels[l.Label]
	if !has || len(l.wider) == 0 {
		return name, has
	}
	var path strings.Builder
	for _, wider := range l.wider {
		path.WriteString(node.Labels[wider.Label])
		path.WriteByte('/') // No label's value has one.
	}
	path.WriteString(name)
	return path.String(), true
}

// Describe names a node's domain, as in "example.com/rack=r1 in block b2".
func (l Level) Describe(node *v1.Node) string { return l.Label + "=" + l.Name(node) }

// Name is like Describe, without the label.
func (l Level) Name(node *v1.Node) string {
	text := node.Labels[l.Label]
	for _, wider := range slices.Backward(l.wider) {
		if name := node.Labels[wider.Label]; name != "" {
			text += " in " + wider.Noun() + " " + name
		}
	}
	return text
}

// Noun is what users call a domain of the level.
func (l Level) Noun() string {
	switch {
	case l.noun != "":
		return l.noun
	case l.Label == v1.LabelHostname:
		return "node"
	}
	return l.Label[strings.LastIndex(l.Label, "/")+1:]
}

func (l Level) quantify(n int) string {
	noun := l.Noun()
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch") || strings.HasSuffix(noun, "s") || strings.HasSuffix(noun, "x"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

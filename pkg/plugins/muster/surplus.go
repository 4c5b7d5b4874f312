package muster

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// DefaultWeight is that of the plugin's score. It only keeps surplus members in
// the domains that their gang prefers, which should outweigh all else.
const DefaultWeight = 10

// domains are some values of a node label. Without values, any will do.
type domains struct {
	key    string
	values []string
	// unknown means that none will: members that each chose one would scatter.
	unknown bool
}

func (d domains) has(node *v1.Node) bool {
	value, has := node.Labels[d.key]
	return has && !d.unknown && (len(d.values) == 0 || slices.Contains(d.values, value))
}

// anchor finds the domains of a surplus member's siblings. A planned member's are in its plan.
func (c *cycle) anchor(nodes fwk.NodeInfoLister, anchors []gang.Anchor) {
	for _, a := range anchors {
		if a.Required != "" {
			c.required = append(c.required, domains{key: a.Required, values: whatif.RequiredDomain(nodes, a), unknown: allGone(nodes, a.Nodes)})
		}
		if a.Preferred != "" {
			c.preferred = append(c.preferred, domains{key: a.Preferred, values: whatif.PlacedDomains(nodes, a.Preferred, a.Nodes)})
		}
	}
}

// allGone reports whether some nodes have all been deleted. Their pods outlast them for a while.
func allGone(nodes fwk.NodeInfoLister, names []string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		_, err := nodes.Get(name)
		return err == nil
	})
}

// PreScore skips all but surplus members with a preferred topology.
func (*Plugin) PreScore(_ context.Context, state fwk.CycleState, _ *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if len(cycleOf(state).preferred) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	return nil
}

// Score favours the domains in which the gang is already.
func (*Plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	preferred := cycleOf(state).preferred
	var score int64
	for _, d := range preferred {
		if d.has(node.Node()) {
			score += fwk.MaxScore / int64(len(preferred))
		}
	}
	return score, nil
}

// ScoreExtensions implements fwk.ScorePlugin.
func (*Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

package muster

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/whatif"
)

// DefaultWeight is that of the plugin's score. It only keeps surplus members in
// the domains that their gang prefers, which should outweigh all else.
const DefaultWeight = 10

// domains are some of a level, by their paths. Without paths, any will do.
type domains struct {
	topology.Level
	paths []string
	// unknown means that none will: members that each chose one would scatter.
	unknown bool
}

func (d domains) has(node *v1.Node) bool {
	path, has := d.DomainOf(node)
	return has && !d.unknown && (len(d.paths) == 0 || slices.Contains(d.paths, path))
}

// anchor finds the domains of a surplus member's siblings. A planned member's are in its plan.
func (c *cycle) anchor(profile *whatif.Profile) {
	nodes := profile.SnapshotSharedLister().NodeInfos()
	for _, a := range c.Anchors {
		if a.Required != "" {
			level := profile.Level(a.Required)
			c.required = append(c.required, domains{Level: level, paths: whatif.RequiredDomain(nodes, level, a.Nodes), unknown: allGone(nodes, a.Nodes)})
		}
		if a.Preferred != "" {
			level := profile.Level(a.Preferred)
			c.preferred = append(c.preferred, domains{Level: level, paths: whatif.PlacedDomains(nodes, level, a.Nodes)})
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

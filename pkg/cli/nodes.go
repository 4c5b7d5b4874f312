package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/gang"
)

type nodesCommand struct {
	*common
	*output
	resource, by, selector string
}

func newNodes(s *common) *cobra.Command {
	c := &nodesCommand{common: s}
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "Draw the accelerators that are used, held and free, on the network's tree",
		Example: `  kubectl muster nodes
  kubectl muster nodes --by topology.kubernetes.io/zone --resource cpu`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	c.output = addOutput(cmd)
	c.addNoHeaders(cmd)
	cmd.Flags().StringVar(&c.resource, "resource", "", "The resource or DeviceClass to draw. By default, the accelerator that pods use most, or else cpu.")
	cmd.Flags().StringVar(&c.by, "by", "", "A node label. Draw a line for each of its values, rather than for each node.")
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "Draw only the nodes with these labels, such as -l pool=a100.")
	return cmd
}

func (c *nodesCommand) run(ctx context.Context) error {
	selector, err := labels.Parse(c.selector)
	if err != nil {
		return err
	}
	cluster, gangSet, namespace, err := c.openAll(ctx)
	if err != nil {
		return err
	}
	dryRun, err := c.dryRun(ctx, cluster, gangSet)
	if err != nil {
		return err
	}
	nodes := slices.DeleteFunc(slices.Clone(dryRun.Nodes()), func(node fwk.NodeInfo) bool { return !selector.Matches(labels.Set(node.Node().Labels)) })
	if len(nodes) == 0 {
		return errors.New("no nodes found")
	}
	if c.by != "" && !slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return labels.Set(node.Node().Labels).Has(c.by) }) {
		return fmt.Errorf("no node has the label %q", c.by)
	}
	devices, err := dryRun.Devices(ctx)
	if err != nil {
		return err
	}
	resource := c.chooseResource(nodes, devices)

	measured := gauge{
		resource: resource, devices: devices, holds: &dryRun.Holds,
		userOf:   func(pod *v1.Pod) string { return snapshot.Mention(gangSet.User(pod), namespace) },
		holderOf: func(id gang.ID) string { return snapshot.Mention(id, namespace) },
	}.measureAll(nodes)
	if len(measured) == 0 {
		return fmt.Errorf("no node has %s", resource)
	}
	tree := dryRun.Tree(ctx)
	rooms := reportsOf(groupNodes(measured, c.lineName(tree)))
	switch levels := drawnLevels(tree, measured); {
	case c.printer != nil:
		return printList(c.output, c.Out, rooms)
	case len(levels) > 0 && c.by == "" && !c.noHeaders:
		return c.drawTree(measured, levels)
	}
	return c.draw(rooms)
}

// lineName returns what names the line of a node. Where two domains have the same value, all get their whole path.
func (c *nodesCommand) lineName(tree topology.Tree) func(*v1.Node) string {
	if c.by == "" {
		return (*v1.Node).GetName
	}
	level := topology.Level{Label: c.by}
	if d := tree.Level(c.by); d != nil && len(level.Divide(d.Nodes).Nodes) < len(d.Nodes) {
		level = d.Level
	}
	return func(node *v1.Node) string {
		if node.Labels[c.by] == "" {
			return "<none>"
		}
		return level.Name(node)
	}
}

// nodeGroup is nodes that share a line, with their sum.
type nodeGroup struct {
	*roomReport
	nodes []nodeRoom
}

// groupNodes puts shorter names first, so that rack-2 comes before rack-10.
func groupNodes(nodes []nodeRoom, nameOf func(*v1.Node) string) (groups []*nodeGroup) {
	byName := map[string]*nodeGroup{}
	for _, n := range nodes {
		name := nameOf(n.node)
		if byName[name] == nil {
			byName[name] = &nodeGroup{roomReport: newRoom(name, n.room.Resource)}
			groups = append(groups, byName[name])
		}
		byName[name].add(n.room)
		byName[name].nodes = append(byName[name].nodes, n)
	}
	slices.SortFunc(groups, func(a, b *nodeGroup) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	return groups
}

func reportsOf(groups []*nodeGroup) (rooms []*roomReport) {
	for _, g := range groups {
		rooms = append(rooms, g.roomReport)
	}
	return rooms
}

func (c *nodesCommand) chooseResource(nodes []fwk.NodeInfo, devices *dryrun.Devices) v1.ResourceName {
	if c.resource != "" {
		return v1.ResourceName(c.resource)
	}
	used := map[string]int{}
	for _, node := range nodes {
		for name, amount := range node.GetAllocatable().GetScalarResources() {
			if v1helper.IsExtendedResourceName(name) && amount > 0 {
				used[string(name)] += int(node.GetRequested().GetScalarResources()[name])
			}
		}
	}
	// A class that backs one of those resources is drawn with it.
	nameOf := map[string]string{}
	for name := range used {
		nameOf[devices.ClassOf(v1.ResourceName(name))] = name
	}
	for _, node := range nodes {
		for class := range devices.Classes {
			if usage := devices.On(node.Node(), v1.ResourceName(class)); usage.Total > 0 {
				used[cmp.Or(nameOf[class], class)] += int(usage.Allocated)
			}
		}
	}
	names := append(mostFirst(used), string(v1.ResourceCPU))
	if len(used) > 1 {
		// Each node of an NVLink rack also has a channel, which nobody wants drawn first.
		if i := slices.IndexFunc(names, accelerator.Set{}.Has); i > 0 && devices.Classes[names[0]] != nil {
			names[0], names[i] = names[i], names[0]
		}
		c.notef("nodes also have %s; choose with --resource", c.list(names[1:len(used)]))
	}
	return v1.ResourceName(names[0])
}

package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// maxTemplates bounds the kinds of node that are tried.
const maxTemplates = 16

// Growth is the nodes that would let a gang start.
type Growth struct {
	Nodes int    `json:"nodes"`
	Like  string `json:"like"`
	// Domain, unless empty, is the label and value that they must have, since the gang requires a topology.
	Domain string `json:"domain,omitempty"`
	// Ahead is how many gangs would start on them first.
	Ahead int `json:"ahead,omitempty"`
}

// Grow returns the fewest copies of one node with which a gang that has a goal starts, or zero.
// They are also enough for every gang before it that such nodes can help, since that might otherwise reserve them.
func (s *Scheduler) Grow(ctx context.Context, g *snapshot.Gang) (best Growth, err error) {
	suitable, err := s.suitable(ctx, s.beginPlan(g).request)
	if err != nil {
		return Growth{}, err
	}
	plenty := s.membersAsFarAs(g)
	for _, template := range templateNodes(suitable, g.Tally().Goal) {
		most := plenty
		if best.Nodes > 0 {
			most = best.Nodes - 1
		}
		if most == 0 {
			break
		}
		found, err := s.fewestCopies(ctx, g, template, plenty, most)
		if key := g.Tally().Goal.Required; found.Nodes > 0 && key != "" && key != v1.LabelHostname {
			found.Domain = key + "=" + template.Node().Labels[key]
		}
		// If time has run out, what was found is enough, though fewer may be too.
		if best = cmp.Or(found, best); err != nil {
			return best, err
		}
	}
	return best, nil
}

// membersAsFarAs counts the pods that may need a node before a gang has started, its own included.
func (s *Scheduler) membersAsFarAs(last *snapshot.Gang) (members int) {
	rank := last.Rank()
	for _, g := range s.waiting() {
		if s.gangSet.Order.IsFair() || !rank.Before(g.Rank()) {
			members += len(g.Pending())
			for _, expected := range g.Tally().Declaration.Expected {
				members += expected.Count
			}
		}
	}
	return members
}

// fewestCopies returns zero if more than most are needed. Plenty are as many as can be of any use.
func (s *Scheduler) fewestCopies(ctx context.Context, g *snapshot.Gang, template fwk.NodeInfo, plenty, most int) (fewest Growth, err error) {
	withPlenty, err := s.serveWithCopies(ctx, g, template, plenty)
	if err != nil || !withPlenty.starts {
		return Growth{}, err
	}
	areEnough := func(copies int) bool {
		result := withPlenty
		if copies < plenty && err == nil {
			result, err = s.serveWithCopies(ctx, g, template, copies)
		}
		enough := err == nil && result.starts && result.refused.Intersection(withPlenty.started).Len() == 0
		if enough {
			fewest = Growth{Nodes: copies, Like: template.Node().Name, Ahead: result.started.Len()}
		}
		return enough
	}
	if areEnough(most) {
		sort.Search(most-1, func(i int) bool { return areEnough(i + 1) })
	}
	return fewest, err
}

// suitable returns the nodes that could take a member if their pods left.
func (s *Scheduler) suitable(ctx context.Context, req whatif.Request) (nodes []fwk.NodeInfo, err error) {
	run, err := s.planner.DryRun(ctx, req)
	if err != nil {
		return nil, err
	}
	indexes := sets.New[int]()
	for _, shape := range run.Problem.Shapes {
		indexes.Insert(shape.Nodes...)
	}
	all := s.Nodes()
	for _, i := range sets.List(indexes) {
		nodes = append(nodes, all[i])
	}
	return nodes, run.Close()
}

// templateNodes returns one node of each size and required domain, from the kinds with the most nodes.
func templateNodes(nodes []fwk.NodeInfo, goal *gang.Goal) []fwk.NodeInfo {
	var kinds [][]fwk.NodeInfo
	index := map[string]int{}
	for _, node := range nodes {
		kind := gang.DescribeResources(node.Node().Status.Allocatable) + "\n" + node.Node().Labels[goal.Required]
		if _, known := index[kind]; !known {
			index[kind], kinds = len(kinds), append(kinds, nil)
		}
		kinds[index[kind]] = append(kinds[index[kind]], node)
	}
	slices.SortStableFunc(kinds, func(a, b []fwk.NodeInfo) int { return len(b) - len(a) })
	var templateNodes []fwk.NodeInfo
	for _, kind := range kinds[:min(len(kinds), maxTemplates)] {
		templateNodes = append(templateNodes, kind[0].Snapshot())
	}
	return templateNodes
}

// serveWithCopies tries copies of a node, which run its daemons and nothing else.
func (s *Scheduler) serveWithCopies(ctx context.Context, g *snapshot.Gang, template fwk.NodeInfo, copies int) (result service, err error) {
	logger := klog.FromContext(ctx)
	err = s.try(ctx, func() (err error) {
		s.copies = map[*v1.Node]string{}
		var daemons []*v1.Pod
		for i := range copies {
			node := *template.Node()
			node.Name = fmt.Sprintf("%s+%d", node.Name, i) // No real node has such a name.
			if node.Labels = maps.Clone(node.Labels); node.Labels[v1.LabelHostname] != "" {
				node.Labels[v1.LabelHostname] = node.Name
			}
			s.cache.AddNode(logger, &node)
			s.undo = append(s.undo, func() error { return s.cache.RemoveNode(logger, &node) })
			s.copies[&node] = template.Node().Name
			for _, info := range template.GetPods() {
				if pod := *info.GetPod(); preemption.IsDaemon(&pod) {
					pod.UID, pod.Spec.NodeName = pod.UID+types.UID(node.Name), node.Name
					daemons = append(daemons, &pod)
				}
			}
		}
		if err := s.move(ctx, nil, daemons); err != nil {
			return err
		}
		result, err = s.serve(ctx, g)
		return err
	})
	return result, err
}

package dryrun

import (
	"context"
	"errors"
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
}

// Grow returns the fewest copies of one node with which a gang that has a goal fits, or zero.
func (s *Scheduler) Grow(ctx context.Context, g *snapshot.Gang) (best Growth, err error) {
	req := s.beginPlan(g).request
	suitable, err := s.suitable(ctx, req)
	if err != nil {
		return Growth{}, err
	}
	most := req.Tally.Goal.Least()
	for _, template := range templateNodes(suitable, req.Tally.Goal) {
		if most == 0 {
			break
		}
		fits := func(copies int) bool {
			fit, fitErr := s.fitsWith(ctx, req, template, copies)
			err = errors.Join(err, fitErr)
			return fit
		}
		if fits(most) {
			best = Growth{Nodes: 1 + sort.Search(most-1, func(i int) bool { return fits(i + 1) }), Like: template.Node().Name}
			most = best.Nodes - 1
		}
	}
	return best, err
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

// fitsWith plans with copies of a node, which run its daemons and nothing else.
func (s *Scheduler) fitsWith(ctx context.Context, req whatif.Request, template fwk.NodeInfo, copies int) (_ bool, err error) {
	logger := klog.FromContext(ctx)
	s.copies = map[*v1.Node]string{}
	var daemons []*v1.Pod
	for i := range copies {
		node := *template.Node()
		node.Name = fmt.Sprintf("%s+%d", node.Name, i) // No real node has such a name.
		if node.Labels = maps.Clone(node.Labels); node.Labels[v1.LabelHostname] != "" {
			node.Labels[v1.LabelHostname] = node.Name
		}
		s.cache.AddNode(logger, &node)
		s.copies[&node] = template.Node().Name
		for _, info := range template.GetPods() {
			if pod := *info.GetPod(); preemption.IsDaemon(&pod) {
				pod.UID, pod.Spec.NodeName = pod.UID+types.UID(node.Name), node.Name
				daemons = append(daemons, &pod)
			}
		}
	}
	defer func() {
		for node := range s.copies {
			err = errors.Join(err, s.cache.RemoveNode(logger, node))
		}
		s.copies = nil
		err = errors.Join(err, s.move(ctx, daemons, nil))
	}()
	if err := s.move(ctx, nil, daemons); err != nil {
		return false, err
	}
	outcome, err := s.search(ctx, req)
	return outcome.Plan != nil, err
}

package whatif

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// model is a gang as a problem for the search, and the way back from its answer.
type model struct {
	placement.Problem
	*view
	// These lead from the gang's terms to the search's, and back.
	shapeOf map[types.UID]int
	pods    map[types.UID]*v1.Pod
	members map[*placement.Lot][]*v1.Pod
	goals   map[*placement.Group]*gang.Goal
	// divisions holds the nodes divided by each topology key that was asked for.
	divisions  map[string]*division
	quantities []*quantity
	// listed are the places of a shortlist's nodes in the snapshot's list.
	listed []int
	// otherScores is set when scores apply that the atlases do not know.
	otherScores bool
}

func (p Planner) model(v *view, req Request) (_ *model, err error) {
	m := &model{view: v, shapeOf: map[types.UID]int{}, pods: map[types.UID]*v1.Pod{}}
	if v.all, err = v.snapshot.List(); err != nil {
		return nil, err
	}
	for _, node := range v.all {
		v.running += len(node.GetPods())
	}
	return m, m.sortIntoShapes(p, req)
}

// frame states the problem over some nodes.
func (m *model) frame(nodes []fwk.NodeInfo, req Request) {
	m.nodes, m.quantities = nodes, nil
	m.Problem = placement.Problem{Budget: req.Budget, Resume: req.Resume}
	m.members = map[*placement.Lot][]*v1.Pod{}
	m.goals = map[*placement.Group]*gang.Goal{}
	m.divisions = map[string]*division{}
	everywhere := make([]int, len(nodes))
	for i := range everywhere {
		everywhere[i] = i
	}
	for _, s := range m.shapes {
		eligible := m.eligible(s, everywhere)
		m.Shapes = append(m.Shapes, placement.Shape{
			Nodes: eligible, Most: m.most(s, eligible),
			Drawn: s.drawn, Picks: s.cycle.reach == ownBooks, Sociable: sociable(s.next()),
		})
	}
	m.addQuantities()
	m.findTwins()
	m.Root = m.group(req.Tally.Goal)
	if key := m.selfAffinity(); key != "" {
		// The members can only end up in one domain, so the search may as well choose it.
		m.Root = &placement.Group{Parts: []*placement.Group{m.Root}, NeedParts: 1, Required: m.topology(key, nil)}
		m.goals[m.Root] = &gang.Goal{Anchor: gang.Anchor{Topology: gang.Topology{Required: key}}}
		m.refusers.Insert(names.InterPodAffinity)
	}
}

func (m *model) sortIntoShapes(p Planner, req Request) error {
	antiAffinityNodes, err := m.snapshot.HavePodsWithRequiredAntiAffinityList()
	if err != nil {
		return err
	}
	selected := selectedLabels(req.Pending, antiAffinityNodes)
	byKey := map[string]int{}
	for _, pod := range req.Pending {
		profile := p[pod.Spec.SchedulerName]
		// A stale nomination would take room from the pod's own siblings.
		profile.DeleteNominatedPodIfExists(pod)
		m.repelled = m.repelled || len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0

		key := string(pod.UID)
		gated := profile.GatedBy(m.ctx, pod)
		if !profile.opaque && gated.IsSuccess() {
			key = shapeKey(pod, selected, m.claims)
		}
		index, known := byKey[key]
		if !known {
			index = len(m.shapes)
			byKey[key] = index
			m.shapes = append(m.shapes, m.newShape(profile, pod, gated))
		}
		s := m.shapes[index]
		s.pods = append(s.pods, pod)
		m.shapeOf[pod.UID], m.pods[pod.UID] = index, pod
		for _, node := range req.Refused[pod.UID] {
			s.barred[node] = fwk.NewStatus(fwk.Unschedulable, "node(s) refused the pod before")
		}
	}
	return nil
}

func (m *model) newShape(profile *Profile, pod *v1.Pod, gated *fwk.Status) *shape {
	s := &shape{profile: profile, barred: map[string]*fwk.Status{}}
	s.info, _ = framework.NewPodInfo(pod) // A term that does not parse fails in PreFilter.
	s.info.CalculateResource()            // The copies that are placed then share the sum.
	if !gated.IsSuccess() {
		s.cycle = &cycle{pod: pod, state: framework.NewCycleState(), blocked: gated}
		m.note(gated)
	}
	if len(m.claimed) > 0 && profile.claims.Competes(pod) {
		for node, h := range m.claimed {
			s.barred[node] = heldStatus(h, pod.Namespace).WithPlugin(profile.planner)
		}
	}
	return s
}

// eligible returns the nodes that can ever take a shape. For a drawn shape, the
// plugins that may change their minds in its favour are not asked.
func (m *model) eligible(s *shape, nodes []int) []int {
	s.hopeful = nil
	if !m.preFilter(s) {
		if s.cycle.blocked.Code() == fwk.Unschedulable {
			s.hopeful = nodes
		}
		return nil
	}
	s.scoring = s.cycle
	static := *s.cycle
	if fickle := m.fickle(s); fickle.Len() > 0 {
		s.drawn = true
		m.refusers.Insert(fickle.UnsortedList()...)
		static.state = static.state.Clone()
		static.state.SetSkipFilterPlugins(static.state.GetSkipFilterPlugins().Union(fickle))
	}
	statuses := m.filter(s, &static, nodes)
	for i, node := range nodes {
		if statuses[i].Code() != fwk.UnschedulableAndUnresolvable {
			s.hopeful = append(s.hopeful, node)
		}
	}
	return m.askExtenders(s, passed(nodes, statuses))
}

func (m *model) group(goal *gang.Goal) *placement.Group {
	g := &placement.Group{Need: goal.Need, NeedParts: goal.NeedParts}
	m.goals[g] = goal
	lots := map[int]*placement.Lot{}
	for _, uid := range goal.Members {
		shape := m.shapeOf[uid]
		if lots[shape] == nil {
			lots[shape] = &placement.Lot{Shape: shape}
			g.Lots = append(g.Lots, lots[shape])
		}
		lots[shape].Count++
		m.members[lots[shape]] = append(m.members[lots[shape]], m.pods[uid])
	}
	for _, part := range goal.Parts {
		g.Parts = append(g.Parts, m.group(part))
	}
	nodes := m.snapshot.NodeInfos()
	if goal.Required != "" {
		g.Required = m.topology(goal.Required, RequiredHome(nodes, goal.Anchor))
		m.refusers.Insert(m.shapes[0].profile.planner)
	}
	if goal.Preferred != "" {
		g.Preferred = m.topology(goal.Preferred, Homes(nodes, goal.Preferred, goal.Nodes))
	}
	return g
}

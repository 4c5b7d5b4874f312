package whatif

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// model translates a gang into a placement.Problem, and the result back.
type model struct {
	placement.Problem
	*view
	// These map the gang's pods and goals to the search's shapes and groups, and back.
	shapeOf map[types.UID]int
	pods    map[types.UID]*v1.Pod
	members map[*placement.ShapeCount][]*v1.Pod
	goals   map[*placement.Group]*gang.Goal
	// divisions has the domains behind each of the search's topologies.
	divisions  map[*placement.Topology]*topology.Division
	quantities []*quantity
	compactness
	ranking
	// leftovers are claims that must be deleted before the gang can start.
	leftovers []*resourcev1.ResourceClaim
	// heldIndexes are those in the snapshot's list of the nodes that have a hold.
	heldIndexes []int
	// listed are the indexes of a shortlist's nodes in the snapshot's list.
	listed []int
	// uncachedScores is set when a Score plugin applies whose results are not cached.
	uncachedScores bool
}

func (p Planner) model(v *view, req Request) (_ *model, err error) {
	m := &model{view: v, shapeOf: map[types.UID]int{}, pods: map[types.UID]*v1.Pod{}}
	if v.all, err = v.snapshot.List(); err != nil {
		return nil, err
	}
	m.heldIndexes = v.heldAmong(v.all)
	if err := m.sortIntoShapes(p, req); err != nil {
		return nil, err
	}
	if err := m.addDevices(req); err != nil {
		return nil, err
	}
	m.findCompactShapes(req.Tally.Goal)
	m.readRanks(req.Tally.ByRank)
	return m, nil
}

// buildProblem builds the Problem over some nodes.
func (m *model) buildProblem(nodes []fwk.NodeInfo, req Request) {
	m.nodes, m.quantities = nodes, nil
	m.Problem = placement.Problem{Budget: req.Budget, Resume: req.Resume}
	m.members = map[*placement.ShapeCount][]*v1.Pod{}
	m.goals = map[*placement.Group]*gang.Goal{}
	m.divisions = map[*placement.Topology]*topology.Division{}
	everywhere := make([]int, len(nodes))
	for i := range everywhere {
		everywhere[i] = i
	}
	m.Shapes = make([]placement.Shape, len(m.shapes))
	m.addQuantities()
	hasChoice := false
	for i, s := range m.shapes {
		s.classes = scoreClasses{}
		shape := &m.Shapes[i]
		shape.Nodes = m.eligible(i, everywhere)
		shape.Most = m.maxBySharedDevices(s, shape.Nodes, m.maxMembers(s, shape.Nodes))
		shape.Drawn, shape.Picks, shape.Sociable = s.nonMonotonic, s.cycle.scope == stateful || s.demand != nil, hasCrossNodeScore(s.next())
		hasChoice = hasChoice || len(s.resolvableNodes) > 1
	}
	m.addSpreads()
	m.FindTwins = m.findEquivalentNodes
	if m.followsTree && hasChoice && len(nodes) == len(m.all) {
		m.addTree()
		m.Placed, m.Following, m.Near = m.siblingNodes, m.following, map[*placement.ShapeCount][]int{}
	}
	if m.Root = m.group(req.Tally.Goal); m.prefersTree {
		m.Root.Preferred = nil // The tree also chooses well among the wider domains.
	}
	if key := m.selfAffinity(); key != "" {
		// The members can only end up in one domain, so the search may as well choose it.
		m.Root = &placement.Group{Parts: []*placement.Group{m.Root}, NeedParts: 1, Required: m.affinityTopology(key)}
		m.goals[m.Root] = &gang.Goal{Anchor: gang.Anchor{Topology: gang.Topology{Required: key}}}
		m.unschedulablePlugins.Insert(names.InterPodAffinity)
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
		m.hasAntiAffinity = m.hasAntiAffinity || len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0

		key := string(pod.UID)
		gated := profile.GatedBy(m.ctx, forPlugins(pod))
		if !profile.opaqueFilters && gated.IsSuccess() {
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
			s.excluded[node] = fwk.NewStatus(fwk.Unschedulable, "node(s) refused the pod before")
		}
	}
	for _, s := range m.shapes {
		for _, node := range req.closed {
			s.excluded[node] = closedStatus
		}
	}
	return nil
}

var closedStatus = fwk.NewStatus(fwk.Unschedulable, "node(s) are left to other work")

func (m *model) newShape(profile *Profile, pod *v1.Pod, gated *fwk.Status) *shape {
	s := &shape{profile: profile, excluded: map[string]*fwk.Status{}}
	s.info, _ = framework.NewPodInfo(pod) // A term that does not parse fails in PreFilter.
	s.info.CalculateResource()            // The copies that are placed then share the sum.
	s.demand = profile.demandOf(s.info, m.claims.SharesDevice)
	if hasCrossNodeScore(pod) {
		m.sociable = append(m.sociable, s)
	}
	if !gated.IsSuccess() {
		s.cycle = &cycle{pod: pod, state: framework.NewCycleState(), blocked: gated}
		m.record(gated)
	}
	if len(m.holdsWithVolumes) > 0 && profile.claims.HasUnboundVolume(pod) {
		for node, h := range m.holdsWithVolumes {
			s.excluded[node] = heldStatus(h, pod.Namespace).WithPlugin(profile.planner)
		}
	}
	return s
}

func (m *model) group(goal *gang.Goal) *placement.Group {
	g := &placement.Group{Lots: m.lots(goal.Members), Need: goal.Need, NeedParts: goal.NeedParts}
	m.goals[g] = goal
	for _, part := range goal.Parts {
		g.Parts = append(g.Parts, m.group(part))
	}
	if goal.Required != "" {
		g.Required = m.topology(goal.Required, goal.Nodes, RequiredDomain)
		m.unschedulablePlugins.Insert(m.shapes[0].profile.planner)
	}
	if goal.Preferred != "" {
		g.Preferred = m.topology(goal.Preferred, goal.Nodes, PlacedDomains)
	}
	return g
}

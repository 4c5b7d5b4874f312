package contention

import (
	"slices"
	"time"

	"muster.dev/muster/pkg/placement"
)

var now = time.Unix(1_700_000_000, 0)

func in(minutes int) time.Time { return now.Add(time.Duration(minutes) * time.Minute) }

// scenario is a cluster of GPU nodes, and a gang that wants to start on it.
type scenario struct {
	free []int64
	pods []*testPod
	// members has the GPUs of each member, the largest first.
	members []int64
	// racks, unless nil, is a required topology.
	racks, boundRacks []int
	// closed nodes take no member, and with apart no node takes two. The Problem tells only of the first.
	closed []int
	apart  bool

	plans int
	// planned is who was gone in the last plan that was found.
	planned []*Candidate
}

type testPod struct {
	Candidate
	name string
	// blocksNode is set for a pod that keeps members off its node, as a host port does.
	blocksNode bool
}

type podOption func(*testPod)

func on(name string, node int, gpus int64, options ...podOption) *testPod {
	r := &testPod{name: name, Candidate: Candidate{Node: node, Takes: []int64{gpus}, Started: in(-10)}}
	for _, apply := range options {
		apply(r)
	}
	return r
}

func priority(p int32) podOption   { return func(r *testPod) { r.Priority = p } }
func started(minute int) podOption { return func(r *testPod) { r.Started = in(minute) } }
func ends(minute int) podOption    { return func(r *testPod) { r.Ends = in(minute) } }
func leaving(r *testPod)           { r.Leaving = true }
func blocksNode(r *testPod)        { r.blocksNode = true }

// budget, role, separable and inseparable return an option for all pods that share the thing.
func budget(left int) podOption {
	a := &Allowance{left}
	return func(r *testPod) { r.Budgets = append(r.Budgets, a) }
}

func role(margin int) podOption {
	a := &Allowance{margin}
	return func(r *testPod) { r.Margins = append(r.Margins, a) }
}

func separable(margin int) podOption { return memberOf(&Gang{}, margin) }
func inseparable() podOption         { return memberOf(&Gang{Inseparable: true}, 0) }

func memberOf(g *Gang, margin int) podOption {
	addMargin := role(margin)
	return func(r *testPod) {
		addMargin(r)
		if r.Gang = g; !r.Leaving {
			g.Size++
		}
	}
}

func gpus(each int64, count int) []int64 { return slices.Repeat([]int64{each}, count) }

func (s *scenario) problem() VictimProblem {
	c := VictimProblem{Now: now, Trials: 100}
	var open []int
	for node, free := range s.free {
		if c.Nodes = append(c.Nodes, placement.Node{Free: []int64{free}}); !slices.Contains(s.closed, node) {
			open = append(open, node)
		}
	}
	c.Root = &placement.Group{Need: len(s.members)}
	for i, demand := range s.members {
		if i == 0 || demand != s.members[i-1] {
			c.Root.Lots = append(c.Root.Lots, &placement.ShapeCount{Shape: len(c.Shapes)})
			c.Shapes = append(c.Shapes, placement.Shape{Demand: []int64{demand}, Nodes: open})
		}
		c.Root.Lots[len(c.Shapes)-1].Count++
	}
	if s.racks != nil {
		c.Root.Required = &placement.Topology{Domains: s.racks, Home: s.boundRacks}
	}
	for _, r := range s.pods {
		c.Occupants = append(c.Occupants, &r.Candidate)
	}
	return c
}

func (s *scenario) Without(gone []*Candidate) ([]int, bool) {
	s.plans++
	nodes, fits := s.plan(gone)
	if fits {
		s.planned = slices.Clone(gone)
	}
	return nodes, fits
}

// plan tries every placement.
func (s *scenario) plan(gone []*Candidate) ([]int, bool) {
	free, left := slices.Clone(s.free), map[*Candidate]bool{}
	for _, o := range gone {
		free[o.Node] += o.Takes[0]
		left[o] = true
	}
	for _, r := range s.pods {
		if r.blocksNode && !left[&r.Candidate] {
			free[r.Node] = 0
		}
	}
	for _, node := range s.closed {
		free[node] = 0
	}
	var nodes []int
	var place func(i int) bool
	place = func(i int) bool {
		if i == len(s.members) {
			return true
		}
		from := 0
		if i > 0 && s.members[i] == s.members[i-1] {
			from = nodes[i-1]
		}
		for node := from; node < len(free); node++ {
			if free[node] < s.members[i] || s.apart && slices.Contains(nodes, node) || !s.inRack(node, nodes) {
				continue
			}
			free[node], nodes = free[node]-s.members[i], append(nodes, node)
			if place(i + 1) {
				return true
			}
			free[node], nodes = free[node]+s.members[i], nodes[:i]
		}
		return false
	}
	fits := place(0)
	return nodes, fits
}

func (s *scenario) inRack(node int, others []int) bool {
	if s.racks == nil {
		return true
	}
	rack := s.racks[node]
	return rack != placement.NoDomain && (len(s.boundRacks) == 0 || rack == s.boundRacks[0]) && (len(others) == 0 || rack == s.racks[others[0]])
}

func (s *scenario) names(candidates []*Candidate) (names []string) {
	for _, r := range s.pods {
		if slices.Contains(candidates, &r.Candidate) {
			names = append(names, r.name)
		}
	}
	return names
}

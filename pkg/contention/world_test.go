package contention

import (
	"slices"
	"time"

	"muster.dev/muster/pkg/placement"
)

var now = time.Unix(1_700_000_000, 0)

func in(minutes int) time.Time { return now.Add(time.Duration(minutes) * time.Minute) }

// world is a cluster of GPU nodes, and a gang that wants to start on it.
type world struct {
	free []int64
	pods []*resident
	// members has the GPUs of each member, the largest first.
	members []int64
	// racks, unless nil, is a required topology.
	racks, home []int
	// closed nodes take no member, and with apart no node takes two. The Problem tells only of the first.
	closed []int
	apart  bool

	plans int
	// planned is who was gone in the last plan that was found.
	planned []*Candidate
}

type resident struct {
	Candidate
	name string
	// repels is set for a pod that keeps members off its node, as a host port does.
	repels bool
}

type trait func(*resident)

func on(name string, node int, gpus int64, traits ...trait) *resident {
	r := &resident{name: name, Candidate: Candidate{Node: node, Takes: []int64{gpus}, Started: in(-10)}}
	for _, apply := range traits {
		apply(r)
	}
	return r
}

func priority(p int32) trait   { return func(r *resident) { r.Priority = p } }
func started(minute int) trait { return func(r *resident) { r.Started = in(minute) } }
func ends(minute int) trait    { return func(r *resident) { r.Ends = in(minute) } }
func leaving(r *resident)      { r.Leaving = true }
func repels(r *resident)       { r.repels = true }

// budget, role, separable and inseparable return a trait for all pods that share the thing.
func budget(left int) trait {
	a := &Allowance{left}
	return func(r *resident) { r.Budgets = append(r.Budgets, a) }
}

func role(margin int) trait {
	a := &Allowance{margin}
	return func(r *resident) { r.Margins = append(r.Margins, a) }
}

func separable(margin int) trait { return memberOf(&Gang{}, margin) }
func inseparable() trait         { return memberOf(&Gang{Inseparable: true}, 0) }

func memberOf(g *Gang, margin int) trait {
	draw := role(margin)
	return func(r *resident) {
		draw(r)
		if r.Gang = g; !r.Leaving {
			g.Size++
		}
	}
}

func gpus(each int64, count int) []int64 { return slices.Repeat([]int64{each}, count) }

func (w *world) problem() VictimProblem {
	c := VictimProblem{Now: now, Trials: 100}
	var open []int
	for node, free := range w.free {
		if c.Nodes = append(c.Nodes, placement.Node{Free: []int64{free}}); !slices.Contains(w.closed, node) {
			open = append(open, node)
		}
	}
	c.Root = &placement.Group{Need: len(w.members)}
	for i, demand := range w.members {
		if i == 0 || demand != w.members[i-1] {
			c.Root.Lots = append(c.Root.Lots, &placement.Lot{Shape: len(c.Shapes)})
			c.Shapes = append(c.Shapes, placement.Shape{Demand: []int64{demand}, Nodes: open})
		}
		c.Root.Lots[len(c.Shapes)-1].Count++
	}
	if w.racks != nil {
		c.Root.Required = &placement.Topology{Domains: w.racks, Home: w.home}
	}
	for _, r := range w.pods {
		c.Occupants = append(c.Occupants, &r.Candidate)
	}
	return c
}

func (w *world) Without(gone []*Candidate) ([]int, bool) {
	w.plans++
	nodes, fits := w.plan(gone)
	if fits {
		w.planned = slices.Clone(gone)
	}
	return nodes, fits
}

// plan tries every placement.
func (w *world) plan(gone []*Candidate) ([]int, bool) {
	free, left := slices.Clone(w.free), map[*Candidate]bool{}
	for _, o := range gone {
		free[o.Node] += o.Takes[0]
		left[o] = true
	}
	for _, r := range w.pods {
		if r.repels && !left[&r.Candidate] {
			free[r.Node] = 0
		}
	}
	for _, node := range w.closed {
		free[node] = 0
	}
	var nodes []int
	var place func(i int) bool
	place = func(i int) bool {
		if i == len(w.members) {
			return true
		}
		from := 0
		if i > 0 && w.members[i] == w.members[i-1] {
			from = nodes[i-1]
		}
		for node := from; node < len(free); node++ {
			if free[node] < w.members[i] || w.apart && slices.Contains(nodes, node) || !w.inRack(node, nodes) {
				continue
			}
			free[node], nodes = free[node]-w.members[i], append(nodes, node)
			if place(i + 1) {
				return true
			}
			free[node], nodes = free[node]+w.members[i], nodes[:i]
		}
		return false
	}
	fits := place(0)
	return nodes, fits
}

func (w *world) inRack(node int, others []int) bool {
	if w.racks == nil {
		return true
	}
	rack := w.racks[node]
	return rack != placement.NoDomain && (len(w.home) == 0 || rack == w.home[0]) && (len(others) == 0 || rack == w.racks[others[0]])
}

func (w *world) names(candidates []*Candidate) (names []string) {
	for _, r := range w.pods {
		if slices.Contains(candidates, &r.Candidate) {
			names = append(names, r.name)
		}
	}
	return names
}

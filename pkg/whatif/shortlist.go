package whatif

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

const (
	// maxCharted is the most shapes that a gang on the fast path may have.
	maxCharted = 8
	// leeway is how many more nodes the scores that are not charted get to choose from. kube-scheduler gives them no fewer.
	leeway = 100
	// widening is how much longer each shortlist is than the last.
	widening = 4
)

// search takes the fast path if it can.
func (m *model) search(req Request) placement.Result {
	if held, ok := m.chartAll(req); ok {
		return m.searchShortlists(req, held)
	}
	m.frame(m.all, req)
	return placement.Plan(m.view, m.Problem)
}

// searchShortlists plans the gang on the best few nodes, and on ever more if it must.
// The last list lacks only nodes that a real Filter has refused, so a failure there is final.
func (m *model) searchShortlists(req Request, held []int) placement.Result {
	// Each member may want a node of its own.
	count := max(req.Tally.Goal.Least(), 1)
	if m.otherScores {
		count = 2*count + leeway
	}
	for ; ; count *= widening {
		m.listed = slices.Clone(held)
		complete := true
		for _, s := range m.shapes {
			var all bool
			m.listed, all = s.atlas.best(m.listed, count)
			complete = complete && all
		}
		slices.Sort(m.listed)
		m.listed = slices.Compact(m.listed)
		nodes := make([]fwk.NodeInfo, len(m.listed))
		for i, node := range m.listed {
			nodes[i] = m.all[node]
		}
		m.frame(nodes, req)
		if !complete {
			m.Budget = 0 // More nodes help sooner than backtracking does.
		}
		if result := placement.Plan(m.view, m.Problem); complete || result.Verdict == placement.Placed || m.err != nil {
			return result
		}
	}
}

// chartAll prepares the fast path, if the gang can take it. It returns the held nodes.
func (m *model) chartAll(req Request) (held []int, ok bool) {
	if len(m.shapes) > maxCharted || hasTopology(req.Tally.Goal) || slices.ContainsFunc(m.shapes, func(s *shape) bool { return !m.chartable(s) }) {
		return nil, false
	}
	held = m.heldAmong(m.all)
	for _, s := range m.shapes {
		s.atlas = s.profile.atlasOf(s.cycle.pod)
		m.otherScores = m.chart(s, held) || m.otherScores
	}
	return held, m.err == nil
}

// chartable reports whether a shape's best nodes can be told without looking at other pods.
func (m *model) chartable(s *shape) bool {
	if !s.profile.ReusesResults() || !m.preFilter(s) {
		return false
	}
	return s.cycle.reach != ownBooks && m.fickle(s).Len() == 0 && !sociable(s.next())
}

func hasTopology(goal *gang.Goal) bool {
	return goal.Topology != gang.Topology{} || slices.ContainsFunc(goal.Parts, hasTopology)
}

// unlisted calls visit with each refusal that has kept nodes off the shortlist, and how many.
func (m *model) unlisted(s *shape, visit func(refusal *fwk.Status, nodes int)) {
	if len(m.nodes) == len(m.all) {
		return
	}
	listed := map[*answer]int{}
	for _, node := range m.listed {
		listed[s.atlas.nodes[node].answer]++
	}
	for _, a := range s.atlas.refusals {
		if a.nodes > listed[a] {
			visit(a.refusal, a.nodes-listed[a])
		}
	}
}

// indexInAll returns the place in the snapshot's list of one of the model's nodes.
func (m *model) indexInAll(node int) int {
	if len(m.nodes) == len(m.all) {
		return node
	}
	return m.listed[node]
}

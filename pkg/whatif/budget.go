package whatif

import "muster.dev/muster/pkg/placement"

// All that is done for a gang in one cycle counts against one budget: every pass of its plan, the explanation, and the
// plans of the dry runs that follow. The plan comes first, and may backtrack for all of Request.Budget, so that the
// budget never costs a gang its start. Dry runs get what is left, and when nothing is, little more than their greedy pass.

const (
	// cycleBudgetFactor is how many times Request.Budget a cycle has in all.
	cycleBudgetFactor = 2
	// Of Request.Budget, each plan of a dry run gets at most the one part, and at least the other.
	dryRunBudgetDivisor, lastBudgetDivisor = 8, 128
)

// cycleBudget may be nil, and then never runs out.
type cycleBudget struct{ left int }

// ForOneCycle returns a request whose plan and dry runs share one budget.
func (r Request) ForOneCycle() Request {
	r.shared = &cycleBudget{left: cycleBudgetFactor * r.Budget}
	return r
}

func (b *cycleBudget) spend(steps int) {
	if b != nil {
		b.left -= steps
	}
}

// forDryRun returns the steps that one of its plans may spend on backtracking.
func (b *cycleBudget) forDryRun(searchBudget int) int {
	if b == nil {
		return searchBudget / dryRunBudgetDivisor
	}
	return min(searchBudget/dryRunBudgetDivisor, max(b.left, searchBudget/lastBudgetDivisor))
}

// OverBudget reports whether the cycle should do no more work than it must.
func (d *DryRun) OverBudget() bool { return d.request.shared != nil && d.request.shared.left <= 0 }

// plan searches the Problem, and counts the search's own steps with the view's.
func (m *model) plan() placement.Result {
	result := placement.Plan(m.view, m.Problem)
	m.steps += result.OwnSteps
	return result
}

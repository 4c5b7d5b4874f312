package whatif

import "muster.dev/muster/pkg/placement"

// All that is done for a gang in one cycle counts against one budget: every pass of its plan, the explanation, and the
// plans of the dry runs that follow. Once it is spent, only the work that decides the outcome goes on. The plan comes first,
// and may backtrack for all of Request.Budget. The plans of dry runs lose their backtracking only to other backtracking,
// so that size alone never keeps a gang from starting or from preempting.

const (
	// cycleBudgetFactor is how many times Request.Budget a cycle has in all.
	cycleBudgetFactor = 2
	// Each plan of a dry run may backtrack for an eighth of Request.Budget, and once the cycle has no more, for a 128th.
	dryRunBudgetDivisor, lastBudgetDivisor = 8, 128
)

// cycleBudget may be nil, and then never runs out.
type cycleBudget struct {
	// spent is all steps, and backtracked those that were not part of a first greedy pass.
	total, spent, backtracked int
}

// ForOneCycle returns a request whose plan and dry runs share one budget.
func (r Request) ForOneCycle() Request {
	r.shared = &cycleBudget{total: cycleBudgetFactor * r.Budget}
	return r
}

func (b *cycleBudget) spend(steps, backtracked int) {
	if b != nil {
		b.spent, b.backtracked = b.spent+steps, b.backtracked+backtracked
	}
}

// forDryRun returns the steps that one of its plans may spend on backtracking.
func (b *cycleBudget) forDryRun(searchBudget int) int {
	if b == nil {
		return searchBudget / dryRunBudgetDivisor
	}
	return min(searchBudget/dryRunBudgetDivisor, max(b.total-b.backtracked, searchBudget/lastBudgetDivisor))
}

// OverBudget reports whether the cycle should do no more work than it must.
func (d *DryRun) OverBudget() bool {
	b := d.request.shared
	return b != nil && b.spent >= b.total
}

// plan searches the Problem, and counts the search's own steps with the view's.
func (m *model) plan() placement.Result {
	result := placement.Plan(m.view, m.Problem)
	m.steps, m.backtracked = m.steps+result.OwnSteps, m.backtracked+result.ChargedSteps
	return result
}

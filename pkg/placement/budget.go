package placement

// stepBudget counts steps. It limits backtracking, but not the first greedy pass, whose cost is linear
// and without which no large gang could start.
type stepBudget struct {
	total int
	// own steps are the search's, and whatIfSteps returns those of the WhatIf.
	own         int
	whatIfSteps func() int
	// before are those of earlier runs.
	before int
	// uncharged are the steps of greedy passes on a first try, which do not count against the total.
	uncharged int

	// firstTry is set until something fails. It is set anew for each domain of the outermost topology, so
	// that every one of them gets its greedy pass.
	firstTry bool
	// choices is how many of the choices under way have other options left.
	choices int
	// gaveUp is set once any part of the search has been cut short.
	gaveUp bool
}

func (b *stepBudget) spent() int { return b.own + b.whatIfSteps() - b.before - b.uncharged }

// greedyPart runs a part of the greedy pass, whose steps are not charged on a first try.
func (b *stepBudget) greedyPart(run func()) {
	before := b.spent()
	run()
	if b.firstTry {
		b.uncharged += b.spent() - before
	}
}

// stepLimit is the number of spent steps at which some work must stop.
type stepLimit int

// limitTo returns the limit that allows a percentage of the remaining steps. One option of a choice
// gets only half of that, since the next may be an easy one.
func (b *stepBudget) limitTo(percent int) stepLimit {
	left := max(b.total-b.spent(), 0)
	if b.choices > 0 {
		left /= 2
	}
	return stepLimit(b.spent() + left/100*percent)
}

func (b *stepBudget) within(limit stepLimit) bool { return b.spent() < int(limit) }

// mayBacktrack reports whether another option may be tried after one has failed.
func (b *stepBudget) mayBacktrack() bool {
	b.firstTry = false
	left := b.spent() < b.total
	b.gaveUp = b.gaveUp || !left
	return left
}

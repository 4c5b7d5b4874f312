package placement

// budget counts steps. It limits backtracking, but not the fast path, whose
// cost is linear and without which no large gang could start.
type budget struct {
	total int
	// own steps are the search's, and elsewhere returns those of the what-if.
	own       int
	elsewhere func() int
	// forgiven are the steps of the fast path on a first try.
	forgiven int

	// firstTry is set until something fails. It is set anew for each domain of the
	// outermost topology, so that every one of them gets the fast path.
	firstTry bool
	// choices is how many choices under way have other options.
	choices int
	// gaveUp is set once any part of the search has been cut short.
	gaveUp bool
}

func (b *budget) spent() int { return b.own + b.elsewhere() - b.forgiven }

// fast runs a part of the fast path.
func (b *budget) fast(run func()) {
	before := b.spent()
	run()
	if b.firstTry {
		b.forgiven += b.spent() - before
	}
}

// allowance is a point in the count at which some work must stop.
type allowance int

// allow returns the allowance for a percentage of what is left. One option of a
// choice gets only half of that, since the next may be an easy one.
func (b *budget) allow(percent int) allowance {
	left := max(b.total-b.spent(), 0)
	if b.choices > 0 {
		left /= 2
	}
	return allowance(b.spent() + left/100*percent)
}

func (b *budget) within(a allowance) bool { return b.spent() < int(a) }

// mayBacktrack reports whether another option may be tried after one has failed.
func (b *budget) mayBacktrack() bool {
	b.firstTry = false
	left := b.spent() < b.total
	b.gaveUp = b.gaveUp || !left
	return left
}

package contention

import (
	"cmp"
	"time"
)

// Forecast is when the room of a reservation will be free.
type Forecast struct {
	// Until is the earliest time at which the gang could use it: the latest
	// declared end among the pods in it. It is zero if none has declared one.
	Until time.Time
	// Awaited is how many pods are in that room. Lacking is their total size, where the gang's largest member is 1.
	Awaited int
	Lacking float64
}

// Reserve is like ReserveSoonest, for a caller that need not know which candidates are awaited.
func Reserve(cluster WhatIf, p VictimProblem) (_ Forecast, found bool) {
	f, _, found := ReserveSoonest(cluster, p)
	return f, found
}

// ReserveSoonest looks for the room that is likely to be free soonest: what is free now, then by declared
// ends, then with the fewest pods to wait for. Pods that linger come last. The last plan that the WhatIf has found is that room.
// The caller passes only candidates that will end by themselves, and may leave out their Gang,
// Margins, Budgets and Started.
func ReserveSoonest(cluster WhatIf, p VictimProblem) (_ Forecast, awaited []*Candidate, found bool) {
	if !p.mayEverFit() {
		return Forecast{}, nil, false
	}
	// A declared end that has passed says nothing of when the pod will end.
	declared := func(c *Candidate) bool { return c.Ends.After(p.Now) }
	const declaredSoon, undeclared, declaredLate, lingering = 0, 1, 2, 3
	class := func(c *Candidate) int {
		switch {
		case declared(c) && (p.Horizon.IsZero() || !c.Ends.After(p.Horizon)):
			return declaredSoon
		case declared(c):
			return declaredLate
		case c.Lingers:
			return lingering
		}
		return undeclared
	}
	s := newSearch(cluster, p, func(a, b *Candidate) int {
		if declared(a) && declared(b) {
			return a.Ends.Compare(b.Ends)
		}
		return cmp.Compare(class(a), class(b))
	})
	awaited, found = s.run()
	f := Forecast{Awaited: len(awaited)}
	for _, c := range awaited {
		f.Lacking += s.size(c)
		if declared(c) && !c.Leaving && c.Ends.After(f.Until) {
			f.Until = c.Ends
		}
	}
	return f, awaited, found
}

// mayEverFit is a quick test of whether the gang would have its quantities once all candidates have left.
func (p VictimProblem) mayEverFit() bool {
	m := newModel(p.Problem, p.Root.AllShapeCounts(), p.Root.Least(), requiredDomains(p.Problem))
	for _, c := range p.Occupants {
		m.release(c, 1)
	}
	return m.mayFit()
}

package contention

import "time"

// Forecast is when the room of a reservation will be free.
type Forecast struct {
	// Until is the earliest time at which the gang could use it: the latest
	// declared end among the pods in it. It is zero if none has declared one.
	Until time.Time
	// Awaited is how many pods are in it, and Lacking their size, counted in members.
	Awaited int
	Lacking float64
}

// Reserve looks for the room that is likely to be free soonest: what is free
// now, then by declared ends, then with the fewest pods to wait for. The last
// plan that the WhatIf has found is that room. The caller offers only candidates
// that end, and need not tell of their gangs, budgets or starts.
func Reserve(cluster WhatIf, c VictimProblem) (_ Forecast, found bool) {
	// Nothing is known of a pod that has outrun its declaration.
	declared := func(o *Candidate) bool { return o.Ends.After(c.Now) }
	s := newSearch(cluster, c, func(a, b *Candidate) int {
		switch {
		case declared(a) && declared(b):
			return a.Ends.Compare(b.Ends)
		case declared(a):
			return -1
		case declared(b):
			return 1
		}
		return 0
	})
	awaited, found := s.run()
	f := Forecast{Awaited: len(awaited)}
	for _, o := range awaited {
		f.Lacking += s.size(o)
		if declared(o) && !o.Leaving && o.Ends.After(f.Until) {
			f.Until = o.Ends
		}
	}
	return f, found
}

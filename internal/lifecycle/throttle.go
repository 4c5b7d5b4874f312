package lifecycle

import "time"

// throttleBurst is how much failed planning may come at once.
const throttleBurst = 250 * time.Millisecond

// throttle keeps gangs that find no room from taking over the scheduling loop.
// A woken gang skips the queue's backoff, so that freed room goes to whoever is
// first in line. Plans are spaced out only while failed ones take more than half of the loop's time.
type throttle struct {
	// costs is what it takes to plan every waiting gang once, by priority.
	costs map[int32]time.Duration
	// debt grows with each failed plan, and shrinks by half the time that passes.
	debt time.Duration
	asOf time.Time
}

// join counts a gang whose plan has failed, and returns how long its next plan must wait. That is
// never for the sake of a lower priority. Nor does a gang wait for anyone if victims or new nodes have left room idle for it.
func (t *throttle) join(now time.Time, priority int32, cost time.Duration, holdsRoom bool) time.Duration {
	if t.costs == nil {
		t.costs = map[int32]time.Duration{}
	}
	t.costs[priority] += cost
	t.debt, t.asOf = max(t.debt-now.Sub(t.asOf)/2, 0)+cost, now
	if t.debt <= throttleBurst {
		return 0
	}
	t.debt = min(t.debt, 2*throttleBurst)
	if holdsRoom {
		return 2 * cost
	}
	var ahead time.Duration
	for other, sum := range t.costs {
		if other >= priority {
			ahead += sum
		}
	}
	return 2 * ahead
}

// leave undoes join's count.
func (t *throttle) leave(priority int32, cost time.Duration) {
	if t.costs[priority] -= cost; t.costs[priority] == 0 {
		delete(t.costs, priority)
	}
}

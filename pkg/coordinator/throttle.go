package coordinator

import "time"

// throttleAllowance is how much fruitless planning may come in a burst.
const throttleAllowance = 250 * time.Millisecond

// throttle keeps gangs that find no room from taking over the scheduling loop.
// A woken gang skips the queue's backoff, so that freed room goes to whoever is
// first in line. Only when such plans take more than half of the loop's time
// are they spaced out, each gang getting an equal number.
type throttle struct {
	// round is what it costs to plan every waiting gang once.
	round time.Duration
	// debt grows with each fruitless plan, and shrinks by half the time that passes.
	debt time.Duration
	asOf time.Time
}

// join counts a gang whose plan found no room, and returns the earliest time for its next.
func (t *throttle) join(now time.Time, cost time.Duration) time.Time {
	t.round += cost
	t.debt, t.asOf = max(t.debt-now.Sub(t.asOf)/2, 0)+cost, now
	if t.debt <= throttleAllowance {
		return now
	}
	t.debt = min(t.debt, 2*throttleAllowance)
	return now.Add(2 * t.round)
}

// leave undoes join's count.
func (t *throttle) leave(cost time.Duration) { t.round -= cost }

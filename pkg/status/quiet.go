package status

import (
	"sync"
	"time"
)

const (
	// quietAfter is the gap between two bindings that ends a burst.
	quietAfter = 25 * time.Millisecond
	// maxDeferral is how long bursts may keep one report waiting.
	maxDeferral = 10 * time.Second
)

// QuietPeriod delays Events and statuses until bindings pause. They cost the API server as
// much as a binding, and start no pod. It is safe for concurrent use, and its zero value is ready.
type QuietPeriod struct {
	mu   sync.Mutex
	last time.Time
	// stopped is set when the process is about to end, and nothing may wait.
	stopped bool
}

// Busy says that a pod is about to be bound, or just was.
func (q *QuietPeriod) Busy() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.last = time.Now()
}

// Await returns once the burst of bindings is over, or a report that was due at the given time has waited enough.
func (q *QuietPeriod) Await(due time.Time) {
	for {
		q.mu.Lock()
		delay, stopped := min(time.Until(q.last.Add(quietAfter)), time.Until(due.Add(maxDeferral))), q.stopped
		q.mu.Unlock()
		if delay <= 0 || stopped {
			return
		}
		time.Sleep(delay)
	}
}

func (q *QuietPeriod) end() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
}

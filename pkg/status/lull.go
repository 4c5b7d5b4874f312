package status

import (
	"sync"
	"time"
)

const (
	// lullAfter is the gap between two bindings that ends a burst.
	lullAfter = 25 * time.Millisecond
	// longestDeferral is how long bursts may keep one report waiting.
	longestDeferral = 10 * time.Second
)

// Lull lets bindings go before Events and statuses, which cost the API server as
// much and start no pod. It is safe for concurrent use, and its zero value is ready.
type Lull struct {
	mu   sync.Mutex
	last time.Time
	// over is set when the process is about to end, and nothing may wait.
	over bool
}

// Busy says that a pod is about to be bound, or just was.
func (l *Lull) Busy() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = time.Now()
}

// Await returns once the burst of bindings is over, or a report that was due at the given time has waited enough.
func (l *Lull) Await(due time.Time) {
	for {
		l.mu.Lock()
		delay, over := min(time.Until(l.last.Add(lullAfter)), time.Until(due.Add(longestDeferral))), l.over
		l.mu.Unlock()
		if delay <= 0 || over {
			return
		}
		time.Sleep(delay)
	}
}

func (l *Lull) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over = true
}

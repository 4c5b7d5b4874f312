package status

import (
	"context"
	"sync"
	"time"
)

const (
	// lullAfter is the gap between two bindings that ends a burst.
	lullAfter = 100 * time.Millisecond
	// longestBurst is how long a burst may keep reports waiting.
	longestBurst = 10 * time.Second
)

// Lull lets bindings go before Events and statuses, which cost the API server as
// much and start no pod. It is safe for concurrent use, and its zero value is ready.
type Lull struct {
	mu          sync.Mutex
	first, last time.Time
}

// Busy says that a pod is about to be bound, or just was.
func (l *Lull) Busy() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.last) > lullAfter {
		l.first = now
	}
	l.last = now
}

// Await returns once the burst of bindings is over, or has had its time.
func (l *Lull) Await(ctx context.Context) {
	for ctx.Err() == nil {
		l.mu.Lock()
		delay := min(time.Until(l.last.Add(lullAfter)), time.Until(l.first.Add(longestBurst)))
		l.mu.Unlock()
		if delay <= 0 {
			return
		}
		time.Sleep(delay)
	}
}

package status

import (
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

const (
	// figuresInterval spaces the reports on a gang that differ only in their figures.
	// One freed node changes those of every gang, so it grows by figuresPerGang with many.
	figuresInterval = 5 * time.Second
	figuresPerGang  = 500 * time.Millisecond

	// Members beyond a gang's first get a FailedScheduling Event at this rate. Their conditions say the same.
	memberEventsPerSecond = 5
	memberEventsBurst     = 200
)

// pace keeps a long line of waiting gangs from flooding the API server.
type pace struct {
	waiting      atomic.Int64
	memberEvents flowcontrol.PassiveRateLimiter
}

func newPace() *pace {
	return &pace{memberEvents: flowcontrol.NewTokenBucketPassiveRateLimiter(memberEventsPerSecond, memberEventsBurst)}
}

// note records whether a gang waits.
func (p *pace) note(m *memo, waits bool) {
	switch was := m.waits; {
	case waits && !was:
		p.waiting.Add(1)
	case was && !waits:
		p.waiting.Add(-1)
	}
	m.waits = waits
}

// figuresDelay returns how much longer a report must wait that says nothing new but its figures.
func (p *pace) figuresDelay(last event) time.Duration {
	return min(max(figuresInterval, time.Duration(p.waiting.Load())*figuresPerGang), repeatInterval) - time.Since(last.at)
}

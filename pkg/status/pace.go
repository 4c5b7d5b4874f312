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
	// withFigures counts the waiting gangs that have figures. The others cost nothing when room is freed.
	withFigures  atomic.Int64
	memberEvents flowcontrol.PassiveRateLimiter
}

func newPace() *pace {
	return &pace{memberEvents: flowcontrol.NewTokenBucketPassiveRateLimiter(memberEventsPerSecond, memberEventsBurst)}
}

// note records whether a gang waits with figures.
func (p *pace) note(m *memo, hasFigures bool) {
	switch had := m.hasFigures; {
	case hasFigures && !had:
		p.withFigures.Add(1)
	case had && !hasFigures:
		p.withFigures.Add(-1)
	}
	m.hasFigures = hasFigures
}

// figuresDelay returns how much longer a report must wait that says nothing new but its figures.
func (p *pace) figuresDelay(last event) time.Duration {
	return min(max(figuresInterval, time.Duration(p.withFigures.Load())*figuresPerGang), repeatInterval) - time.Since(last.at)
}

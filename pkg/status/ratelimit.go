package status

import (
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

const (
	// figuresInterval spaces the reports on a gang that differ only in their figures, such as how many
	// pods fit. One freed node changes those of every gang, so it grows by figuresPerGang with many gangs.
	figuresInterval = 5 * time.Second
	figuresPerGang  = 500 * time.Millisecond

	// Members beyond a gang's first get a FailedScheduling Event at this rate. Their conditions say the same.
	memberEventsPerSecond = 5
	memberEventsBurst     = 200
)

// rateLimits keeps many waiting gangs from flooding the API server.
type rateLimits struct {
	// withFigures counts the waiting gangs that have figures. The others cost nothing when room is freed.
	withFigures  atomic.Int64
	memberEvents flowcontrol.PassiveRateLimiter
}

func newRateLimits() *rateLimits {
	return &rateLimits{memberEvents: flowcontrol.NewTokenBucketPassiveRateLimiter(memberEventsPerSecond, memberEventsBurst)}
}

// setHasFigures records whether a gang's wait has figures.
func (l *rateLimits) setHasFigures(m *written, hasFigures bool) {
	switch had := m.hasFigures; {
	case hasFigures && !had:
		l.withFigures.Add(1)
	case had && !hasFigures:
		l.withFigures.Add(-1)
	}
	m.hasFigures = hasFigures
}

// figuresDelay returns how much longer a report must wait that says nothing new but its figures.
func (l *rateLimits) figuresDelay(last event) time.Duration {
	return min(max(figuresInterval, time.Duration(l.withFigures.Load())*figuresPerGang), repeatInterval) - time.Since(last.at)
}

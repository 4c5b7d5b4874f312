package sources

import (
	"fmt"
	"strings"
	"time"

	"muster.dev/muster/pkg/gang"
)

// lifespan returns the soonest ends that the pod and its owners declare.
func (q *Query) lifespan() (span gang.Lifespan, err error) {
	shorten := func(runtime time.Duration) {
		if runtime > 0 && (span.Runtime == 0 || runtime < span.Runtime) {
			span.Runtime = runtime
		}
	}
	if seconds := q.Pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		shorten(time.Duration(*seconds) * time.Second)
	}
	if q.Owner != nil {
		shorten(q.Owner.Lifespan.Runtime)
		span.Deadline = q.Owner.Lifespan.Deadline
	}
	value, err := q.Value(gang.KeyExpectedRuntime)
	if err != nil || value == "" {
		return span, err
	}
	expected, err := parseDuration(value)
	if err != nil || expected <= 0 {
		return span, fmt.Errorf("%s is %.63q; it must be a duration in h, m and s, such as 90m or 36h", gang.KeyExpectedRuntime, value)
	}
	shorten(expected)
	return span, nil
}

func parseDuration(value string) (time.Duration, error) {
	return time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
}

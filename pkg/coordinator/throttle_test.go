package coordinator

import (
	"testing"
	"time"
)

func TestThrottleDelaysNobodyUntilPlanningCrowdsTheLoop(t *testing.T) {
	const cost = 10 * time.Millisecond
	for name, test := range map[string]struct {
		interval time.Duration
		want     time.Duration
	}{
		"a quarter of the loop": {interval: 4 * cost, want: 0},
		"all of the loop":       {interval: cost, want: 2 * cost},
	} {
		t.Run(name, func(t *testing.T) {
			var th throttle
			var delay time.Duration
			now := time.Unix(0, 0)
			for range 1000 {
				now = now.Add(test.interval)
				delay = th.join(now, cost).Sub(now)
				th.leave(cost)
			}
			if delay != test.want {
				t.Errorf("the last plan is followed by %v, want %v", delay, test.want)
			}
			now = now.Add(time.Second)
			if delay := th.join(now, cost).Sub(now); delay != 0 {
				t.Errorf("after a quiet second a plan is followed by %v", delay)
			}
		})
	}
}

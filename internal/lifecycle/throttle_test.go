package lifecycle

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
				delay = th.join(now, 0, cost, false)
				th.leave(0, cost)
			}
			if delay != test.want {
				t.Errorf("the last plan is followed by %v, want %v", delay, test.want)
			}
			if delay := th.join(now.Add(time.Second), 0, cost, false); delay != 0 {
				t.Errorf("after a quiet second a plan is followed by %v", delay)
			}
		})
	}
}

func TestThrottleLetsPriorityAndPreemptorsGoFirst(t *testing.T) {
	const crowd, cost = 100, time.Second
	for name, test := range map[string]struct {
		priority   int32
		preempting bool
		want       time.Duration
	}{
		"a lower priority":  {priority: 4, want: 2 * (crowd + 1) * cost},
		"the same priority": {priority: 5, want: 2 * (crowd + 1) * cost},
		"a higher priority": {priority: 6, want: 2 * cost},
		"a preemptor":       {priority: 5, preempting: true, want: 2 * cost},
	} {
		var th throttle
		now := time.Unix(0, 0)
		for range crowd {
			th.join(now, 5, cost, false)
		}
		if delay := th.join(now, test.priority, cost, test.preempting); delay != test.want {
			t.Errorf("%s waits for %v, want %v", name, delay, test.want)
		}
	}
}

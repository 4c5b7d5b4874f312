package integration

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Muster spaces out plans that find no room once they take too much of its time. Here an extender
// makes such plans slow, as many nodes and hard constraints would.
func TestPreemptorIsPlannedAheadOfGangsWhosePlansAreSlowAndFindNoRoom(t *testing.T) {
	const waiting, planCost = 10, 200 * time.Millisecond
	f := newFixture(t)
	// slowPlans counts from the victim's exit until the preemptor is tried.
	var counting atomic.Bool
	var slowPlans atomic.Int32
	f.configure(musterProfile("") + f.extender(func(pod, _ string) bool {
		if !strings.HasPrefix(pod, "waiting") {
			counting.Store(false)
			return true
		}
		if counting.Load() {
			slowPlans.Add(1)
		}
		time.Sleep(planCost)
		return false
	}))
	urgent := f.urgent()
	f.pods("low", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
	for i := range waiting {
		f.gang(fmt.Sprint("waiting", i), 1, requests(""))
	}
	f.startMuster()
	f.metricReaches(plans, waiting)

	train := f.gang("train", 2, urgent)
	victim := f.terminating(1)[0]
	counting.Store(true)
	f.remove(victim.Name)
	train.runs(2)
	if n := slowPlans.Load(); n >= waiting/2 {
		t.Errorf("the preemptor waited for %d plans of the %d gangs of lower priority", n, waiting)
	}
}

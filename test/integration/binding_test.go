package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

// In these tests every binding of a gang is refused. They end long before the default bindTimeout.

func TestGangThatCannotBindYieldsToTheNextAndStartsLater(t *testing.T) {
	f := newFixture(t)
	allow := f.refuseBindings("refused-0", "refused-1")
	f.startMuster()
	f.nodes(1, "cpu=2")
	refused := f.gang("refused", 2)
	f.metricReaches(plans, 1)

	// The next gang is younger, so it gets the node only if the first backs off.
	f.nextSecond()
	next := f.gang("next", 2)
	next.runs(2)
	allow()
	next.end(2, v1.PodSucceeded)
	refused.runs(2)
}

func TestRoomOfAPreemptorThatCannotBind(t *testing.T) {
	t.Parallel()
	// setUp returns once the victim is gone, and its replacement waits.
	setUp := func(t *testing.T) (refused, low *podSet, allow func()) {
		f := newFixture(t)
		allow = f.refuseBindings("refused-0", "refused-1")
		f.startMuster()
		f.nodes(1, "cpu=2")
		low = f.deployment("low", 1, nil, requests("cpu=2"))
		low.runs(1)
		refused = f.gang("refused", 2, f.urgent())
		f.terminating(1)
		low.waits(1, "Unschedulable")
		f.evicted(1, "low")
		return refused, low, allow
	}
	t.Run("goes to the same priority", func(t *testing.T) {
		refused, low, _ := setUp(t)
		f := refused.fixture
		f.gang("next", 2, f.urgent()).runsAheadOf(2, low)
		f.metricIs(victims, 1)
	})
	t.Run("stays closed to a lower priority", func(t *testing.T) {
		refused, low, allow := setUp(t)
		f := refused.fixture
		f.metricReaches(plansDropped, 1)
		f.pods("late", 1).waits(1, "Unschedulable")
		allow()
		refused.runsAheadOf(2, low)
		f.metricIs(victims, 1)
	})
}

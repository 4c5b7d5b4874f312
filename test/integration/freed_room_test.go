package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/test/cluster"
)

// In these tests a pod has been evicted, and work of a lower priority tries to take the preemptor's room.

func TestStartInFlightDoesNotBindIntoAPreemptorsRoom(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=1", tainted)
	f.nodes(1, "cpu=1")
	f.pods("low", 1, runningOn(f.nodes(1, "cpu=1")))
	urgent := f.urgent()
	batch := f.pods("batch", 0, inGang("batch", 2))
	attempt := f.pauseAttempt("batch-0", func() {
		batch.add(1, selecting(v1.LabelHostname, "n1"), tolerant)
		batch.add(1, selecting(v1.LabelHostname, "n2"))
	})

	// The urgent gang needs n2 and n3. It is planned after batch-0 has reserved n1, and before batch-1 reserves n2.
	train := f.gang("train", 2, urgent)
	f.metricReaches(`scheduler_pending_pods{queue="active"}`, 1)
	attempt.open()
	f.evicted(1, "low")
	train.runsAheadOf(2, batch)
	f.metricIs(victims, 1)
}

func TestPlainPodKeepsTheRoomThatItPreemptedForWhileItsBindingIsRefused(t *testing.T) {
	f := newFixture(t)
	var tries atomic.Int32
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/urgent-0/binding") && tries.Add(1) <= 2 {
			cluster.Refuse(http.StatusBadRequest)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, "cpu=1")
	low := f.deployment("low", 1, nil)
	low.runs(1)
	urgent := f.pods("urgent", 1, f.urgent())
	f.terminating(1)
	low.waits(1, "Unschedulable")

	f.evicted(1, "low")
	urgent.runsAheadOf(1, low)
	f.metricIs(victims, 1)
}

func TestPodOfAProfileWithoutMusterKeepsOutOfAPreemptorsRoom(t *testing.T) {
	f := newFixture(t)
	f.configure(`
profiles:
- schedulerName: plain
- schedulerName: muster
  plugins: {multiPoint: {enabled: [{name: Muster}]}}
`)
	f.pods("low", 1, runningOn(f.nodes(2, "cpu=1")))
	f.startMuster()
	train := f.gang("train", 2, f.urgent())
	f.terminating(1)

	other := f.pods("other", 1, scheduledBy("plain"))
	other.waits(1, "Unschedulable")
	f.evicted(1, "low")
	train.runsAheadOf(2, other)
	f.metricIs(victims, 1)
}

func TestPodKeepsOutOfTheZoneOfAPreemptorThatItMustAvoid(t *testing.T) {
	t.Parallel()
	none := func(*v1.PodTemplateSpec) {}
	for name, test := range map[string]struct{ gang, low, profile podOption }{
		"by the gang's anti-affinity": {antiAffinityIn("low", "zone"), none, none},
		"by its own":                  {none, antiAffinityIn("train", "zone"), none},
		"under another profile":       {antiAffinityIn("low", "zone"), none, scheduledBy("plain")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure("profiles: [{schedulerName: plain}, {schedulerName: muster, plugins: {multiPoint: {enabled: [{name: Muster}]}}}]")
			low := f.pods("low", 0, test.low)
			low.add(1, runningOn(f.nodes(2, "cpu=1", nodeLabel("zone", "a"))))
			f.startMuster()
			train := f.gang("train", 1, f.urgent(), test.gang)
			f.terminating(1)

			// One of the zone's nodes is free, and not held.
			low.add(1, test.profile)
			f.event("Pod/low-1", "FailedScheduling", "anti-affinity to room held for gang")
			f.evicted(1, "low")
			train.runs(1)
			f.metricIs(victims, 1)
		})
	}
}

// The members return one by one, and each wakes the preemptor, whose snapshot may still have the others on their nodes.
func TestMembersOfAStoppedStartAreNotVictims(t *testing.T) {
	f := newFixture(t)
	f.apply(slowVolume)
	f.startMuster()
	f.pods("low", 1, runningOn(f.nodes(17, "cpu=1")))
	urgent := f.urgent()
	batch := f.pods("batch", 15, inGang("batch", 16))
	batch.add(1, mounting("data"))
	batch.waits(16, "Preparing")

	train := f.gang("train", 17, urgent)
	f.evicted(1, "low")
	train.runs(17)
	batch.waits(16, "Unschedulable")
	f.metricIs(victims, 1)
}

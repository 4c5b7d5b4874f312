package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

const (
	reservations = "muster_reservations"
	reserved     = "Room is reserved for it"
)

func runtime(duration string) podOption { return annotation("muster.dev/expected-runtime", duration) }

// startReserving is startFixture with a Muster for which a gang reserves as soon as it waits.
func startReserving(t *testing.T, args string) *fixture {
	t.Helper()
	f := newFixture(t)
	f.configure(musterProfile("reservation: {after: 1ms, " + args + "}"))
	f.startMuster()
	return f
}

func TestFreedRoomIsSavedForAGangThatMayNotPreempt(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("reservation: {after: 3s}"))
	f.startMuster()
	f.nodes(2, "cpu=1")
	stream := f.pods("stream", 1)
	stream.runs(1)
	train := f.gang("train", 2, f.priority("non-preempting", 1000, v1.PreemptNever))
	train.waits(2, "Unschedulable", reserved)
	f.event("Pod/train-0", "Reserved", "reserves room for 2 pods, in which 1 pod has yet to end")
	f.metricIs(`muster_held_idle_resources{purpose="reservation",resource="cpu"}`, 1)

	stream.add(2)
	stream.waitsPartlyBound(1, 2, "Unschedulable", `room reserved for gang "train"`)
	f.gang("small", 1).waits(1, "Unschedulable", `Free room is reserved for gang "train"`)
	f.metricIs(`muster_gangs{reason="Unschedulable",state="waiting"}`, 2)
	f.metricIs("muster_parked_pods", 3)
	stream.end(1, v1.PodSucceeded)
	train.runs(2)
	f.event("Pod/train-0", "GangStarted")
	f.metricIs("muster_held_idle_resources", 0)
	f.metricIs(`muster_gangs{reason="",state="running"}`, 1)
}

func TestReservationGivesWayToAHigherPriorityAndToOlderWork(t *testing.T) {
	f := startReserving(t, "")
	f.pods("busy", 1, runningOn(f.nodes(3, "cpu=1")))
	older := f.pods("older", 1, inGang("older", 1), selecting("ready", "yes"))
	older.waits(1, "Unschedulable")
	f.gang("train", 3).waits(3, "Unschedulable", reserved)
	f.pods("younger", 1).waits(1, "Unschedulable", "room reserved")
	f.pods("high", 1, f.urgent(), selecting(v1.LabelHostname, "n1")).runs(1)
	f.kubectl("label", "node", "n2", "ready=yes")
	older.runsOn("n2")
}

func TestReservationTakesTheRoomThatIsFreeSoonest(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ n1, n2 []podOption }{
		"by declared runtime":        {[]podOption{runtime("2h")}, []podOption{runtime("1H")}},
		"declared before undeclared": {nil, []podOption{func(t *v1.PodTemplateSpec) { t.Spec.ActiveDeadlineSeconds = new(int64(86400)) }}},
		"with the fewest pods":       {nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := startReserving(t, "")
			f.nodes(3, "cpu=4")
			f.pods("late", 2, append(test.n1, runningOn("n1"))...)
			f.pods("soon", 1+len(test.n2), append(test.n2, runningOn("n2"))...)
			f.pods("marker", 1, requests("")).runs(1)
			f.gang("train", 2, requests("cpu=4")).waits(2, "Unschedulable", reserved)
			others := f.pods("others", 3)
			others.waitsPartlyBound(2, 1, "Unschedulable", "2 node(s) had room reserved")
			others.runsOn("n1", "n1")
		})
	}
}

func TestGangStartsWhereItFirstFitsAndFreesItsReservation(t *testing.T) {
	f := startReserving(t, "")
	f.pods("busy", 1, runningOn(f.nodes(1, "cpu=2")))
	train := f.gang("train", 1, requests("cpu=2"))
	train.waits(1, "Unschedulable", reserved)
	other := f.pods("other", 1)
	other.waits(1, "Unschedulable", "room reserved")
	f.nodes(1, "cpu=2")
	train.runsOn("n2")
	other.runsOn("n1")
}

func TestDeletedGangFreesItsReservationForTheNextInLine(t *testing.T) {
	f := startReserving(t, "limit: 1")
	f.pods("busy", 1, runningOn(f.nodes(1, "cpu=2")))
	f.pods("busy2", 1, runningOn(f.nodes(1, "cpu=2")))
	f.gang("first", 1, requests("cpu=2"), selecting(v1.LabelHostname, "n1")).waits(1, "Unschedulable", reserved)
	second := f.gang("second", 1, requests("cpu=2"), selecting(v1.LabelHostname, "n2"))
	second.waits(1, "Unschedulable")
	f.metricIs(reservations, 1)
	others := f.pods("others", 2)
	others.waitsPartlyBound(1, 1, "Unschedulable", `reserved for gang "first"`)
	f.remove("first-0")
	others.runs(2)
	second.waits(1, "Unschedulable", reserved)
}

func TestNothingIsReservedForAGangThat(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(f *fixture){
		"is incomplete":              func(f *fixture) { f.pods("train", 2, inGang("train", 3)).waits(2, "MembersMissing") },
		"is larger than the cluster": func(f *fixture) { f.gang("train", 4).waits(4, "Unschedulable") },
		"is blocked by pods that never end": func(f *fixture) {
			f.deployment("web", 1, nil).runs(1)
			f.gang("train", 3).waits(3, "Unschedulable")
		},
		"Kueue has admitted": func(f *fixture) { f.gang("train", 3, inKueuePodSet("", "main")).waits(3, "Unschedulable") },
	} {
		t.Run(name, func(t *testing.T) {
			f := startReserving(t, "")
			f.nodes(3, "cpu=1")
			f.pods("busy", 1).runs(1)
			wait(f)
			f.metricIs(reservations, 0)
			f.pods("lone", 1).runs(1)
		})
	}
}

func TestKueueOrdersItsOwnWorkUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for args, admitted := range map[string]int{"": 1, "includeKueue: true": 0} {
		t.Run(args, func(t *testing.T) {
			f := startReserving(t, args)
			f.pods("busy", 1, runningOn(f.nodes(2, "cpu=1")))
			f.gang("train", 2).waits(2, "Unschedulable", reserved)
			f.pods("queued", 2, inKueuePodSet("", "main")).waitsPartlyBound(admitted, 2-admitted, "Unschedulable")
		})
	}
}

func TestWorkThatEndsInTimeRunsInAReservation(t *testing.T) {
	f := startReserving(t, "")
	f.pods("busy", 1, runningOn(f.nodes(1, "cpu=8")), runtime("1h"))
	f.gang("train", 8).waits(8, "Unschedulable", reserved)

	f.pods("undeclared", 1).waits(1, "Unschedulable", "room reserved")
	f.pods("long", 1, runtime("61m")).waits(1, "Unschedulable", "room reserved")
	mixed := f.pods("mixed", 1, inGang("mixed", 2), runtime("10m"))
	mixed.add(1, runtime("2h"))
	mixed.waits(2, "Unschedulable", "Free room is reserved")
	f.pods("wrong", 1, runtime("soon")).waits(1, "InvalidValue", `muster.dev/expected-runtime is "soon"`)

	f.pods("short", 1, runtime(" 30 m ")).runs(1)
	f.pods("deadline", 1, func(t *v1.PodTemplateSpec) { t.Spec.ActiveDeadlineSeconds = new(int64(60)) }).runs(1)
	f.job("labelled", 2, 2, map[string]string{"muster.dev/expected-runtime": "45m"}).runs(2)
	bounded := f.job("bounded", 2, 2, nil)
	bounded.waits(2, "Unschedulable", "Free room is reserved")
	f.kubectl("patch", "job", "bounded", `--patch={"spec":{"activeDeadlineSeconds":600}}`)
	bounded.runs(2)
}

func TestReservationInOtherModes(t *testing.T) {
	t.Parallel()
	for mode, reported := range map[string]float64{"Report": 1, "Disabled": 0} {
		t.Run(mode, func(t *testing.T) {
			f := startReserving(t, "mode: "+mode)
			f.pods("busy", 1, runningOn(f.nodes(2, "cpu=1")))
			f.gang("train", 2).waits(2, "Unschedulable")
			if f.metricIs(reservations, reported); reported > 0 {
				f.event("Pod/train-0", "WouldReserve", "would reserve room for 2 pods")
			}
			f.pods("other", 1).runs(1)
		})
	}
}

func TestReservationThatDoesNotMoveWakesNobody(t *testing.T) {
	f := startReserving(t, "")
	f.pods("busy", 1, runningOn(f.nodes(1, "cpu=8")), runtime("1h"))
	f.gang("train", 8).waits(8, "Unschedulable", reserved)
	planned := f.metric(plans)
	f.pods("passing", 1, requests("")).runs(1)
	f.remove("passing-0")
	f.pods("incomplete", 1, inGang("incomplete", 2)).waits(1, "MembersMissing")
	if n := f.metric(plans) - planned; n > 2 {
		t.Errorf("one pod's end caused %v plans", n)
	}
}

func TestReservationOutlastsAGangThatEndsPodByPod(t *testing.T) {
	f := startReserving(t, "")
	f.nodes(3, "cpu=1")
	f.gang("ending", 2).runs(2)
	train := f.gang("train", 3)
	train.waits(3, "Unschedulable", reserved)
	younger := f.pods("younger", 1)
	younger.waits(1, "Unschedulable", "room reserved")

	// Until both members are gone, the room of the first is held for a replacement.
	planned := f.metric(plans)
	f.remove("ending-0")
	f.metricReaches(plans, planned+1)
	f.pods("marker", 1, requests("")).runs(1)
	f.metricIs(reservations, 1)
	f.remove("ending-1")
	train.runs(3)
	younger.waits(1, "Unschedulable")
}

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

// reserving starts a story in which a gang reserves as soon as it waits.
func reserving(t *testing.T, args string) *story {
	t.Helper()
	s := prepare(t)
	s.configure(musterProfile("reservation: {after: 1ms, " + args + "}"))
	s.startMuster()
	return s
}

func TestFreedRoomIsSavedForAGangThatMayNotPreempt(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("reservation: {after: 3s}"))
	s.startMuster()
	s.nodes(2, "cpu=1")
	stream := s.pods("stream", 1)
	stream.runs(1)
	train := s.gang("train", 2, s.priority("polite", 1000, v1.PreemptNever))
	train.waits(2, "Unschedulable", reserved)
	s.event("Pod/train-0", "Reserved", "reserves room for 2 pods, in which 1 pod has yet to end")
	s.metricIs(`muster_held_idle_resources{purpose="reservation",resource="cpu"}`, 1)

	stream.add(2)
	stream.waitsBeside(1, 2, "Unschedulable", `room reserved for gang "train"`)
	s.gang("small", 1).waits(1, "Unschedulable", `Free room is reserved for gang "train"`)
	s.metricIs(`muster_gangs{reason="Unschedulable",state="waiting"}`, 2)
	s.metricIs("muster_parked_pods", 3)
	stream.end(1, v1.PodSucceeded)
	train.runs(2)
	s.event("Pod/train-0", "GangStarted")
	s.metricIs("muster_held_idle_resources", 0)
	s.metricIs(`muster_gangs{reason="",state="running"}`, 1)
}

func TestReservationGivesWayToAHigherPriorityAndToOlderWork(t *testing.T) {
	s := reserving(t, "")
	s.pods("busy", 1, runningOn(s.nodes(3, "cpu=1")))
	older := s.pods("older", 1, inGang("older", 1), selecting("ready", "yes"))
	older.waits(1, "Unschedulable")
	s.gang("train", 3).waits(3, "Unschedulable", reserved)
	s.pods("younger", 1).waits(1, "Unschedulable", "room reserved")
	s.pods("high", 1, s.urgent(), selecting(v1.LabelHostname, "n1")).runs(1)
	s.kubectl("label", "node", "n2", "ready=yes")
	older.runsOn("n2")
}

func TestReservationTakesTheRoomThatIsFreeSoonest(t *testing.T) {
	for name, test := range map[string]struct{ n1, n2 []podOption }{
		"by declared runtime":        {[]podOption{runtime("2h")}, []podOption{runtime("1H")}},
		"declared before undeclared": {nil, []podOption{func(t *v1.PodTemplateSpec) { t.Spec.ActiveDeadlineSeconds = new(int64(86400)) }}},
		"with the fewest pods":       {nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := reserving(t, "")
			s.nodes(3, "cpu=4")
			s.pods("late", 2, append(test.n1, runningOn("n1"))...)
			s.pods("soon", 1+len(test.n2), append(test.n2, runningOn("n2"))...)
			s.pods("proof", 1, asks("")).runs(1)
			s.gang("train", 2, asks("cpu=4")).waits(2, "Unschedulable", reserved)
			others := s.pods("others", 3)
			others.waitsBeside(2, 1, "Unschedulable", "2 node(s) had room reserved")
			others.runsOn("n1", "n1")
		})
	}
}

func TestGangStartsWhereItFirstFitsAndFreesItsReservation(t *testing.T) {
	s := reserving(t, "")
	s.pods("busy", 1, runningOn(s.nodes(1, "cpu=2")))
	train := s.gang("train", 1, asks("cpu=2"))
	train.waits(1, "Unschedulable", reserved)
	other := s.pods("other", 1)
	other.waits(1, "Unschedulable", "room reserved")
	s.nodes(1, "cpu=2")
	train.runsOn("n2")
	other.runsOn("n1")
}

func TestDeletedGangFreesItsReservationForTheNextInLine(t *testing.T) {
	s := reserving(t, "limit: 1")
	s.pods("busy", 1, runningOn(s.nodes(1, "cpu=2")))
	s.pods("busy2", 1, runningOn(s.nodes(1, "cpu=2")))
	s.gang("first", 1, asks("cpu=2"), selecting(v1.LabelHostname, "n1")).waits(1, "Unschedulable", reserved)
	second := s.gang("second", 1, asks("cpu=2"), selecting(v1.LabelHostname, "n2"))
	second.waits(1, "Unschedulable")
	s.metricIs(reservations, 1)
	others := s.pods("others", 2)
	others.waitsBeside(1, 1, "Unschedulable", `reserved for gang "first"`)
	s.remove("first-0")
	others.runs(2)
	second.waits(1, "Unschedulable", reserved)
}

func TestNothingIsReservedForAGangThat(t *testing.T) {
	for name, wait := range map[string]func(s *story){
		"is incomplete":              func(s *story) { s.pods("train", 2, inGang("train", 3)).waits(2, "MembersMissing") },
		"is larger than the cluster": func(s *story) { s.gang("train", 4).waits(4, "Unschedulable") },
		"is blocked by pods that never end": func(s *story) {
			s.deployment("web", 1, nil).runs(1)
			s.gang("train", 3).waits(3, "Unschedulable")
		},
		"Kueue has admitted": func(s *story) { s.gang("train", 3, inPodSet("", "main")).waits(3, "Unschedulable") },
	} {
		t.Run(name, func(t *testing.T) {
			s := reserving(t, "")
			s.nodes(3, "cpu=1")
			s.pods("busy", 1).runs(1)
			wait(s)
			s.metricIs(reservations, 0)
			s.pods("lone", 1).runs(1)
		})
	}
}

func TestKueueOrdersItsOwnWorkUnlessToldOtherwise(t *testing.T) {
	for args, admitted := range map[string]int{"": 1, "includeKueue: true": 0} {
		t.Run(args, func(t *testing.T) {
			s := reserving(t, args)
			s.pods("busy", 1, runningOn(s.nodes(2, "cpu=1")))
			s.gang("train", 2).waits(2, "Unschedulable", reserved)
			s.pods("queued", 2, inPodSet("", "main")).waitsBeside(admitted, 2-admitted, "Unschedulable")
		})
	}
}

func TestReservationThatGainsNoRoomLetsGoAndComesBack(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("reservation: {after: 2s, patience: 3s}"))
	s.startMuster()
	s.pods("busy", 1, runningOn(s.nodes(2, "cpu=1")))
	train := s.gang("train", 2)
	train.waits(2, "Unschedulable", reserved)
	other := s.pods("other", 1)
	other.runs(1)
	s.event("Pod/other-0", "FailedScheduling", "room reserved")
	s.event("Pod/train-0", "ReservationReleased", "has gained no room for 3s")
	s.metricReaches(reservations, 1)
}

func TestWorkThatEndsInTimeRunsInAReservation(t *testing.T) {
	s := reserving(t, "")
	s.pods("busy", 1, runningOn(s.nodes(1, "cpu=8")), runtime("1h"))
	s.gang("train", 8).waits(8, "Unschedulable", reserved)

	s.pods("undeclared", 1).waits(1, "Unschedulable", "room reserved")
	s.pods("long", 1, runtime("61m")).waits(1, "Unschedulable", "room reserved")
	mixed := s.pods("mixed", 1, inGang("mixed", 2), runtime("10m"))
	mixed.add(1, runtime("2h"))
	mixed.waits(2, "Unschedulable", "Free room is reserved")
	s.pods("wrong", 1, runtime("soon")).waits(1, "InvalidValue", `muster.dev/expected-runtime is "soon"`)

	s.pods("short", 1, runtime(" 30 m ")).runs(1)
	s.pods("deadline", 1, func(t *v1.PodTemplateSpec) { t.Spec.ActiveDeadlineSeconds = new(int64(60)) }).runs(1)
	s.job("labelled", 2, 2, map[string]string{"muster.dev/expected-runtime": "45m"}).runs(2)
	bounded := s.job("bounded", 2, 2, nil)
	bounded.waits(2, "Unschedulable", "Free room is reserved")
	s.kubectl("patch", "job", "bounded", `--patch={"spec":{"activeDeadlineSeconds":600}}`)
	bounded.runs(2)
}

func TestReservationInOtherModes(t *testing.T) {
	for mode, reported := range map[string]float64{"Report": 1, "Disabled": 0} {
		t.Run(mode, func(t *testing.T) {
			s := reserving(t, "mode: "+mode)
			s.pods("busy", 1, runningOn(s.nodes(2, "cpu=1")))
			s.gang("train", 2).waits(2, "Unschedulable")
			if s.metricIs(reservations, reported); reported > 0 {
				s.event("Pod/train-0", "WouldReserve", "would reserve room for 2 pods")
			}
			s.pods("other", 1).runs(1)
		})
	}
}

func TestReservationThatDoesNotMoveWakesNobody(t *testing.T) {
	s := reserving(t, "")
	s.pods("busy", 1, runningOn(s.nodes(1, "cpu=8")), runtime("1h"))
	s.gang("train", 8).waits(8, "Unschedulable", reserved)
	planned := s.metric(plans)
	s.pods("passing", 1, asks("")).runs(1)
	s.remove("passing-0")
	s.pods("incomplete", 1, inGang("incomplete", 2)).waits(1, "MembersMissing")
	if n := s.metric(plans) - planned; n > 2 {
		t.Errorf("one pod's end caused %v plans", n)
	}
}

func TestReservationOutlastsAGangThatEndsPodByPod(t *testing.T) {
	s := reserving(t, "")
	s.nodes(3, "cpu=1")
	s.gang("ending", 2).runs(2)
	train := s.gang("train", 3)
	train.waits(3, "Unschedulable", reserved)
	younger := s.pods("younger", 1)
	younger.waits(1, "Unschedulable", "room reserved")

	// For a while, the room of the first is held for a replacement.
	planned := s.metric(plans)
	s.remove("ending-0")
	s.metricReaches(plans, planned+1)
	s.pods("proof", 1, asks("")).runs(1)
	s.metricIs(reservations, 1)
	s.remove("ending-1")
	train.runs(3)
	younger.waits(1, "Unschedulable")
}

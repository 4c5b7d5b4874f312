package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const attempts = "scheduler_schedule_attempts_total"

// longLine returns gangs that wait in the order of their names, for nodes of one CPU.
func (f *fixture) longLine(count, size int, options ...podOption) (gangs []*podSet) {
	for i := range count {
		gangs = append(gangs, f.gang(fmt.Sprintf("g%02d", i), size, options...))
	}
	for _, g := range gangs {
		g.waits(size, "Unschedulable")
	}
	return gangs
}

func TestFreedRoomGoesDownALongLineWithoutAPlanForEachGang(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]string{"by age": "", "with fair shares": "queue: {fairShare: Enabled}"} {
		t.Run(name, func(t *testing.T) {
			const waiting = 40
			f := newFixture(t)
			f.configure(musterProfile(args))
			f.startMuster()
			for i := range 2 {
				f.pods(fmt.Sprint("other", i), 1, boundTo(f.nodes(1, "cpu=1")))
			}
			f.syncWithMuster()
			gangs := f.longLine(waiting, 2)
			small := f.gang("small", 1)
			small.waits(1, "Unschedulable")
			planned := f.metric(plans)

			// Only the last in line fits on one node.
			f.remove("other0-0")
			small.runs(1)
			if n := f.metric(plans) - planned; n >= waiting/2 {
				t.Errorf("a pod's end caused %v plans with %d gangs waiting", n, waiting)
			}
			small.end(1, v1.PodSucceeded)
			f.otherNamespace().syncWithMuster() // Or a gang that this end has woken could be first to see the next.
			f.remove("other1-0")
			gangs[0].runs(2)

			// Room for more gangs than are woken at once.
			f.nodes(1, "cpu=40")
			for _, g := range gangs[1:21] {
				g.runs(2)
			}
			gangs[21].waits(2, "Unschedulable")
		})
	}
}

func TestLongLineOfGangsWithNothingToReserveIsNotPlannedAtEachEnd(t *testing.T) {
	const waiting = 40
	f := newFixture(t)
	f.configure(musterProfile("reservation: {after: 1ms}"))
	f.startMuster()
	f.pods("other", 1, boundTo(f.nodes(1, "cpu=1")))
	f.syncWithMuster()
	f.longLine(waiting, 2)
	small := f.gang("small", 1)
	small.waits(1, "Unschedulable")
	planned := f.metric(plans)
	f.remove("other-0")
	small.runs(1)
	if n := f.metric(plans) - planned; n >= waiting/2 {
		t.Errorf("a pod's end caused %v plans with %d gangs waiting", n, waiting)
	}
}

func TestGangFarDownALongLinePreemptsOnceThatWouldHelp(t *testing.T) {
	f := startFixture(t)
	urgent := f.urgent()
	f.pods("low", 1, runningOn(f.nodes(1, "cpu=1")))
	f.pods("equal", 1, urgent, boundTo(f.nodes(1, "cpu=1")))
	f.syncWithMuster()
	f.longLine(12, 3, urgent)
	train := f.gang("train", 2, urgent)
	train.waits(2, "Unschedulable")
	f.remove("equal-0")
	f.evicted(1, "low")
	train.runs(2)
}

func TestPodsEndWakesFewOfManySurplusMembers(t *testing.T) {
	const members = 60
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	f.pods("other", 1, boundTo(f.nodes(1, "cpu=1")))
	f.syncWithMuster()
	train := f.pods("train", members, inGang("train", 1))
	train.waitsPartlyBound(1, members-1, "Unschedulable")
	tried := f.metric(attempts)

	f.remove("other-0")
	train.waitsPartlyBound(2, members-2, "Unschedulable")
	// The first of those that wait goes, and does not keep the others waiting.
	_, pending := train.list()
	f.remove(pending[0].Name)
	if n := f.metric(attempts) - tried; n >= members/4 {
		t.Errorf("a pod's end caused %v cycles with %d surplus members waiting", n, members-1)
	}
	f.nodes(1, fmt.Sprint("cpu=", members))
	train.runs(members - 1)
}

func TestSurplusMemberThatGainsATolerationDoesNotWaitBehindOthers(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	f.nodes(1, "cpu=1", tainted)
	train := f.pods("train", 4, inGang("train", 1))
	train.waitsPartlyBound(1, 3, "Unschedulable")
	_, pending := train.list()
	f.kubectl("patch", "pod", pending[2].Name, "--type=json", `--patch=[{"op": "add", "path": "/spec/tolerations/-", "value": {"operator": "Exists"}}]`)
	train.waitsPartlyBound(2, 2, "Unschedulable")
}

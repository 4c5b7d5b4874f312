package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// logs waits for a line in Muster's log that matches an expression.
func (f *fixture) logs(expression string) {
	f.t.Helper()
	line := regexp.MustCompile(expression)
	f.eventually(func() error {
		if !line.MatchString(f.muster.Log()) {
			return fmt.Errorf("no line of Muster's log matches %s", expression)
		}
		return nil
	})
}

// trainIsInPhase waits until the log, the metric and kubectl muster agree on the phase of the gang "train",
// and checks that the coarser states go with it.
func (f *fixture) trainIsInPhase(phase, cause, metricState, cliState string) {
	f.t.Helper()
	f.logs(fmt.Sprintf(`"Gang changed its phase".*train.* to="%s" cause="%s`, phase, cause))
	f.metricReaches(fmt.Sprintf(`muster_gangs{phase=%q,state=%q}`, strings.ToLower(phase), metricState), 1)
	f.eventually(func() error {
		_, err := f.plugin().check("get train -o jsonpath={.status.phase}/{.status.state}", 0, phase+"/"+cliState)
		return err
	})
}

func TestLogMetricsAndKubectlNameTheSamePhase(t *testing.T) {
	f := newFixture(t)
	f.startMuster("-v=4")
	f.nodes(1, "cpu=1")
	f.pods("low", 1).runs(1)

	train := f.pods("train", 1, inGang("train", 2), f.urgent())
	f.trainIsInPhase("Incomplete", "GangChanged: only 1 of 2 pods exist", "waiting", "Waiting")
	train.add(1)
	f.trainIsInPhase("Waiting", "PlanFailed: there is no room", "waiting", "Waiting")
	f.nodes(1, "cpu=1")
	f.trainIsInPhase("Preempting", "PlanFailed: its room is held", "waiting", "Preempting")
	f.evicted(1, "low")
	f.trainIsInPhase("Running", "MemberBound", "running", "Running")
	f.remove("train-0")
	f.trainIsInPhase("Degraded", "", "partial", "Partial")
}

func TestPodThatAnotherSchedulerBindsIntoHeldRoomIsCounted(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	f.pods("low", 1).runs(1)
	free := f.nodes(1, "cpu=1")
	f.gang("train", 2, f.urgent()).waits(2, "Preempting")
	f.pods("foreign", 1, scheduledBy("other"), boundTo(free))
	f.metricReaches(`muster_holds_lost_total{purpose="preemption"}`, 1)
}

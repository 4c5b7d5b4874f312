package integration

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const repairs = "muster_repairs_total"

// nextSecond lets the API's clock tick, which counts in whole seconds.
func (s *story) nextSecond() {
	now := time.Now().Unix()
	s.eventually(func() error {
		if time.Now().Unix() == now {
			return fmt.Errorf("it is still %d", now)
		}
		return nil
	})
}

// halfBind leaves a crew as a crash between two bindings would: with one pod bound, to a new node that it fills.
func (c *crew) halfBind(size int) *crew {
	c.t.Helper()
	var pending []v1.Pod
	c.eventually(func() error {
		if _, pending = c.census(); len(pending) != size {
			return fmt.Errorf("%s has %d pods, want %d", c.name, len(pending), size)
		}
		return nil
	})
	c.nextSecond()
	c.bind(pending[0].Name, c.nodes(1, "cpu=1"))
	return c
}

func (s *story) parallelSet(name string, replicas int32, options ...podOption) *crew {
	s.t.Helper()
	return s.statefulSet(metav1.ObjectMeta{Name: name}, replicas, appsv1.ParallelPodManagement, options...)
}

// repairIsOverdue returns once a gang that gets stuck now has been due for repair.
func (s *story) repairIsOverdue() {
	s.t.Helper()
	s.nextSecond()
	canary := s.pods("canary", 1, inGang("canary", 2), asks("gpu=1"))
	s.nextSecond()
	canary.add(1, runningOn("n1"), asks(""))
	s.event("Pod/canary-0", "RepairBlocked")
}

func TestDrainedMembersRoomIsKeptForItsReplacement(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	train := s.gang("train", 2)
	train.runs(2)
	others := s.pods("others", 2)
	others.waits(2, "Unschedulable")
	bound, _ := train.census()
	s.kubectl("cordon", bound[0].Spec.NodeName)
	s.remove(bound[0].Name)
	s.kubectl("uncordon", bound[0].Spec.NodeName)
	others.waits(2, "Unschedulable", `room held for gang "train"`)
	train.add(1)
	train.runs(2)
}

func TestGangsThatShareAVolumeDoNotBlockEachOthersReplacements(t *testing.T) {
	s := begin(t)
	s.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: /data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {volumeName: data, storageClassName: "", accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)
	s.nodes(1, "cpu=5")
	a, b := s.gang("a", 2, mounting("data")), s.gang("b", 2, mounting("data"))
	a.runs(2)
	b.runs(2)
	s.remove("a-1", "b-1")
	others := s.pods("others", 2, mounting("data"))
	others.waitsBeside(1, 1, "Unschedulable", "room held")
	a.add(1)
	a.runs(2)
	b.add(1)
	b.runs(2)
}

func TestLostMembersRoomIsGivenUp(t *testing.T) {
	for name, test := range map[string]struct {
		args string
		lose func(train *crew)
	}{
		"after a while":             {"after: 2s", func(train *crew) { train.end(1, v1.PodFailed) }},
		"with the rest of its gang": {"", func(train *crew) { train.remove("train-0", "train-1") }},
		"if it has succeeded":       {"", func(train *crew) { train.end(1, v1.PodSucceeded) }},
		"in the Report mode":        {"mode: Report", func(train *crew) { train.remove("train-0") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("repair: {" + test.args + "}"))
			s.startMuster()
			s.nodes(2, "cpu=1")
			train := s.gang("train", 2)
			train.runs(2)
			other := s.pods("other", 1)
			s.nextSecond() // A member that ends in the second of a sibling's binding may be taken for an earlier run's.
			test.lose(train)
			other.runs(1)
		})
	}
}

func TestStartThatWasNeverCompletedIsUndone(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("repair: {after: 1s}"))
	train := s.parallelSet("train", 2).halfBind(2)
	s.startMuster()
	s.event("StatefulSet/train", "Repairing", "its start stopped at 1 of its 2 pods", "round 1")
	s.event("Pod/train-0", "Repairing", "can start again whole")
	s.evicted(1, "train-0")
	train.waits(2, "Unschedulable")
	s.pods("lone", 1).runs(1)
	s.metricIs(repairs, 1)
}

func TestStartThatKeepsFailingIsUndoneInRounds(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("bindTimeout: 2s, repair: {after: 1s}"))
	relent := s.refuseBindings("train-1")
	s.startMuster()
	s.nodes(2, "cpu=1")
	train := s.parallelSet("train", 2)
	s.evicted(1, "train-0")
	s.metricReaches(repairs, 2)
	relent()
	s.evicted(1, "train-0")
	train.runs(2)
}

func TestHalfBoundGangThatFitsIsCompletedHoweverLate(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("repair: {after: 1ms}"))
	s.pods("older", 1)
	train := s.parallelSet("train", 2).halfBind(2)
	s.nodes(1, "cpu=1")
	s.startMuster()
	train.runs(2)
	s.metricIs(repairs, 0)
}

func TestRepairSaysWhyItMustNotEvict(t *testing.T) {
	for name, test := range map[string]struct {
		make               func(s *story) *crew
		args               string
		about, reason, why string
	}{
		"bare pods": {
			func(s *story) *crew { return s.gang("train", 2) }, "", "Pod/train-1", "RepairBlocked", "no controller is known that would make pod train-0 again",
		},
		"a Job without retries": {
			func(s *story) *crew {
				defer s.kubectl("patch", "job", "train", `--patch={"spec":{"backoffLimit":0}}`)
				return s.job("train", 2, 2, nil)
			}, "", "Job/train", "RepairBlocked", "would count the evictions as failures",
		},
		"a disruption budget": {
			func(s *story) *crew {
				s.budget("train")
				return s.parallelSet("train", 2)
			}, "", "StatefulSet/train", "RepairBlocked", `PodDisruptionBudget "train"`,
		},
		"the Report mode": {
			func(s *story) *crew { return s.parallelSet("train", 2) }, "mode: Report", "StatefulSet/train", "WouldRepair", "Its 1 bound pod would be evicted",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("repair: {after: 1s, " + test.args + "}"))
			train := test.make(s).halfBind(2)
			s.startMuster()
			s.event(test.about, test.reason, test.why)
			train.waitsBeside(1, 1, "Unschedulable")
			s.metricIs(`muster_gangs{reason="Unschedulable",state="partial"}`, 1)
			s.metricIs(repairs+`{mode="Enabled"}`, 0)
		})
	}
}

func TestGangThatHasRunIsEvictedOnlyIfItsUserSaidAll(t *testing.T) {
	loseOne := func(s *story) {
		bound, _ := s.pods("train", 0).census()
		s.kubectl("cordon", bound[1].Spec.NodeName)
		s.remove(bound[1].Name)
	}
	scaleUp := func(s *story) { s.kubectl("scale", "statefulset", "train", "--replicas=3") }
	for name, test := range map[string]struct {
		disruption      string
		change          func(s *story)
		restart, evicts bool
	}{
		"all, and a member is lost":                      {"all", loseOne, false, true},
		"all, and a member is lost while Muster is down": {"all", loseOne, true, true},
		"single":                        {"single", loseOne, true, false},
		"all, and the set is scaled up": {"all", scaleUp, false, false},
		"all, and it is scaled while Muster is down": {"all", scaleUp, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("repair: {after: 1s}"))
			s.startMuster()
			s.nodes(2, "cpu=1")
			train := s.parallelSet("train", 2, label("muster.dev/disruption", test.disruption))
			train.runs(2)
			s.accept("train-0")
			s.accept("train-1")
			if s.nextSecond(); test.restart {
				s.muster.Kill()
			}
			if test.change(s); test.restart {
				s.startMuster()
			}
			if test.evicts {
				s.event("StatefulSet/train", "Repairing", "it is down to 1 of its 2 pods")
				s.evicted(1, "train-0")
				return
			}
			s.repairIsOverdue()
			s.metricIs(repairs, 0)
			s.terminating(0)
		})
	}
}

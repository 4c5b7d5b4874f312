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

// nextSecond waits for the next second on the clock, since the API's timestamps have no finer unit.
func (f *fixture) nextSecond() {
	now := time.Now().Unix()
	f.eventually(func() error {
		if time.Now().Unix() == now {
			return fmt.Errorf("it is still %d", now)
		}
		return nil
	})
}

// bindOnePod leaves the set as a crash between two bindings would: with one pod bound, to a new node that it fills.
func (p *podSet) bindOnePod(size int) *podSet {
	p.t.Helper()
	var pending []v1.Pod
	p.eventually(func() error {
		if _, pending = p.list(); len(pending) != size {
			return fmt.Errorf("%s has %d pods, want %d", p.name, len(pending), size)
		}
		return nil
	})
	p.nextSecond()
	p.bind(pending[0].Name, p.nodes(1, "cpu=1"))
	return p
}

func (f *fixture) parallelSet(name string, replicas int32, options ...podOption) *podSet {
	f.t.Helper()
	return f.statefulSet(metav1.ObjectMeta{Name: name}, replicas, appsv1.ParallelPodManagement, options...)
}

// waitPastRepairDelay returns once Muster would have repaired a gang that is partly bound now. It makes
// another partly bound gang, of bare pods, and waits until Muster reports that it cannot repair that one.
func (f *fixture) waitPastRepairDelay() {
	f.t.Helper()
	f.nextSecond()
	marker := f.pods("marker", 1, inGang("marker", 2), requests("gpu=1"))
	f.nextSecond()
	marker.add(1, runningOn("n1"), requests(""))
	f.event("Pod/marker-0", "RepairBlocked")
}

func TestDrainedMembersRoomIsKeptForItsReplacement(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	train := f.gang("train", 2)
	train.runs(2)
	others := f.pods("others", 2)
	others.waits(2, "Unschedulable")
	bound, _ := train.list()
	f.kubectl("cordon", bound[0].Spec.NodeName)
	f.remove(bound[0].Name)
	f.kubectl("uncordon", bound[0].Spec.NodeName)
	others.waits(2, "Unschedulable", `room held for gang "train"`)
	train.add(1)
	train.runs(2)
}

func TestGangsThatShareAVolumeDoNotBlockEachOthersReplacements(t *testing.T) {
	f := startFixture(t)
	f.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: /data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {volumeName: data, storageClassName: "", accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)
	f.nodes(1, "cpu=5")
	a, b := f.gang("a", 2, mounting("data")), f.gang("b", 2, mounting("data"))
	a.runs(2)
	b.runs(2)
	f.remove("a-1", "b-1")
	others := f.pods("others", 2, mounting("data"))
	others.waitsPartlyBound(1, 1, "Unschedulable", "room held")
	a.add(1)
	a.runs(2)
	b.add(1)
	b.runs(2)
}

func TestLostMembersRoomIsGivenUp(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args string
		lose func(train *podSet)
	}{
		"with the rest of its gang": {"", func(train *podSet) { train.remove("train-0", "train-1") }},
		"if it has succeeded":       {"", func(train *podSet) { train.end(1, v1.PodSucceeded) }},
		"in the Report mode":        {"mode: Report", func(train *podSet) { train.remove("train-0") }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("repair: {" + test.args + "}"))
			f.startMuster()
			f.nodes(2, "cpu=1")
			train := f.gang("train", 2)
			train.runs(2)
			other := f.pods("other", 1)
			f.nextSecond() // A member that ends in the same second as another's binding may be counted for an earlier run.
			test.lose(train)
			other.runs(1)
		})
	}
}

func TestStartThatWasNeverCompletedIsUndone(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {after: 1s}"))
	train := f.parallelSet("train", 2).bindOnePod(2)
	f.startMuster()
	f.event("StatefulSet/train", "Repairing", "its start stopped at 1 of its 2 pods", "round 1")
	f.event("Pod/train-0", "Repairing", "can start again whole")
	f.evicted(1, "train-0")
	train.waits(2, "Unschedulable")
	f.pods("lone", 1).runs(1)
	f.metricIs(repairs, 1)
}

func TestStartIsUndoneUnderAControllerOfAnUnknownKind(t *testing.T) {
	t.Parallel()
	unknown := owner{APIVersion: "example.com/v1", Kind: "Trainer", Name: "train", UID: "trainer-uid", Controller: new(true)}
	for name, startPartly := range map[string]func(f *fixture){
		"while its last binding is refused": func(f *fixture) {
			f.refuseBindings("train-1")
			f.nodes(2, "cpu=1")
			f.gang("train", 2, unknown.owns)
		},
		"when the rest has no room": func(f *fixture) { f.gang("train", 2, unknown.owns).bindOnePod(2) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("repair: {after: 1s}"))
			startPartly(f)
			f.startMuster()
			f.evicted(1, "train-0")
		})
	}
}

// The Eviction API ignores budgets for a pod that is Pending, as one is during its init containers.
func TestBudgetDoesNotBlockTheRepairOfPodsThatHaveYetToStart(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {after: 1s}"))
	f.parallelSet("train", 2).bindOnePod(2)
	f.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: train}, spec: {maxUnavailable: 0, selector: {matchLabels: {set: train}}}}`)
	f.kubectl("wait", "pdb", "train", "--for=jsonpath={.status.observedGeneration}=1")
	f.startMuster()
	f.evicted(1, "train-0")
}

func TestHalfBoundGangThatFitsIsCompletedHoweverLate(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {after: 1ms}"))
	f.pods("older", 1)
	train := f.parallelSet("train", 2).bindOnePod(2)
	f.nodes(1, "cpu=1")
	f.startMuster()
	train.runs(2)
	f.metricIs(repairs, 0)
}

func TestRepairSaysWhyItMustNotEvict(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		make               func(f *fixture) *podSet
		args               string
		about, reason, why string
	}{
		"bare pods": {
			func(f *fixture) *podSet { return f.gang("train", 2) }, "", "Pod/train-1", "RepairBlocked", "no controller",
		},
		"a Job without retries": {
			func(f *fixture) *podSet {
				defer f.kubectl("patch", "job", "train", `--patch={"spec":{"backoffLimit":0}}`)
				return f.job("train", 2, 2, nil)
			}, "", "Job/train", "RepairBlocked", "would count the evictions as failures",
		},
		"a disruption budget": {
			func(f *fixture) *podSet {
				f.disruptionBudget("train")
				return f.parallelSet("train", 2)
			}, "", "StatefulSet/train", "RepairBlocked", `PodDisruptionBudget "train"`,
		},
		"the Report mode": {
			func(f *fixture) *podSet { return f.parallelSet("train", 2) }, "mode: Report", "StatefulSet/train", "WouldRepair", "Its 1 bound pod would be evicted",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("repair: {after: 1s, " + test.args + "}"))
			train := test.make(f).bindOnePod(2)
			bound, _ := train.list()
			f.kubeletAccepts(bound[0].Name) // A budget does not protect a pod that has yet to start.
			f.startMuster()
			f.event(test.about, test.reason, test.why)
			train.waitsPartlyBound(1, 1, "Unschedulable")
			f.metricIs(`muster_gangs{reason="Unschedulable",state="partial"}`, 1)
			f.metricIs(repairs+`{mode="Enabled"}`, 0)
		})
	}
}

func TestGangThatHasRunIsEvictedOnlyIfItsUserSaidAll(t *testing.T) {
	t.Parallel()
	loseOne := func(f *fixture) {
		bound, _ := f.pods("train", 0).list()
		f.kubectl("cordon", bound[1].Spec.NodeName)
		f.remove(bound[1].Name)
	}
	scaleUp := func(f *fixture) { f.kubectl("scale", "statefulset", "train", "--replicas=3") }
	for name, test := range map[string]struct {
		disruption      string
		change          func(f *fixture)
		restart, evicts bool
	}{
		"all, and a member is lost":                      {"all", loseOne, false, true},
		"all, and a member is lost while Muster is down": {"all", loseOne, true, true},
		"single": {"single", loseOne, true, false},
		"all, and it is scaled while Muster is down": {"all", scaleUp, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("repair: {after: 1s}"))
			f.startMuster()
			f.nodes(2, "cpu=1")
			train := f.parallelSet("train", 2, label("muster.dev/disruption", test.disruption))
			train.runs(2)
			f.kubeletAccepts("train-0")
			f.kubeletAccepts("train-1")
			if f.nextSecond(); test.restart {
				f.muster.Kill()
			}
			if test.change(f); test.restart {
				f.startMuster()
			}
			if test.evicts {
				f.event("StatefulSet/train", "Repairing", "it is down to 1 of its 2 pods")
				f.evicted(1, "train-0")
				return
			}
			f.waitPastRepairDelay()
			f.metricIs(repairs, 0)
			f.terminating(0)
		})
	}
}

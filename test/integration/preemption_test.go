package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

const (
	preemptions = "muster_preemptions_total"
	victims     = "muster_preemption_victims_total"
)

// terminating waits until exactly count pods of the namespace are terminating, and returns them.
func (f *fixture) terminating(count int) (pods []v1.Pod) {
	f.t.Helper()
	f.eventually(func() error {
		all, err := f.Client.CoreV1().Pods(f.namespace).List(f.ctx, metav1.ListOptions{})
		f.must(err)
		pods = slices.DeleteFunc(all.Items, func(pod v1.Pod) bool { return pod.DeletionTimestamp == nil })
		if len(pods) != count {
			return fmt.Errorf("%d pods are terminating, want %d", len(pods), count)
		}
		return nil
	})
	return pods
}

// evicted waits until count pods are terminating, checks that their names have the prefix, and removes them.
func (f *fixture) evicted(count int, prefix string) {
	f.t.Helper()
	for _, pod := range f.terminating(count) {
		if !strings.HasPrefix(pod.Name, prefix) {
			f.t.Fatalf("pod %s was evicted, want only %s*", pod.Name, prefix)
		}
		f.remove(pod.Name)
	}
}

func (f *fixture) metricIs(selector string, want float64) {
	f.t.Helper()
	if got := f.metric(selector); got != want {
		f.t.Errorf("%s is %v, want %v", selector, got, want)
	}
}

// disruptionBudget makes a PodDisruptionBudget that allows no pod of the named podSet to be evicted.
func (f *fixture) disruptionBudget(set string) {
	f.t.Helper()
	f.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: 100, selector: {matchLabels: {set: %[1]s}}}}`, set)
	f.kubectl("wait", "pdb", set, "--for=jsonpath={.status.observedGeneration}=1")
}

func TestNobodyIsEvictedInVain(t *testing.T) {
	t.Parallel()
	for name, gang := range map[string]func(f *fixture, urgent podOption) *podSet{
		"its affinity allows one slot": func(f *fixture, urgent podOption) *podSet {
			return f.gang("train", 2, urgent, selecting(v1.LabelHostname, "n1"))
		},
		"its members must not share the one zone": func(f *fixture, urgent podOption) *podSet {
			return f.gang("train", 2, urgent, antiAffinityIn("train", "zone"))
		},
		"it has the same priority": func(f *fixture, _ podOption) *podSet { return f.gang("train", 2) },
		"it never preempts": func(f *fixture, _ podOption) *podSet {
			return f.gang("train", 2, f.priority("non-preempting", 1000, v1.PreemptNever))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			f.nodes(2, "cpu=1", nodeLabel("zone", "a"))
			low := f.pods("low", 2)
			low.runs(2)
			gang(f, f.urgent()).waits(2, "Unschedulable")
			f.metricIs(preemptions, 0)
			low.runs(2)
		})
	}
}

func TestOneRoundOfEvictionStartsTheGangWhileVictimsAreMadeAgain(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "gpu=5")
	low := f.deployment("low", 2, nil, requests("gpu=3"))
	low.runs(2)
	train := f.gang("train", 2, requests("gpu=3"), f.urgent())
	train.waits(2, "Preempting", "its room is held")
	f.event("Pod/train-0", "EvictingVictims", "evicts 2 pods of lower priority")

	gone := f.terminating(2)
	for _, victim := range gone {
		_, c := podutil.GetPodCondition(&victim.Status, v1.DisruptionTarget)
		if c == nil || c.Status != v1.ConditionTrue || c.Reason != v1.PodReasonPreemptionByScheduler {
			t.Errorf("victim %s has the condition %v", victim.Name, c)
		}
		f.event("Pod/"+victim.Name, "Preempted", `gang "train", which has priority 1000`)
	}
	f.remove(gone[0].Name)
	low.waits(2, "Unschedulable", `room held for gang "train"`)
	f.remove(gone[1].Name)
	train.runs(2)
	f.metricIs(preemptions, 1)
	f.metricIs(victims, 2)
}

func TestOneWholeGangGoesAndNotAPodOfEach(t *testing.T) {
	f := newFixture(t)
	f.nodes(10, "cpu=10")
	for g := range 10 {
		set := f.pods(fmt.Sprint("low", g), 0, inGang(fmt.Sprint("low", g), 10))
		for n := range 10 {
			set.add(1, runningOn(fmt.Sprint("n", n+1)))
		}
	}
	f.startMuster()
	train := f.gang("train", 10, f.urgent())
	f.evicted(10, f.terminating(10)[0].Labels[setLabel])
	train.runs(10)
	f.metricIs(victims, 10)
}

func TestFreeAndFreedRoomAreUsedTogether(t *testing.T) {
	f := startFixture(t)
	f.pods("low", 1, runningOn(f.nodes(2, "cpu=1")))
	train := f.gang("train", 2, f.urgent())
	train.waits(2, "Preempting")
	f.pods("other", 1).waits(1, "Unschedulable", `room held for gang "train"`)
	f.evicted(1, "low")
	train.runsOn("n1", "n2")
}

func TestVictimIsTheCheapest(t *testing.T) {
	t.Parallel()
	for name, fill := range map[string]func(f *fixture){
		"no budget is broken, even for a lower priority": func(f *fixture) {
			f.disruptionBudget("costly")
			f.pods("costly", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
			f.pods("cheap", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"), f.priority("medium", 500, v1.PreemptLowerPriority))
		},
		"a budget gives way if nothing else helps": func(f *fixture) {
			f.disruptionBudget("cheap")
			f.pods("cheap", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
		},
		"the lowest priority": func(f *fixture) {
			f.pods("costly", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"), f.priority("medium", 500, v1.PreemptLowerPriority))
			f.pods("cheap", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
		},
		"a member above its gang's minimum, but not its only head": func(f *fixture) {
			f.pods("costly", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
			f.pods("head", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"), inGang("ray", 2), label("muster.dev/role", "head"), label("muster.dev/role-min-count", "1"))
			for range 2 {
				f.pods(fmt.Sprint("cheap", f.nodeCount), 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"), inGang("ray", 2))
			}
		},
		"the fewest pods": func(f *fixture) {
			f.pods("costly", 2, runningOn(f.nodes(1, "cpu=2")))
			f.pods("cheap", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
		},
		"the least work lost": func(f *fixture) {
			f.pods("costly", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
			f.kubectl("patch", "pod", "costly-0", "--subresource=status", `--patch={"status":{"startTime":"2020-01-01T00:00:00Z"}}`)
			f.pods("cheap", 1, runningOn(f.nodes(1, "cpu=2")), requests("cpu=2"))
		},
		"only the pod that has the port": func(f *fixture) {
			node := f.nodes(1, "cpu=8")
			f.pods("before", 2, runningOn(node))
			f.pods("cheap", 1, runningOn(node), hostPort)
			f.pods("after", 2, runningOn(node))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			fill(f)
			f.startMuster()
			train := f.gang("train", 1, requests("cpu=2"), hostPort, f.urgent())
			f.evicted(1, "cheap")
			train.runs(1)
			f.metricIs(victims, 1)
		})
	}
}

func TestPlainPodEvictsAWholeGangOnlyIfItsDisruptionIsAll(t *testing.T) {
	t.Parallel()
	for disruption, want := range map[string]int{"all": 3, "single": 1} {
		t.Run(disruption, func(t *testing.T) {
			f := startFixture(t)
			f.nodes(3, "cpu=1")
			f.gang("low", 3, label("muster.dev/disruption", disruption)).runs(3)
			f.pods("plain", 1, f.urgent())
			victim := f.terminating(want)[0]
			f.event("Pod/"+victim.Name, "Preempted", "pod plain-0")
			f.kubectl("wait", "pod", "plain-0", "--for=jsonpath={.status.nominatedNodeName}")
			f.evicted(want, "low")
			f.pods("plain", 0).runs(1)
			f.metricIs(victims, float64(want))
		})
	}
}

func TestSurplusMemberEvictsNobody(t *testing.T) {
	f := startFixture(t)
	f.pods("low", 1, runningOn(f.nodes(1, "cpu=1")))
	f.pods("first", 1, inGang("train", 1), requests("")).runs(1)
	f.pods("extra", 1, inGang("train", 1), f.urgent()).waits(1, "Unschedulable", "has its minimum")
	f.metricIs(preemptions, 0)
}

func TestPodsOfOtherSchedulersAreEvictedOnlyOnRequest(t *testing.T) {
	f := newFixture(t)
	f.pods("foreign", 1, boundTo(f.nodes(1, "cpu=1")))
	f.pods("foreign2", 1, boundTo(f.nodes(1, "cpu=1")))
	train := f.gang("train", 2, f.urgent())
	muster := f.startMuster()
	train.waits(2, "Unschedulable")
	f.metricIs(preemptions, 0)
	muster.Kill()

	f.configure(musterProfile("preemption: {otherSchedulers: true}"))
	f.startMuster()
	f.evicted(2, "foreign")
	train.runs(2)
}

func TestGangPreemptsAgainWhenAHigherPriorityTakesItsRoom(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	f.pods("low", 2).runs(2)
	train := f.gang("train", 1, f.urgent())
	first := f.terminating(1)[0]
	top := f.pods("top", 1, f.priority("top", 2000, v1.PreemptLowerPriority))
	f.event("Pod/top-0", "FailedScheduling", "its room is held")
	f.remove(first.Name)
	top.runsOn(first.Spec.NodeName)
	f.evicted(1, "low")
	train.runs(1)
	f.metricIs(victims, 2)
}

func TestRestartDuringAPreemptionEvictsNobodyElseAndHoldsTheRoomAgain(t *testing.T) {
	f := startFixture(t)
	f.nodes(4, "cpu=1")
	f.pods("low", 4).runs(4)
	train := f.gang("train", 2, f.urgent())
	gone := f.terminating(2)
	f.muster.Kill()
	f.remove(gone[0].Name)
	other := f.pods("other", 1)
	f.startMuster()
	other.waits(1, "Unschedulable", `room held for gang "train"`)
	f.remove(gone[1].Name)
	train.runs(2)
	f.metricIs(victims, 0)
}

func TestNobodyIsEvictedBesideAVictimThatCannotBeDeleted(t *testing.T) {
	f := newFixture(t)
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/pods/guarded-0") {
			http.Error(w, "a policy keeps this pod", http.StatusUnprocessableEntity)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	node := f.nodes(1, "cpu=2")
	f.pods("guarded", 1, runningOn(node))
	f.pods("neighbour", 1, runningOn(node))
	f.pods("costly", 2, runningOn(f.nodes(1, "cpu=2")), f.priority("medium", 500, v1.PreemptLowerPriority))
	f.startMuster()
	train := f.gang("train", 1, requests("cpu=2"), f.urgent())
	f.evicted(2, "costly")
	train.runsOn("n2")
}

func TestSlowEvictionHoldsUpNoOtherPodAndADeletedPreemptorFreesItsRoom(t *testing.T) {
	f := newFixture(t)
	deletions := f.gate()
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete {
			deletions.wait()
		}
		apiServer.ServeHTTP(w, r)
	})
	f.pods("low", 1, runningOn(f.nodes(2, "cpu=1")))
	f.startMuster()
	deletions.close()
	f.gang("train", 2, f.urgent()).waits(2, "Preempting")
	f.pods("light", 1, requests("")).runs(1)
	other := f.pods("other", 1)
	other.waits(1, "Unschedulable", "room held")
	f.remove("train-0", "train-1")
	other.runs(1)
	deletions.open()
	// If the first gang had evicted the pod, this one would wait for that room and evict nobody.
	f.gang("next", 1, f.urgent(), selecting(v1.LabelHostname, "n2"))
	f.event("Pod/low-0", "Preempted", `gang "next"`)
}

func TestTwoPreemptorsShareANode(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]int{"the first's victim goes first": {0, 1}, "the second's does": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			f.pods("low", 2, runningOn(f.nodes(1, "cpu=2")))
			f.nodes(1, "cpu=1")
			a := f.gang("a", 2, f.urgent())
			gone := f.terminating(1)
			b := f.gang("b", 1, f.urgent())
			gone = append(gone, slices.DeleteFunc(f.terminating(2), func(pod v1.Pod) bool { return pod.UID == gone[0].UID })...)
			f.pods("other", 1).waits(1, "Unschedulable")
			f.remove(gone[order[0]].Name)
			a.runs(2)
			f.remove(gone[order[1]].Name)
			b.runs(1)
			f.metricIs(victims, 2)
		})
	}
}

func TestLaterReservationLeavesAPreemptorTheRoomThatItHasFreed(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("reservation: {after: 3s}"))
	urgent, node := f.urgent(), f.nodes(1, "cpu=3")
	f.pods("peers", 2, runningOn(node), urgent)
	f.pods("low", 1, runningOn(node))
	f.startMuster()
	big := f.gang("big", 1, urgent, requests("cpu=2"))
	small := f.gang("small", 1, urgent)
	small.waits(1, "Preempting")
	big.waits(1, "Unschedulable", reserved)
	f.evicted(1, "low")
	small.runs(1)
}

func TestPreemptorDoesNotCountOnRoomThatWillBeKeptForAnEqual(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	f.gang("peer", 2, f.urgent()).runs(2)
	f.pods("low", 1, runningOn(f.nodes(1, "cpu=1")))
	f.terminate("peer-0")
	f.gang("train", 2, f.urgent()).waits(2, "Unschedulable")
	f.metricIs(preemptions, 0)
}

func TestGangPreemptsAgainWhenItsNodeIsTaintedButSparesDaemons(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("preemption: {otherSchedulers: true}"))
	f.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {a: b}}, updateStrategy: {type: OnDelete},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: busybox}]}}}}`)
	f.pods("daemon", 1, boundTo(f.nodes(1, "cpu=1")), f.owner("daemonset/agent").owns, label("a", "b"))
	medium := f.priority("medium", 500, v1.PreemptLowerPriority)
	f.pods("low", 1, runningOn(f.nodes(1, "cpu=1")), medium)
	f.pods("low2", 1, runningOn(f.nodes(1, "cpu=1")), medium)
	f.startMuster()
	train := f.gang("train", 1, f.urgent())
	first := f.terminating(1)[0]
	if first.Name == "daemon-0" {
		t.Fatal("the DaemonSet's pod was evicted")
	}
	f.changeAndAwait("NodeUpdateNodeTaint", func() { f.kubectl("taint", "node", first.Spec.NodeName, "broken:NoSchedule") })
	f.remove(first.Name)
	f.evicted(1, "low")
	train.runs(1)
}

func TestPreemptionInOtherModes(t *testing.T) {
	t.Parallel()
	for mode, reported := range map[string]float64{"report": 1, "Disabled": 0} {
		t.Run(mode, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("preemption: {mode: " + mode + "}"))
			f.startMuster()
			low := f.pods("low", 1, runningOn(f.nodes(2, "cpu=1")))
			f.gang("train", 2, f.urgent()).waits(2, "Unschedulable")
			if f.metricIs(preemptions+`{mode="Report"}`, reported); reported > 0 {
				f.event("Pod/train-0", "WouldPreempt", "would evict 1 pod of lower priority: low-0")
			}
			f.pods("other", 1).runs(1)
			f.pods("plain", 1, f.urgent()).waits(1, "Unschedulable")
			f.metricIs(preemptions+`{mode="Enabled"}`, 0)
			low.runs(1)
		})
	}
}

func TestNamesStayInTheirNamespace(t *testing.T) {
	f := startFixture(t)
	other := f.otherNamespace()
	other.pods("low", 1, runningOn(f.nodes(2, "cpu=1")))
	f.gang("secret", 2, f.urgent()).waits(2, "Preempting")
	other.event("Pod/low-0", "Preempted", "in another namespace")
	other.pods("plain", 1).waits(1, "Unschedulable", "room held for a gang in another namespace")
	other.gang("gang", 1).waits(1, "Unschedulable", "Free room is held for a gang in another namespace")
	if said := other.kubectl("get", "pods,events", "--output=yaml"); strings.Contains(said, "secret") {
		t.Errorf("the other namespace is told the gang's name:\n%s", said)
	}
	f.event("Pod/secret-0", "EvictingVictims", "evicts 1 pod of lower priority.")
}

func TestNativeGroupThatNeverPreemptsAndOneThatGoesWhole(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(2, "cpu=1")
	f.podGroup("low", gangPolicy(1)+", disruptionMode: {all: {}}")
	f.pods("low", 2, inPodGroup("low")).runs(2)
	f.priority("non-preempting", 1000, v1.PreemptNever)
	f.workload("non-preempting", "{name: main, priorityClassName: non-preempting, "+gangPolicy(1)+"}")
	f.pods("non-preempting", 1, label("muster.dev/workload", "non-preempting")).waits(1, "Unschedulable")
	f.metricIs(preemptions, 0)
	f.gang("train", 1, f.urgent())
	f.terminating(2)
}

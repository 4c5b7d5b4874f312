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

// terminating waits until exactly so many pods of the story are, and returns them.
func (s *story) terminating(count int) (pods []v1.Pod) {
	s.t.Helper()
	s.eventually(func() error {
		all, err := s.Client.CoreV1().Pods(s.namespace).List(s.ctx, metav1.ListOptions{})
		s.must(err)
		pods = slices.DeleteFunc(all.Items, func(pod v1.Pod) bool { return pod.DeletionTimestamp == nil })
		if len(pods) != count {
			return fmt.Errorf("%d pods are terminating, want %d", len(pods), count)
		}
		return nil
	})
	return pods
}

// evicted waits until so many pods are terminating, all with the prefix, and plays their kubelet.
func (s *story) evicted(count int, prefix string) {
	s.t.Helper()
	for _, pod := range s.terminating(count) {
		if !strings.HasPrefix(pod.Name, prefix) {
			s.t.Fatalf("pod %s was evicted, want only %s*", pod.Name, prefix)
		}
		s.remove(pod.Name)
	}
}

func (s *story) metricIs(prefix string, want float64) {
	s.t.Helper()
	if got := s.metric(prefix); got != want {
		s.t.Errorf("%s is %v, want %v", prefix, got, want)
	}
}

// budget makes a PodDisruptionBudget that lets no pod of a crew go.
func (s *story) budget(crew string) {
	s.t.Helper()
	s.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: 100, selector: {matchLabels: {crew: %[1]s}}}}`, crew)
	s.kubectl("wait", "pdb", crew, "--for=jsonpath={.status.observedGeneration}=1")
}

func TestNobodyIsEvictedInVain(t *testing.T) {
	for name, gang := range map[string]func(s *story, urgent podOption) *crew{
		"its affinity allows one slot": func(s *story, urgent podOption) *crew {
			return s.gang("train", 2, urgent, selecting(v1.LabelHostname, "n1"))
		},
		"its members must not share the one zone": func(s *story, urgent podOption) *crew {
			return s.gang("train", 2, urgent, apartBy("train", "zone"))
		},
		"it has the same priority": func(s *story, _ podOption) *crew { return s.gang("train", 2) },
		"it never preempts": func(s *story, _ podOption) *crew {
			return s.gang("train", 2, s.priority("polite", 1000, v1.PreemptNever))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.nodes(2, "cpu=1", nodeLabel("zone", "a"))
			lesser := s.pods("lesser", 2)
			lesser.runs(2)
			gang(s, s.urgent()).waits(2, "Unschedulable")
			s.metricIs(preemptions, 0)
			lesser.runs(2)
		})
	}
}

func TestOneRoundOfEvictionStartsTheGangWhileVictimsAreMadeAgain(t *testing.T) {
	s := begin(t)
	s.nodes(2, "gpu=5")
	lesser := s.deployment("lesser", 2, nil, asks("gpu=3"))
	lesser.runs(2)
	train := s.gang("train", 2, asks("gpu=3"), s.urgent())
	train.waits(2, "Preempting", "its room is held")
	s.event("Pod/train-0", "EvictingVictims", "evicts 2 pods of lower priority")

	gone := s.terminating(2)
	for _, victim := range gone {
		_, c := podutil.GetPodCondition(&victim.Status, v1.DisruptionTarget)
		if c == nil || c.Status != v1.ConditionTrue || c.Reason != v1.PodReasonPreemptionByScheduler {
			t.Errorf("victim %s has the condition %v", victim.Name, c)
		}
		s.event("Pod/"+victim.Name, "Preempted", `gang "train", which has priority 1000`)
	}
	s.remove(gone[0].Name)
	lesser.waits(2, "Unschedulable", `room held for gang "train"`)
	s.remove(gone[1].Name)
	train.runs(2)
	s.metricIs(preemptions, 1)
	s.metricIs(victims, 2)
}

func TestOneWholeGangGoesAndNotAPodOfEach(t *testing.T) {
	s := prepare(t)
	s.nodes(10, "cpu=10")
	for g := range 10 {
		crew := s.pods(fmt.Sprint("lesser", g), 0, inGang(fmt.Sprint("lesser", g), 10))
		for n := range 10 {
			crew.add(1, runningOn(fmt.Sprint("n", n+1)))
		}
	}
	s.startMuster()
	train := s.gang("train", 10, s.urgent())
	s.evicted(10, s.terminating(10)[0].Labels[crewLabel])
	train.runs(10)
	s.metricIs(victims, 10)
}

func TestFreeAndFreedRoomAreUsedTogether(t *testing.T) {
	s := begin(t)
	s.pods("lesser", 1, runningOn(s.nodes(2, "cpu=1")))
	train := s.gang("train", 2, s.urgent())
	train.waits(2, "Preempting")
	s.pods("other", 1).waits(1, "Unschedulable", `room held for gang "train"`)
	s.evicted(1, "lesser")
	train.runsOn("n1", "n2")
}

func TestVictimIsTheCheapest(t *testing.T) {
	for name, fill := range map[string]func(s *story){
		"no budget is broken, even for a lower priority": func(s *story) {
			s.budget("dear")
			s.pods("dear", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
			s.pods("cheap", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"), s.priority("medium", 500, v1.PreemptLowerPriority))
		},
		"a budget gives way if nothing else helps": func(s *story) {
			s.budget("cheap")
			s.pods("cheap", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
		},
		"the lowest priority": func(s *story) {
			s.pods("dear", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"), s.priority("medium", 500, v1.PreemptLowerPriority))
			s.pods("cheap", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
		},
		"a member above its gang's minimum, but not its only head": func(s *story) {
			s.pods("dear", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
			s.pods("head", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"), inGang("ray", 2), label("muster.dev/role", "head"), label("muster.dev/role-min-count", "1"))
			for range 2 {
				s.pods(fmt.Sprint("cheap", s.nodeCount), 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"), inGang("ray", 2))
			}
		},
		"the fewest pods": func(s *story) {
			s.pods("dear", 2, runningOn(s.nodes(1, "cpu=2")))
			s.pods("cheap", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
		},
		"the least work lost": func(s *story) {
			s.pods("dear", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
			s.kubectl("patch", "pod", "dear-0", "--subresource=status", `--patch={"status":{"startTime":"2020-01-01T00:00:00Z"}}`)
			s.pods("cheap", 1, runningOn(s.nodes(1, "cpu=2")), asks("cpu=2"))
		},
		"only the pod that has the port": func(s *story) {
			node := s.nodes(1, "cpu=8")
			s.pods("bystander", 2, runningOn(node))
			s.pods("cheap", 1, runningOn(node), hostPort)
			s.pods("onlooker", 2, runningOn(node))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			fill(s)
			s.startMuster()
			train := s.gang("train", 1, asks("cpu=2"), hostPort, s.urgent())
			s.evicted(1, "cheap")
			train.runs(1)
			s.metricIs(victims, 1)
		})
	}
}

func TestPlainPodTakesAnInseparableGangWholeAndOfAnotherOnlyWhatItNeeds(t *testing.T) {
	for disruption, want := range map[string]int{"all": 3, "single": 1} {
		t.Run(disruption, func(t *testing.T) {
			s := begin(t)
			s.nodes(3, "cpu=1")
			s.gang("lesser", 3, label("muster.dev/disruption", disruption)).runs(3)
			s.pods("plain", 1, s.urgent())
			victim := s.terminating(want)[0]
			s.event("Pod/"+victim.Name, "Preempted", "pod plain-0")
			s.kubectl("wait", "pod", "plain-0", "--for=jsonpath={.status.nominatedNodeName}")
			s.evicted(want, "lesser")
			s.pods("plain", 0).runs(1)
			s.metricIs(victims, float64(want))
		})
	}
}

func TestSurplusMemberEvictsNobody(t *testing.T) {
	s := begin(t)
	s.pods("lesser", 1, runningOn(s.nodes(1, "cpu=1")))
	s.pods("first", 1, inGang("train", 1), asks("")).runs(1)
	s.pods("extra", 1, inGang("train", 1), s.urgent()).waits(1, "Unschedulable", "has its minimum")
	s.metricIs(preemptions, 0)
}

func TestPodsOfOtherSchedulersAreEvictedOnlyOnRequestAndOnlyOnce(t *testing.T) {
	s := prepare(t)
	s.pods("foreign", 1, boundTo(s.nodes(1, "cpu=1")))
	s.pods("foreign2", 1, boundTo(s.nodes(1, "cpu=1")))
	train := s.gang("train", 2, s.urgent())
	muster := s.startMuster()
	train.waits(2, "Unschedulable")
	s.metricIs(preemptions, 0)
	muster.Kill()

	s.configure(musterProfile("preemption: {otherSchedulers: true}"))
	s.startMuster()
	s.terminating(2)
	s.remove("foreign-0")
	s.pods("again", 1, boundTo("n1"))
	s.remove("foreign2-0")
	train.waits(2, "Unschedulable", "has been taken, and no more pods are evicted")
	s.metricIs(preemptions, 1)
	s.metricIs(`muster_holds_lost_total{purpose="preemption"}`, 1)
	s.pods("lone", 1).runsOn("n2")
}

func TestRoomThatAHigherPriorityTakesIsANewNeed(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	s.pods("lesser", 2).runs(2)
	train := s.gang("train", 1, s.urgent())
	first := s.terminating(1)[0]
	top := s.pods("top", 1, s.priority("top", 2000, v1.PreemptLowerPriority))
	s.event("Pod/top-0", "FailedScheduling", "its room is held")
	s.metricIs(victims, 1)
	s.remove(first.Name)
	top.runsOn(first.Spec.NodeName)
	s.evicted(1, "lesser")
	train.runs(1)
}

func TestRestartDuringAPreemptionEvictsNobodyElseAndHoldsTheRoomAgain(t *testing.T) {
	s := begin(t)
	s.nodes(4, "cpu=1")
	s.pods("lesser", 4).runs(4)
	train := s.gang("train", 2, s.urgent())
	gone := s.terminating(2)
	s.muster.Kill()
	s.remove(gone[0].Name)
	other := s.pods("other", 1)
	s.startMuster()
	other.waits(1, "Unschedulable", `room held for gang "train"`)
	s.remove(gone[1].Name)
	train.runs(2)
	s.metricIs(victims, 0)
}

func TestVictimThatCannotBeDeletedCostsNoOtherItsLife(t *testing.T) {
	s := prepare(t)
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/pods/guarded-0") {
			http.Error(w, "a policy keeps this pod", http.StatusUnprocessableEntity)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	node := s.nodes(1, "cpu=2")
	s.pods("guarded", 1, runningOn(node))
	s.pods("neighbour", 1, runningOn(node))
	s.pods("dearer", 2, runningOn(s.nodes(1, "cpu=2")), s.priority("medium", 500, v1.PreemptLowerPriority))
	s.startMuster()
	train := s.gang("train", 1, asks("cpu=2"), s.urgent())
	s.evicted(2, "dearer")
	train.runsOn("n2")
}

func TestSlowEvictionHoldsUpNoOtherPodAndADeletedPreemptorFreesItsRoom(t *testing.T) {
	s := prepare(t)
	deletions := s.valve()
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete {
			deletions.pass()
		}
		apiServer.ServeHTTP(w, r)
	})
	s.pods("lesser", 1, runningOn(s.nodes(2, "cpu=1")))
	s.startMuster()
	deletions.pause()
	s.gang("train", 2, s.urgent()).waits(2, "Preempting")
	s.pods("light", 1, asks("")).runs(1)
	other := s.pods("other", 1)
	other.waits(1, "Unschedulable", "room held")
	s.remove("train-0", "train-1")
	other.runs(1)
	deletions.resume()
	// Had the victim gone, this gang would count on its room and choose none.
	s.gang("next", 1, s.urgent(), selecting(v1.LabelHostname, "n2"))
	s.event("Pod/lesser-0", "Preempted", `gang "next"`)
}

func TestTwoPreemptorsShareANode(t *testing.T) {
	for name, order := range map[string][]int{"the first's victim goes first": {0, 1}, "the second's does": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.pods("lesser", 2, runningOn(s.nodes(1, "cpu=2")))
			s.nodes(1, "cpu=1")
			a := s.gang("a", 2, s.urgent())
			gone := s.terminating(1)
			b := s.gang("b", 1, s.urgent())
			gone = append(gone, slices.DeleteFunc(s.terminating(2), func(pod v1.Pod) bool { return pod.UID == gone[0].UID })...)
			s.pods("other", 1).waits(1, "Unschedulable")
			s.remove(gone[order[0]].Name)
			a.runs(2)
			s.remove(gone[order[1]].Name)
			b.runs(1)
			s.metricIs(victims, 2)
		})
	}
}

func TestLaterReservationLeavesAPreemptorTheRoomThatItHasFreed(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("reservation: {after: 3s}"))
	urgent, node := s.urgent(), s.nodes(1, "cpu=3")
	s.pods("peers", 2, runningOn(node), urgent)
	s.pods("lesser", 1, runningOn(node))
	s.startMuster()
	big := s.gang("big", 1, urgent, asks("cpu=2"))
	small := s.gang("small", 1, urgent)
	small.waits(1, "Preempting")
	big.waits(1, "Unschedulable", reserved)
	s.evicted(1, "lesser")
	small.runs(1)
}

func TestPreemptorDoesNotCountOnRoomThatWillBeKeptForAnEqual(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	s.gang("peer", 2, s.urgent()).runs(2)
	s.pods("lesser", 1, runningOn(s.nodes(1, "cpu=1")))
	s.terminate("peer-0")
	s.gang("train", 2, s.urgent()).waits(2, "Unschedulable")
	s.metricIs(preemptions, 0)
}

func TestTaintedNodeIsANewNeedAndDaemonsAreNoVictims(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("preemption: {otherSchedulers: true}"))
	s.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: busybox}]}}}}`)
	s.pods("daemon", 1, boundTo(s.nodes(1, "cpu=1")), s.owner("daemonset/agent").owns)
	medium := s.priority("medium", 500, v1.PreemptLowerPriority)
	s.pods("lesser", 1, runningOn(s.nodes(1, "cpu=1")), medium)
	s.pods("lesser2", 1, runningOn(s.nodes(1, "cpu=1")), medium)
	s.startMuster()
	train := s.gang("train", 1, s.urgent())
	s.kubectl("taint", "node", s.terminating(1)[0].Spec.NodeName, "broken:NoSchedule")
	s.metricReaches(`scheduler_event_handling_duration_seconds_count{event="NodeUpdateNodeTaint"}`, 1)
	s.evicted(1, "lesser")
	s.evicted(1, "lesser")
	train.runs(1)
}

func TestPreemptionInOtherModes(t *testing.T) {
	for mode, reported := range map[string]float64{"report": 1, "Disabled": 0} {
		t.Run(mode, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("preemption: {mode: " + mode + "}"))
			s.startMuster()
			lesser := s.pods("lesser", 1, runningOn(s.nodes(2, "cpu=1")))
			s.gang("train", 2, s.urgent()).waits(2, "Unschedulable")
			if s.metricIs(preemptions+`{mode="Report"}`, reported); reported > 0 {
				s.event("Pod/train-0", "WouldPreempt", "would evict 1 pod of lower priority: lesser-0")
			}
			s.pods("other", 1).runs(1)
			s.pods("plain", 1, s.urgent()).waits(1, "Unschedulable")
			s.metricIs(preemptions+`{mode="Enabled"}`, 0)
			lesser.runs(1)
		})
	}
}

func TestNamesStayInTheirNamespace(t *testing.T) {
	s := begin(t)
	other := s.neighbour()
	other.pods("lesser", 1, runningOn(s.nodes(2, "cpu=1")))
	s.gang("secret", 2, s.urgent()).waits(2, "Preempting")
	other.event("Pod/lesser-0", "Preempted", "in another namespace")
	other.pods("plain", 1).waits(1, "Unschedulable", "room held for a gang in another namespace")
	other.gang("gang", 1).waits(1, "Unschedulable", "Free room is held for a gang in another namespace")
	if said := other.kubectl("get", "pods,events", "--output=yaml"); strings.Contains(said, "secret") {
		t.Errorf("the other namespace is told the gang's name:\n%s", said)
	}
	s.event("Pod/secret-0", "EvictingVictims", "evicts 1 pod of lower priority.")
}

func TestNativeGroupThatNeverPreemptsAndOneThatGoesWhole(t *testing.T) {
	s := begin(t, native)
	s.nodes(2, "cpu=1")
	s.podGroup("lesser", gangPolicy(1)+", disruptionMode: {all: {}}")
	s.pods("lesser", 2, inPodGroup("lesser")).runs(2)
	s.priority("polite", 1000, v1.PreemptNever)
	s.workload("polite", "{name: main, priorityClassName: polite, "+gangPolicy(1)+"}")
	s.pods("polite", 1, label("muster.dev/workload", "polite")).waits(1, "Unschedulable")
	s.metricIs(preemptions, 0)
	s.gang("train", 1, s.urgent())
	s.terminating(2)
}

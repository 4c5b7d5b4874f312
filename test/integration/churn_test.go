package integration

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// changeAndAwait makes a change, and waits until Muster has handled one more event of a kind.
func (f *fixture) changeAndAwait(event string, change func()) {
	f.t.Helper()
	handled := fmt.Sprintf(`scheduler_event_handling_duration_seconds_count{event=%q}`, event)
	before := f.metric(handled)
	change()
	f.metricReaches(handled, before+1)
}

func TestMemberThatIsDeletedAtAnyStageIsReplaced(t *testing.T) {
	atStages(t, func(f *stagedGang) {
		f.changeAndAwait("UnscheduledPodDelete", func() { f.remove("train-2") })
		f.proceed()
		f.train.runs(3)
		f.holdsNothing()
		f.until("there are as many victims as it takes", func() bool { return f.checker.Figures().Victims == f.victims })
	})
}

func TestGangThatIsDeletedAtAnyStageLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]func(*stagedGang) string{
		"statefulset": func(*stagedGang) string { return "train" },
		"namespace":   func(f *stagedGang) string { return f.namespace },
	} {
		t.Run(kind, func(t *testing.T) {
			atStages(t, func(f *stagedGang) {
				f.kubectl("delete", kind, name(f), "--wait=false")
				f.removeTerminatingPods()
				f.until("its pods are gone", func() bool { bound, pending := f.train.list(); return len(bound)+len(pending) == 0 })
				f.proceed()
				f.holdsNothing()
				other := f.otherNamespace()
				other.gang("next", 3, other.priority("top", 2000, v1.PreemptLowerPriority)).runs(3)
				f.until("only the next gang is left", func() bool { return f.metric("muster_gangs") == 1 && f.metric("muster_parked_pods") == 0 })
			})
		})
	}
}

func TestGangWhoseGroupIsDeletedAtAnyStageStartsWholeOrNotAtAll(t *testing.T) {
	atStages(t, func(f *stagedGang) {
		f.kubectl("delete", "podgroups.scheduling.x-k8s.io", "train")
		f.proceed()
		if f.bound > 0 {
			f.train.runs(3)
			return
		}
		f.train.waits(3, "PodGroupNotFound")
		f.holdsNothing()
		f.coschedulingGroup("train", 3)
		f.train.runs(3)
	})
}

func TestNodeThatBecomesUnusableBeforeItsBindingIsNotUsed(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(f *stagedGang, node string){
		"deleted":  func(f *stagedGang, node string) { f.kubectl("delete", "node", node) },
		"cordoned": func(f *stagedGang, node string) { f.kubectl("cordon", node) },
		"tainted":  func(f *stagedGang, node string) { f.kubectl("taint", "node", node, "reserved:NoSchedule") },
		"filled by kube-scheduler": func(f *stagedGang, node string) {
			f.startStockScheduler()
			f.changeAndAwait("AssignedPodAdd", func() { f.pods("other", 1, scheduledBy(v1.DefaultSchedulerName), selecting(v1.LabelHostname, node)) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			atStages(t, func(f *stagedGang) {
				node := f.emptyNode()
				change(f, node)
				f.nodes(1, "cpu=1")
				f.proceed()
				f.train.runs(3)
				if f.train.perNode()[node] > 0 {
					f.t.Errorf("a member was bound to %s", node)
				}
			}, "in planning", "at Permit", "in PreBind", "between two bindings")
		})
	}
}

// emptyNode returns a planned node to which no member is bound yet.
func (f *stagedGang) emptyNode() string {
	taken := f.train.perNode()
	return slices.DeleteFunc([]string{"n3", "n2", "n1"}, func(node string) bool { return taken[node] > 0 })[0]
}

func (f *fixture) startStockScheduler() {
	f.t.Helper()
	stock, err := f.StartStockScheduler(f.ctx, "--leader-elect=false")
	f.must(err)
	f.t.Cleanup(stock.Kill)
}

func TestRoomOfAMemberThatIsDeletedBetweenTwoBindingsIsKeptForItsReplacement(t *testing.T) {
	f := newFixture(t)
	f.refuseBindings("train-1")
	f.startMuster()
	f.nodes(2, "cpu=1")
	train := f.gang("train", 2)
	train.waitsPartlyBound(1, 1, "BindingFailed")
	competitor := f.pods("competitor", 1)
	f.remove("train-1")
	competitor.waits(1, "Unschedulable", `room held for gang "train"`)
	train.add(1)
	train.runs(2)
}

// kubeletRejects sets the status of a pod that its kubelet has refused to admit.
func (f *fixture) kubeletRejects(name string) {
	f.t.Helper()
	f.update(name, "status", func(pod *v1.Pod) { pod.Status.Phase, pod.Status.Reason = v1.PodFailed, "UnexpectedAdmissionError" })
}

// kubeletAccepts sets the status of a pod that its kubelet has started, and that is ready.
func (f *fixture) kubeletAccepts(name string) {
	f.t.Helper()
	f.update(name, "status", func(pod *v1.Pod) {
		pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, new(metav1.Now())
		podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
	})
}

func TestReplacementOfAMemberThatAKubeletRejectedTriesAnotherNode(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "gpu=2")
	train := f.gang("train", 2, requests("gpu=1"))
	train.runs(2)
	f.nodes(1, "gpu=2") // Packing prefers the first.
	f.kubeletRejects("train-1")
	train.add(1)
	train.runsOn("n1", "n2")
}

func TestStartThatLosesARaceWithKubeSchedulerIsUndone(t *testing.T) {
	t.Parallel()
	for name, accepted := range map[string]bool{"rejected by its kubelet": false, "but not a gang that has run": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("repair: {after: 1s}"))
			f.startMuster()
			f.startStockScheduler()
			f.nodes(2, "cpu=1")
			train := f.parallelSet("train", 2)
			train.runs(2)
			f.kubeletAccepts("train-0")
			if accepted {
				f.kubeletAccepts("train-1")
			}
			bound, _ := train.list()
			f.pods("winner", 1, boundTo(bound[1].Spec.NodeName))
			f.kubeletRejects("train-1")
			if accepted {
				f.waitPastRepairDelay()
				f.terminating(0)
				return
			}
			f.event("StatefulSet/train", "Repairing", "its start stopped at 1 of its 2 pods")
			f.evicted(1, "train-0")
			f.pods("next", 1, scheduledBy(v1.DefaultSchedulerName)).runs(1)
		})
	}
}

func TestGangWaitsWholeWhileAnAutoscalersNodesComeOneByOne(t *testing.T) {
	f := startFixture(t)
	f.checkGuarantees()
	booting := func(n *v1.Node) {
		n.Spec.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
		n.Status.Conditions[0].Status = v1.ConditionFalse
	}
	train := f.gang("train", 3, f.checkedAsGang("train", 3))
	for nodes, getsReady := range []bool{true, false, true, false, true} {
		train.waits(3, "Unschedulable")
		// It holds room only once it would fit if all nodes got ready.
		if nodes < 3 {
			f.holdsNothing()
		} else {
			f.metricReaches(`muster_holds{purpose="provisioning"}`, 3)
		}
		if node := f.nodes(1, "cpu=1", booting); getsReady {
			f.changeAndAwait("NodeUpdateNodeTaint", func() { f.kubectl("taint", "node", node, v1.TaintNodeNotReady+"-") })
		}
	}
	train.runsOn("n1", "n3", "n5")
}

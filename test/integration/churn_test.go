package integration

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// hears makes a change, and waits until Muster has handled one more event of a kind.
func (s *story) hears(event string, change func()) {
	s.t.Helper()
	handled := fmt.Sprintf(`scheduler_event_handling_duration_seconds_count{event=%q}`, event)
	before := s.metric(handled)
	change()
	s.metricReaches(handled, before+1)
}

func TestMemberThatIsDeletedAtAnyStageIsReplaced(t *testing.T) {
	at(t, func(s *scene) {
		s.hears("UnscheduledPodDelete", func() { s.remove("train-2") })
		s.proceed()
		s.train.runs(3)
		s.holdsNothing()
		s.until("there are as many victims as it takes", func() bool { return s.checker.Figures().Victims == s.victims })
	})
}

func TestGangThatIsDeletedAtAnyStageLeavesNothingBehind(t *testing.T) {
	for kind, name := range map[string]func(*scene) string{
		"statefulset": func(*scene) string { return "train" },
		"namespace":   func(s *scene) string { return s.namespace },
	} {
		t.Run(kind, func(t *testing.T) {
			at(t, func(s *scene) {
				s.kubectl("delete", kind, name(s), "--wait=false")
				s.playKubelets()
				s.until("its pods are gone", func() bool { bound, pending := s.train.census(); return len(bound)+len(pending) == 0 })
				s.proceed()
				s.holdsNothing()
				other := s.neighbour()
				other.gang("next", 3, other.priority("top", 2000, v1.PreemptLowerPriority)).runs(3)
				s.until("only the next gang is left", func() bool { return s.metric("muster_gangs") == 1 && s.metric("muster_parked_pods") == 0 })
			})
		})
	}
}

func TestGangWhoseGroupIsDeletedAtAnyStageStartsWholeOrNotAtAll(t *testing.T) {
	at(t, func(s *scene) {
		s.kubectl("delete", "podgroups.scheduling.x-k8s.io", "train")
		s.proceed()
		if s.bound > 0 {
			s.train.runs(3)
			return
		}
		s.train.waits(3, "PodGroupNotFound")
		s.holdsNothing()
		s.coschedulingGroup("train", 3)
		s.train.runs(3)
	})
}

func TestNodeThatIsSpoiledBeforeItsBindingIsNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(s *scene, node string){
		"deleted":  func(s *scene, node string) { s.kubectl("delete", "node", node) },
		"cordoned": func(s *scene, node string) { s.kubectl("cordon", node) },
		"tainted":  func(s *scene, node string) { s.kubectl("taint", "node", node, "reserved:NoSchedule") },
		"filled by kube-scheduler": func(s *scene, node string) {
			s.startStockScheduler()
			s.hears("AssignedPodAdd", func() { s.pods("other", 1, scheduledBy(v1.DefaultSchedulerName), selecting(v1.LabelHostname, node)) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			at(t, func(s *scene) {
				node := s.emptyNode()
				spoil(s, node)
				s.nodes(1, "cpu=1")
				s.proceed()
				s.train.runs(3)
				if s.train.perNode()[node] > 0 {
					s.t.Errorf("a member was bound to %s", node)
				}
			}, "in planning", "at Permit", "in PreBind", "between two bindings")
		})
	}
}

// emptyNode returns a planned node to which no member is bound yet.
func (s *scene) emptyNode() string {
	taken := s.train.perNode()
	return slices.DeleteFunc([]string{"n3", "n2", "n1"}, func(node string) bool { return taken[node] > 0 })[0]
}

func (s *story) startStockScheduler() {
	s.t.Helper()
	stock, err := s.StartStockScheduler(s.ctx, "--leader-elect=false")
	s.must(err)
	s.t.Cleanup(stock.Kill)
}

func TestRoomOfAMemberThatIsDeletedBetweenTwoBindingsIsKeptForItsReplacement(t *testing.T) {
	s := prepare(t)
	s.refuseBindings("train-1")
	s.startMuster()
	s.nodes(2, "cpu=1")
	train := s.gang("train", 2)
	train.waitsBeside(1, 1, "BindingFailed")
	rival := s.pods("rival", 1)
	s.remove("train-1")
	rival.waits(1, "Unschedulable", `room held for gang "train"`)
	train.add(1)
	train.runs(2)
}

// reject plays a kubelet that does not admit a pod.
func (s *story) reject(name string) {
	s.t.Helper()
	s.update(name, "status", func(pod *v1.Pod) { pod.Status.Phase, pod.Status.Reason = v1.PodFailed, "UnexpectedAdmissionError" })
}

// accept plays a kubelet that runs a pod.
func (s *story) accept(name string) {
	s.t.Helper()
	s.update(name, "status", func(pod *v1.Pod) { pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, new(metav1.Now()) })
}

func TestReplacementOfAMemberThatAKubeletRejectedTriesAnotherNode(t *testing.T) {
	s := begin(t)
	s.nodes(1, "gpu=2")
	train := s.gang("train", 2, asks("gpu=1"))
	train.runs(2)
	s.nodes(1, "gpu=2") // Packing prefers the first.
	s.reject("train-1")
	train.add(1)
	train.runsOn("n1", "n2")
}

func TestStartThatLosesARaceWithKubeSchedulerIsUndone(t *testing.T) {
	for name, accepted := range map[string]bool{"rejected by its kubelet": false, "but not a gang that has run": true} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("repair: {after: 1s}"))
			s.startMuster()
			s.startStockScheduler()
			s.nodes(2, "cpu=1")
			train := s.parallelSet("train", 2)
			train.runs(2)
			s.accept("train-0")
			if accepted {
				s.accept("train-1")
			}
			bound, _ := train.census()
			s.pods("winner", 1, boundTo(bound[1].Spec.NodeName))
			s.reject("train-1")
			if accepted {
				s.repairIsOverdue()
				s.terminating(0)
				return
			}
			s.event("StatefulSet/train", "Repairing", "its start stopped at 1 of its 2 pods")
			s.evicted(1, "train-0")
			s.pods("next", 1, scheduledBy(v1.DefaultSchedulerName)).runs(1)
		})
	}
}

func TestGangWaitsWholeWhileAnAutoscalersNodesComeOneByOne(t *testing.T) {
	s := begin(t)
	s.watchPromises()
	booting := func(n *v1.Node) {
		n.Spec.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
		n.Status.Conditions[0].Status = v1.ConditionFalse
	}
	train := s.gang("train", 3, s.promised("train", 3))
	for _, getsReady := range []bool{true, false, true, false, true} {
		train.waits(3, "Unschedulable")
		s.holdsNothing()
		if node := s.nodes(1, "cpu=1", booting); getsReady {
			s.hears("NodeUpdateNodeTaint", func() { s.kubectl("taint", "node", node, v1.TaintNodeNotReady+"-") })
		}
	}
	train.runsOn("n1", "n3", "n5")
}

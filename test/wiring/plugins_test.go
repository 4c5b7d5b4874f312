package wiring

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/whatif"
)

const pluginName = "Muster"

// plugins is kube-scheduler's default profile on a cache in memory. Its scheduler never runs.
type plugins struct {
	cache   cache.Cache
	profile *whatif.Profile
	planner whatif.Planner
	// hints are the queueing hints of each plugin. Those under "" apply to every waiting gang.
	hints map[string][]fwk.ClusterEventWithHint
}

func newPlugins(t *testing.T) *plugins {
	client := &fake.Clientset{}
	sched, err := scheduler.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} })
	if err != nil {
		t.Fatal(err)
	}
	profile := whatif.NewProfile(sched.Profiles[v1.DefaultSchedulerName], nil, pluginName)
	p := &plugins{cache: sched.Cache, profile: profile, planner: whatif.Planner{v1.DefaultSchedulerName: profile}}
	p.hints = map[string][]fwk.ClusterEventWithHint{
		"": {{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}}},
		pluginName: {
			{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.UpdateNodeLabel | fwk.Delete}},
			{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}},
		},
	}
	for _, plugin := range profile.EnqueueExtensions() {
		if p.hints[plugin.Name()], err = plugin.EventsToRegister(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

// snapshot brings the plugins' view up to date, and returns its nodes.
func (h *harness) snapshot() []fwk.NodeInfo {
	snapshot := h.profile.SnapshotSharedLister().(*cache.Snapshot)
	h.must(h.cache.UpdateSnapshot(klog.Background(), snapshot))
	nodes, err := snapshot.List()
	h.must(err)
	return nodes
}

// clusterEvent wakes the gangs that the hints say it may help. Pods that are
// scheduled by themselves are tried again after any event but a binding.
func (h *harness) clusterEvent(event fwk.ClusterEvent, oldObj, newObj any) {
	var news []coordinator.News
	for plugin, hints := range h.hints {
		for _, hint := range hints {
			if !framework.MatchClusterEvents(hint.Event, event) {
				continue
			}
			helps := func(pod *v1.Pod) bool {
				if hint.QueueingHintFn == nil {
					return true
				}
				answer, err := hint.QueueingHintFn(klog.Background(), pod, oldObj, newObj)
				return err != nil || answer == fwk.Queue
			}
			news = append(news, coordinator.News{
				Topic: coordinator.Topic{Profile: v1.DefaultSchedulerName, Plugin: plugin},
				Helps: func(pods []*v1.Pod) bool { return slices.ContainsFunc(pods, helps) },
			})
		}
	}
	h.queue.activate(h.coordinator.Hear(news))
	if event != framework.EventAssignedPodAdd {
		h.queue.activate(slices.DeleteFunc(h.queue.pods(unschedulable), func(pod *v1.Pod) bool { return !h.coordinator.Alone(pod) }))
	}
}

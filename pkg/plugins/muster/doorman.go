package muster

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/lobby"
)

// doorman answers the lobby's questions.
type doorman struct{ *Engine }

var _ lobby.Doorman = doorman{}

func (d doorman) Admits(pod *v1.Pod) bool { return !d.ours(pod) || d.coordinator.Admit(pod).Admitted }

func (d doorman) IsMember(pod *v1.Pod) bool { return d.ours(pod) && d.sources.Resolve(pod).Member }

func (d doorman) Pending(pod *v1.Pod) *v1.Pod { return d.pending(pod) }

func (d doorman) Woken(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any) []*v1.Pod {
	var news []coordinator.News
	for registered, advisers := range d.advisers {
		if !framework.MatchClusterEvents(registered, event) {
			continue
		}
		for _, a := range advisers {
			news = append(news, coordinator.News{Topic: a.Topic, Helps: func(pods []*v1.Pod) bool { return a.helps(logger, pods, oldObj, newObj) }})
		}
	}
	return d.coordinator.Hear(news)
}

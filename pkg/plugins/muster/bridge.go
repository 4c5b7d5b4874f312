package muster

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/whatif"
)

// bridge carries out the coordinator's and the arbiter's decisions in the scheduler.
type bridge struct {
	ctx context.Context
	*Engine
}

var (
	_ coordinator.Scheduler = bridge{}
	_ arbiter.Scheduler     = bridge{}
)

func (b bridge) Activate(pods []*v1.Pod) { b.lobby.Call(klog.FromContext(b.ctx), pods) }

func (b bridge) RoomFreed(held *v1.Pod) {
	b.scheduler.SchedulingQueue.MoveAllToActiveOrBackoffQueue(klog.FromContext(b.ctx), framework.EventAssignedPodDelete, held, nil, nil)
}

func (b bridge) Reject(pod *v1.Pod, cause error) {
	if waiting := b.planner[pod.Spec.SchedulerName].GetWaitingPod(pod.UID); waiting != nil {
		waiting.Reject(Name, cause.Error())
	}
}

func (b bridge) HoldsBack(pod *v1.Pod) gang.Wait {
	if status := b.planner[pod.Spec.SchedulerName].HoldsBack(b.ctx, pod); !status.IsSuccess() {
		return whatif.Blocked(pod, status)
	}
	return gang.Wait{}
}

func (b bridge) ReportChanged(id gang.ID) { b.status.Changed(id) }

func (b bridge) MayEvict(members []*v1.Pod) error { return b.evictor.Allows(members) }

func (b bridge) Evict(members []*v1.Pod, why string) error {
	return b.evictor.Repair(b.ctx, members, why)
}

func (b bridge) Residents(pods []*v1.Pod) []roster.Resident { return b.coordinator.Residents(pods) }

func (b bridge) Wake(id gang.ID, pod *v1.Pod) { b.coordinator.Wake(id, pod) }

package muster

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// adapter carries out the coordinator's effects in the scheduler.
type adapter struct {
	ctx context.Context
	*Engine
}

var _ coordinator.Scheduler = adapter{}

func (a adapter) Activate(pods []*v1.Pod) { a.queue.Admit(klog.FromContext(a.ctx), pods) }

func (a adapter) RoomFreed(held *v1.Pod) {
	a.scheduler.SchedulingQueue.MoveAllToActiveOrBackoffQueue(klog.FromContext(a.ctx), framework.EventAssignedPodDelete, held, nil, nil)
}

func (a adapter) Reject(pod *v1.Pod, cause error) {
	if waiting := a.planner[pod.Spec.SchedulerName].GetWaitingPod(pod.UID); waiting != nil {
		waiting.Reject(Name, cause.Error())
	}
}

func (a adapter) HoldsBack(pod *v1.Pod) gang.Wait {
	if status := a.planner[pod.Spec.SchedulerName].GatedBy(a.ctx, pod); !status.IsSuccess() {
		return whatif.Blocked(pod, status)
	}
	return gang.Wait{}
}

func (a adapter) ReportChanged(id gang.ID) { a.status.Changed(id) }

func (a adapter) MayEvict(members []*v1.Pod) error { return a.evictor.Allows(members) }

func (a adapter) Evict(members []*v1.Pod, why string) error {
	return a.evictor.Repair(a.ctx, members, why)
}

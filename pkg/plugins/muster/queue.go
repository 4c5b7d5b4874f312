package muster

import (
	"context"
	"maps"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
)

// PreEnqueue lets a member into the queue only when its gang needs it there.
func (p *Plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	admission := p.coordinator.Admit(pod)
	if !admission.Admitted {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, notAdmitted)
	}
	p.ranks.stamp(pod.UID, admission.Rank)
	return nil
}

// Less orders the queue by gang. A pod without one is a gang of its own.
func (p *Plugin) Less(a, b fwk.QueuedEntityInfo) bool {
	return p.ranks.of(a).Before(p.ranks.of(b))
}

// ranks holds each member's rank as it was at PreEnqueue. A heap breaks if the
// key of an item changes, so a stamp outlives even its pod, until a sweep finds
// that the queue has let go of it.
type ranks struct {
	mu     sync.RWMutex
	stamps map[types.UID]stamp
}

type stamp struct {
	gang.Rank
	at time.Time
}

func (r *ranks) stamp(pod types.UID, rank *gang.Rank) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rank == nil {
		delete(r.stamps, pod)
		return
	}
	if r.stamps == nil {
		r.stamps = map[types.UID]stamp{}
	}
	s := stamp{*rank, time.Now()}
	s.Share = 0 // It changes too often for the heap. The gated queue applies it.
	r.stamps[pod] = s
}

func (r *ranks) of(entity fwk.QueuedEntityInfo) gang.Rank {
	// The queue holds whole groups only under GenericWorkload, which Muster keeps off.
	pod := entity.(*framework.QueuedPodInfo).Pod
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s, ok := r.stamps[pod.UID]; ok {
		return s.Rank
	}
	return gang.Rank{Priority: entity.GetPriority(), Created: pod.CreationTimestamp.Time, Seen: entity.GetTimestamp()}
}

func (r *ranks) sweep(ctx context.Context, q queue.SchedulingQueue) {
	wait.UntilWithContext(ctx, func(context.Context) {
		began := time.Now()
		queued := sets.New[types.UID]()
		pods, _ := q.PendingPods()
		for _, pod := range pods {
			queued.Insert(pod.UID)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		maps.DeleteFunc(r.stamps, func(pod types.UID, s stamp) bool { return !queued.Has(pod) && s.at.Before(began) })
	}, time.Minute)
}

package muster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// alikeSurplus has the surplus members that have found no node, in a list for each kind. An event wakes only
// the first of a list, and the next follows once that has a node. So a pod's end costs a cycle or two, however many wait.
type alikeSurplus struct {
	mu     sync.Mutex
	kindOf map[types.UID]surplusKind
	// lists are in the queue's order.
	lists map[surplusKind][]rankedPod
}

type rankedPod struct {
	*v1.Pod
	rank gang.Rank
}

// surplusKind is equal for members of which either all or none fit on a node.
type surplusKind struct {
	gang gang.ID
	key  string
	// lifespan decides whether a member may backfill.
	lifespan gang.Lifespan
}

// kindOfRefused returns false unless a surplus member was refused for reasons that hold for others like it.
func (e *Engine) kindOfRefused(pod *v1.Pod, plugins sets.Set[string]) (surplusKind, bool) {
	id, anchors, isSurplus := e.coordinator.AsSurplus(pod)
	if !isSurplus {
		return surplusKind{}, false
	}
	key, ok := whatif.RefusalKey(pod, plugins.Clone().Delete(Name))
	for _, a := range anchors {
		if a.Required != "" {
			key, ok = fmt.Sprint(key, " ", a.Part, " ", a.Required), ok && !a.OfSegment
		}
	}
	return surplusKind{id, key, e.sources.Resolve(pod).Lifespan}, ok
}

// listIfSurplus follows the failed cycle of a pod that is scheduled by itself. It must come before the pod is back in the queue.
func (e *Engine) listIfSurplus(ctx context.Context, pod *v1.Pod, status *fwk.Status) {
	var kind surplusKind
	fit, alike := errors.AsType[*framework.FitError](status.AsError())
	if alike {
		kind, alike = e.kindOfRefused(pod, fit.Diagnosis.UnschedulablePlugins)
	}
	if !alike {
		e.activate(ctx, e.alike.remove(pod.UID))
		return
	}
	e.activate(ctx, e.alike.add(rankedPod{pod, e.ranks.of(&framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: pod}})}, kind))
	// The watch may have told of the pod's end or change already.
	if current := e.pending(pod); current == nil || current.Generation != pod.Generation {
		e.activate(ctx, e.alike.remove(pod.UID))
	} else if e.alike.ahead(pod.UID) != nil {
		// The queue asks only the plugins that have refused a pod whether an event is for it.
		fit.Diagnosis.UnschedulablePlugins = sets.New(Name)
	}
}

// add returns what remove does, for the list of another kind that the pod was in.
func (a *alikeSurplus) add(pod rankedPod, kind surplusKind) (next []*v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if old, listed := a.kindOf[pod.UID]; listed && old == kind {
		return nil
	}
	next = a.removeLocked(pod.UID)
	if a.kindOf == nil {
		a.kindOf, a.lists = map[types.UID]surplusKind{}, map[surplusKind][]rankedPod{}
	}
	list := a.lists[kind]
	place := sort.Search(len(list), func(i int) bool { return pod.rank.Before(list[i].rank) })
	a.kindOf[pod.UID], a.lists[kind] = kind, slices.Insert(list, place, pod)
	return next
}

// ahead returns the first of a pod's list, or nil if the pod is that or is in none.
func (a *alikeSurplus) ahead(pod types.UID) *v1.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	if kind, listed := a.kindOf[pod]; listed && a.lists[kind][0].UID != pod {
		return a.lists[kind][0].Pod
	}
	return nil
}

// remove returns the pod that has become the first of a list, if any. The caller must activate it.
func (a *alikeSurplus) remove(pod types.UID) (next []*v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.removeLocked(pod)
}

func (a *alikeSurplus) removeLocked(pod types.UID) (next []*v1.Pod) {
	kind, listed := a.kindOf[pod]
	if !listed {
		return nil
	}
	delete(a.kindOf, pod)
	switch list := a.lists[kind]; {
	case len(list) == 1:
		delete(a.lists, kind)
	case list[0].UID == pod:
		a.lists[kind], next = list[1:], []*v1.Pod{list[1].Pod}
	default:
		a.lists[kind] = slices.DeleteFunc(list, func(p rankedPod) bool { return p.UID == pod })
	}
	return next
}

package muster

import (
	"context"
	"maps"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/internal/usage"
)

// fairShare orders the namespaces. Its tracker belongs to the scheduling goroutine.
type fairShare struct {
	*Engine
	ctx     context.Context
	tracker usage.Tracker
	// places is replaced, never changed.
	places         atomic.Pointer[map[string]int]
	weightsChanged atomic.Bool
}

func (e *Engine) newFairShare(ctx context.Context) (*fairShare, error) {
	f := &fairShare{Engine: e, ctx: ctx, tracker: usage.Tracker{Meter: e.meter}}
	f.places.Store(&map[string]int{})
	namespaces := e.config.Informers.Core().V1().Namespaces()
	e.meter.Namespaces = namespaces.Lister()
	_, err := namespaces.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { f.namespaceChanged(&v1.Namespace{}, object.(*v1.Namespace)) },
		UpdateFunc: func(old, object any) { f.namespaceChanged(old.(*v1.Namespace), object.(*v1.Namespace)) },
		DeleteFunc: func(any) { f.weightsChanged.Store(true) },
	})
	return f, err
}

func (f *fairShare) namespaceChanged(old, namespace *v1.Namespace) {
	weight, err := usage.WeightOf(namespace)
	if err != nil {
		utilruntime.HandleErrorWithContext(f.ctx, err, "A namespace gets the weight 1", "namespace", namespace.Name)
	}
	if last, _ := usage.WeightOf(old); last != weight { // Its error has been logged.
		f.weightsChanged.Store(true)
		f.coordinator.WeightsChanged()
	}
}

func (f *fairShare) shareOf(namespace string) int { return (*f.places.Load())[namespace] }

// Places counts the pods that are only assumed too, so that each start affects who is next.
func (f *fairShare) Places() map[string]int {
	nodes, err := f.planner.CurrentNodes(f.ctx, f.scheduler.Cache)
	if err != nil {
		utilruntime.HandleErrorWithContext(f.ctx, err, "Could not update the namespaces' use of their shares")
		return *f.places.Load()
	}
	changed := f.tracker.Update(f.ctx, nodes)
	if f.weightsChanged.Swap(false) {
		f.tracker.Shares.Weights, changed = f.meter.Weights(), true
	}
	if !changed {
		return *f.places.Load()
	}
	places := f.tracker.Places()
	if last := f.places.Swap(&places); !maps.Equal(*last, places) {
		f.coordinator.SharesChanged()
	}
	return places
}

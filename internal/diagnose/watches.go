package diagnose

import (
	"context"
	"errors"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	quotacore "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"muster.dev/muster/internal/refusal"
)

// watches are those of one namespace.
type watches struct {
	events, quotas *optionalInformer
	stop           context.CancelFunc
}

// optionalInformer is an informer that Muster can do without.
type optionalInformer struct {
	cache.SharedIndexInformer
	// forbidden is set from a refused request until the next object comes, and settled once the first list has ended either way.
	forbidden, settled atomic.Bool
}

// warning is what is kept of an Event.
type warning struct {
	metav1.ObjectMeta
	refusal *refusal.Refusal
}

// refusalIndex holds the warnings that are refusals, under its own name.
const refusalIndex = "refusal"

func (r *Refusals) watch(ctx context.Context, namespace string) *watches {
	ctx, stop := context.WithCancel(ctx)
	selector := fields.AndSelectors(fields.OneTermEqualSelector("type", v1.EventTypeWarning),
		fields.OneTermNotEqualSelector("involvedObject.kind", "Pod"), fields.OneTermNotEqualSelector("reportingComponent", r.Reporter))
	events := coreinformers.NewFilteredEventInformer(r.Client, namespace, 0, cache.Indexers{refusalIndex: indexRefusal},
		func(options *metav1.ListOptions) { options.FieldSelector = selector.String() })
	utilruntime.Must(events.SetTransform(toWarning)) // It fails only once the informer runs.
	quotas := coreinformers.NewResourceQuotaInformer(r.Client, namespace, 0, nil)
	return &watches{events: r.start(ctx, namespace, events), quotas: r.start(ctx, namespace, quotas), stop: stop}
}

// start runs an informer, which by itself tries a failed list again about once a minute.
func (r *Refusals) start(ctx context.Context, namespace string, informer cache.SharedIndexInformer) *optionalInformer {
	o := &optionalInformer{SharedIndexInformer: informer}
	changed := func(forbidden bool) {
		o.forbidden.Store(forbidden)
		r.queue.AddAfter(namespace, settleDelay)
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed(false) },
		UpdateFunc: func(_, _ any) { changed(false) },
		DeleteFunc: func(any) { changed(false) },
	})
	// Both fail only once the informer has run.
	utilruntime.Must(errors.Join(err, informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			r.logForbidden.Do(func() {
				klog.FromContext(ctx).Info("Messages cannot say why pods are missing, without the right to list and watch events and resourcequotas")
			})
		} else {
			klog.FromContext(ctx).V(2).Info("Could not read why pods are missing", "namespace", namespace, "type", reflector.TypeDescription(), "err", err)
		}
		o.settled.Store(true)
		changed(apierrors.IsForbidden(err))
	})))
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			o.settled.Store(true)
			changed(false)
		}
	}()
	return o
}

// usable is false for a cache that is not filled, or that a revoked right keeps from following the cluster.
func (o *optionalInformer) usable() bool { return o.HasSynced() && !o.forbidden.Load() }

func toWarning(obj any) (any, error) {
	e, ok := obj.(*v1.Event)
	if !ok {
		return obj, nil // An informer may transform an object twice.
	}
	w := &warning{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name, ResourceVersion: e.ResourceVersion}}
	if r, ok := refusal.Parse(e); ok {
		w.refusal = &r
	}
	return w, nil
}

func indexRefusal(obj any) ([]string, error) {
	if obj.(*warning).refusal == nil {
		return nil, nil
	}
	return []string{refusalIndex}, nil
}

func (w *watches) settled() bool { return w.events.settled.Load() && w.quotas.settled.Load() }

// showNoRefusal reports whether it is known that there is nothing to explain. Nil watches know nothing.
func (w *watches) showNoRefusal() bool {
	return w != nil && w.events.settled.Load() && (!w.events.usable() || len(w.events.GetIndexer().ListIndexFuncValues(refusalIndex)) == 0)
}

func (w *watches) refusals() (refusals []refusal.Refusal) {
	if !w.events.usable() {
		return nil
	}
	warnings, _ := w.events.GetIndexer().ByIndex(refusalIndex, refusalIndex) // The index exists.
	for _, obj := range warnings {
		refusals = append(refusals, *obj.(*warning).refusal)
	}
	return refusals
}

// quotasByName returns nil if the quotas cannot be read.
func (w *watches) quotasByName() map[string]*v1.ResourceQuota {
	if !w.quotas.usable() {
		return nil
	}
	quotas := map[string]*v1.ResourceQuota{}
	for _, obj := range w.quotas.GetStore().List() {
		quota := obj.(*v1.ResourceQuota)
		quotas[quota.Name] = quota
	}
	return quotas
}

// podEvaluator is the API server's own. It needs a lister only to add up a namespace.
var podEvaluator = quotacore.NewPodEvaluator(nil, clock.RealClock{})

func usage(quota *v1.ResourceQuota, pod *v1.Pod) v1.ResourceList {
	if matches, err := podEvaluator.Matches(quota, pod); err != nil || !matches {
		return nil
	}
	used, _ := podEvaluator.Usage(pod) // It fails only for what is not a pod.
	return used
}

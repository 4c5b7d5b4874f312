// Package autoscaler tells Karpenter and Cluster Autoscaler what gangs need, in the ways that both understand:
// pending pods, and annotations on nodes and pods. It decides nothing itself.
package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/apicall"
	"muster.dev/muster/pkg/gang"
)

const (
	// OwnerName is that of the ConfigMap which owns all placeholders, so that they are collected when Muster is uninstalled.
	OwnerName = "muster-placeholders"
	// annotationGang tells an operator whom a placeholder stands for.
	annotationGang = "muster.dev/placeholder-for"

	// resyncPeriod is how soon a placeholder that someone has deleted is made again, and retryPeriod how soon a failed request is.
	resyncPeriod = time.Minute
	retryPeriod  = time.Second
	// withdrawTimeout bounds how long a start waits for the gang's placeholders to go.
	withdrawTimeout = 10 * time.Second
	parallelWrites  = 16
)

// Placeholders keeps the placeholder pods in step with what gangs ask for. It is safe for concurrent use.
type Placeholders struct {
	client    kubernetes.Interface
	namespace string
	refused   func(gang.ID, error)
	changed   chan struct{}

	mu   sync.Mutex
	asks map[gang.ID]provision.Ask
	// mayExist are the gangs that may have placeholders. It is nil until those of an earlier leader have been dealt with.
	mayExist sets.Set[gang.ID]
	// running is set by Run, and stopping by WithdrawAll.
	running, stopping bool
	// withdrawn is set when placeholders are to go that a start may wait for. Creating others can wait.
	withdrawn atomic.Bool
}

// NewPlaceholders calls refused for a gang whose placeholders the API server will not have.
func NewPlaceholders(client kubernetes.Interface, namespace string, refused func(gang.ID, error)) *Placeholders {
	return &Placeholders{client: client, namespace: namespace, refused: refused, changed: make(chan struct{}, 1), asks: map[gang.ID]provision.Ask{}}
}

// Ask replaces what a gang asks for. It does not block.
func (p *Placeholders) Ask(id gang.ID, ask provision.Ask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asks[id] = ask; ask.Size() == 0 || p.stopping {
		delete(p.asks, id)
		p.withdrawn.Store(true)
	} else if p.mayExist != nil {
		p.mayExist.Insert(id)
	}
	p.signal()
}

func (p *Placeholders) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Count returns how many placeholders are wanted.
func (p *Placeholders) Count() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ask := range p.asks {
		count += ask.Size()
	}
	return count
}

// AwaitGone returns once a gang that asks for nothing has no placeholders, or after a short while. If its
// members were bound first, the autoscaler would find no room for the placeholders, and add all the nodes again.
func (p *Placeholders) AwaitGone(ctx context.Context, id gang.ID) {
	p.await(ctx, func() bool { return !p.mayExist.Has(id) })
}

// WithdrawAll is for a scheduler that stops, whose successor may have autoscaling disabled.
func (p *Placeholders) WithdrawAll(ctx context.Context) {
	p.mu.Lock()
	running := p.running
	p.stopping = true
	clear(p.asks)
	p.mu.Unlock()
	if running {
		p.withdrawn.Store(true)
		p.signal()
		p.await(ctx, func() bool { return p.mayExist.Len() == 0 })
	}
}

func (p *Placeholders) await(ctx context.Context, areGone func() bool) {
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, withdrawTimeout, true, func(context.Context) (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.mayExist != nil && areGone(), nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		utilruntime.HandleErrorWithContext(ctx, err, "Going on although placeholder pods may be left", "namespace", p.namespace)
	}
}

// Run is for the leader. It returns when the context ends.
func (p *Placeholders) Run(ctx context.Context) {
	p.mu.Lock()
	p.running = true
	p.mu.Unlock()
	for {
		var again <-chan time.Time
		if err := p.sync(ctx); err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not update the placeholder pods", "namespace", p.namespace)
			again = time.After(retryPeriod)
		} else if p.Count() > 0 {
			again = time.After(resyncPeriod)
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-p.changed:
		}
	}
}

// sync reads the API server, since a cache could hide a placeholder that has just been made.
func (p *Placeholders) sync(ctx context.Context) error {
	p.mu.Lock()
	asks := maps.Clone(p.asks)
	p.withdrawn.Store(false)
	p.mu.Unlock()
	list, err := p.client.CoreV1().Pods(p.namespace).List(ctx, metav1.ListOptions{LabelSelector: provision.LabelPlaceholder})
	if err != nil {
		return err
	}
	unwanted, wanted := map[string]*v1.Pod{}, map[gang.ID][]*v1.Pod{}
	for i, pod := range list.Items {
		if pod.Spec.NodeName == "" {
			unwanted[pod.Name] = &list.Items[i]
		}
	}
	for id, ask := range asks {
		for _, pod := range ask.Placeholders(id) {
			wanted[id] = append(wanted[id], cmp.Or(unwanted[pod.Name], pod))
			delete(unwanted, pod.Name)
		}
	}
	errs := inParallel(ctx, slices.Collect(maps.Values(unwanted)), p.delete)
	if errs == nil {
		p.mu.Lock()
		p.mayExist = sets.KeySet(asks).Union(sets.KeySet(p.asks))
		p.mu.Unlock()
	}
	for id, pods := range wanted {
		switch err := p.create(ctx, id, asks[id], pods); {
		case err == nil:
		case apicall.Transient(err) && !errors.Is(err, errOverQuota):
			errs = errors.Join(errs, err)
		default:
			p.refused(id, err)
		}
	}
	return errs
}

func (p *Placeholders) delete(ctx context.Context, pod *v1.Pod) error {
	if err := p.client.CoreV1().Pods(p.namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// create makes those of a gang's placeholders that have no UID yet, and marks all as unschedulable.
func (p *Placeholders) create(ctx context.Context, id gang.ID, ask provision.Ask, pods []*v1.Pod) error {
	if pods = slices.DeleteFunc(pods, isMarked); len(pods) == 0 || p.withdrawn.Load() {
		return nil
	}
	if err := p.checkQuotas(ctx, id.Namespace, ask.Demand.Expected()); err != nil {
		return err
	}
	owner, err := p.client.CoreV1().ConfigMaps(p.namespace).Get(ctx, OwnerName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	api := p.client.CoreV1().Pods(p.namespace)
	return inParallel(ctx, pods, func(ctx context.Context, pod *v1.Pod) (err error) {
		if pod.UID == "" {
			if p.withdrawn.Load() {
				return nil // The next sync begins at once.
			}
			pod.Annotations = map[string]string{annotationGang: fmt.Sprintf("%s in namespace %s", id, id.Namespace)}
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}}
			if pod, err = api.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable,
			Message: "This pod asks the autoscaler for a node on behalf of a gang. It is never bound.",
		})
		_, err = api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

func isMarked(pod *v1.Pod) bool {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable
}

// inParallel returns the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(items), func(i int) { errs[i] = do(ctx, items[i]) })
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

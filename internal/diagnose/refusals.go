// Package diagnose looks up what the scheduler's caches do not show: why a gang's
// pods are missing, and whether pods without a gang were meant to have one.
// None of it runs on the scheduling loop, and none of it changes where a pod goes.
package diagnose

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/internal/refusal"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	// settleDelay lets a burst of changes to a namespace end in one pass over it.
	settleDelay = 100 * time.Millisecond
	// pauseFactor keeps the passes over a large namespace to a tenth of the time.
	pauseFactor = 10
	// patience is how long a gang's message is held back for the first look at its namespace.
	patience = 2 * time.Second
	// linger keeps a namespace's watches after its last gang has got its pods, since a list of Events is dear.
	linger = time.Minute
)

// RefusalsConfig is what Refusals needs.
type RefusalsConfig struct {
	Client kubernetes.Interface
	// Reporter is the name under which Muster records Events. Those quote refusals, and report none.
	Reporter string
	// Members returns a gang's pods that have not ended, and its count.
	Members func(gang.ID) ([]*v1.Pod, gang.Tally)
	NextPod func(owner gang.Ref) (sources.NextPod, bool)
	// Changed is called when there is something else to say about a gang.
	Changed func(gang.ID)
}

// Refusals explains why gangs lack pods. It watches a namespace's Events and
// quotas only while a gang there is reported to lack some.
type Refusals struct {
	RefusalsConfig
	// queue has the namespaces to look at.
	queue        workqueue.TypedDelayingInterface[string]
	logForbidden sync.Once

	mu         sync.Mutex
	namespaces map[string]*namespace
}

type namespace struct {
	// gangs are those that wait, and incomplete counts the ones that lack pods.
	gangs      map[gang.ID]*waitingGang
	incomplete int
	// watches is nil while nothing is watched. Only the worker sets it.
	watches *watches
	// lastNeeded is when a gang last lacked pods, and nextPass the earliest time for a pass.
	lastNeeded, nextPass time.Time
}

// waitingGang is replaced when its wait changes, so that a pass which began before that does not answer for it.
type waitingGang struct {
	// missing, unless empty, is the cause that says which pods the gang lacks.
	missing string
	since   time.Time
	// explained is set once a pass has looked at the gang.
	explained   bool
	explanation refusal.Explanation
}

// NewRefusals returns a Refusals, which reads nothing before Run.
func NewRefusals(config RefusalsConfig) *Refusals {
	return &Refusals{RefusalsConfig: config, queue: workqueue.NewTypedDelayingQueue[string](), namespaces: map[string]*namespace{}}
}

// Explain implements status.Explainer.
func (r *Refusals) Explain(id gang.ID, wait gang.Wait) (clause string, ready bool) {
	var missing string
	if wait.Reason == gang.MembersMissing {
		missing = wait.Cause
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.namespaces[id.Namespace]
	if n == nil {
		n = &namespace{gangs: map[gang.ID]*waitingGang{}}
		r.namespaces[id.Namespace] = n
	}
	g := n.gangs[id]
	if g == nil || g.missing != missing {
		next := &waitingGang{missing: missing, since: time.Now(), explained: missing == "" || n.watches.showNoRefusal()}
		if g != nil && !next.explained {
			next.explanation = g.explanation
		}
		r.replace(n, id, next)
		g = next
	}
	return g.explanation.Text, g.explained || time.Since(g.since) > patience
}

// Forget implements status.Explainer.
func (r *Refusals) Forget(id gang.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.namespaces[id.Namespace]; n != nil && n.gangs[id] != nil {
		r.replace(n, id, nil)
		r.dropIfUnused(id.Namespace, n)
	}
}

// replace needs the lock. It removes the gang if next is nil.
func (r *Refusals) replace(n *namespace, id gang.ID, next *waitingGang) {
	if old := n.gangs[id]; old != nil && old.missing != "" {
		n.incomplete, n.lastNeeded = n.incomplete-1, time.Now()
	}
	delete(n.gangs, id)
	if next != nil {
		if n.gangs[id] = next; next.missing != "" {
			n.incomplete++
		}
	}
	if n.incomplete > 0 || n.watches != nil {
		r.queue.AddAfter(id.Namespace, settleDelay)
	}
}

func (r *Refusals) dropIfUnused(name string, n *namespace) {
	if len(n.gangs) == 0 && n.watches == nil {
		delete(r.namespaces, name)
	}
}

// Run works until the context ends.
func (r *Refusals) Run(ctx context.Context) {
	context.AfterFunc(ctx, r.queue.ShutDown)
	for name, shutdown := r.queue.Get(); !shutdown; name, shutdown = r.queue.Get() {
		if n, gangs := r.prepare(ctx, name); len(gangs) > 0 {
			r.pass(n, gangs)
		}
		r.queue.Done(name)
	}
}

// prepare starts or stops a namespace's watches, and returns the gangs for a pass if one is due.
func (r *Refusals) prepare(ctx context.Context, name string) (*namespace, map[gang.ID]*waitingGang) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch n := r.namespaces[name]; {
	case n == nil || n.incomplete == 0 && n.watches == nil:
	case n.incomplete == 0 && time.Since(n.lastNeeded) < linger:
		r.queue.AddAfter(name, linger-time.Since(n.lastNeeded))
	case n.incomplete == 0:
		n.watches.stop()
		n.watches = nil
		r.dropIfUnused(name, n)
	case n.watches == nil:
		n.watches = r.watch(ctx, name)
	case time.Now().Before(n.nextPass):
		r.queue.AddAfter(name, time.Until(n.nextPass))
	case n.watches.settled():
		// Without a refusal, only what has been said or is awaited needs a look.
		gangs, all := map[gang.ID]*waitingGang{}, !n.watches.showNoRefusal()
		for id, g := range n.gangs {
			if all || !g.explained || g.explanation.Text != "" {
				gangs[id] = g
			}
		}
		return n, gangs
	}
	return nil, nil
}

// pass explains a namespace's gangs. It holds no lock while it reads them, since Members takes the coordinator's.
func (r *Refusals) pass(n *namespace, gangs map[gang.ID]*waitingGang) {
	began := time.Now()
	state := refusal.Namespace{Refusals: n.watches.refusals(), Quotas: n.watches.quotasByName(), Usage: usage, Owners: map[types.UID]refusal.Owner{}}
	for _, refused := range state.Refusals {
		if next, exists := r.NextPod(refused.Owner); exists {
			state.Owners[refused.Owner.UID] = refusal.Owner(next)
		}
	}
	for id, g := range gangs {
		if len(state.Owners) > 0 {
			state.Gangs = append(state.Gangs, r.describe(id, g))
		}
	}
	explanations := state.Explain(began)

	var changed []gang.ID
	r.mu.Lock()
	for id, g := range gangs {
		if !g.explained || g.explanation.Text != explanations[id].Text {
			changed = append(changed, id)
		}
		g.explained, g.explanation = true, explanations[id]
	}
	n.nextPass = time.Now().Add(pauseFactor * time.Since(began))
	r.mu.Unlock()
	for _, id := range changed {
		r.Changed(id)
	}
}

func (r *Refusals) describe(id gang.ID, g *waitingGang) refusal.Gang {
	pods, tally := r.Members(id)
	described := refusal.Gang{ID: id, Since: tally.Since, Pods: pods, Said: g.explanation}
	if g.missing != "" {
		described.Missing = max(tally.Placed+tally.Need-len(pods), 1)
	}
	if len(pods) > 0 {
		described.OptOut = tally.Declaration.OptOutAdvice(pods[0])
	}
	return described
}

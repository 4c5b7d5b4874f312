package jobset

import (
	"cmp"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/job"
	"muster.dev/muster/pkg/sources/watch"
)

// progressDelay lets the progress of many Jobs add up, since each report has every pod of their JobSet read again.
const progressDelay = time.Second

// progress adds up the finished pods of each replicated job from its Jobs' status, since the pods themselves get deleted.
// It handles the events of the Job informer, and is safe for concurrent use.
type progress struct {
	// changed is told the key of a JobSet.
	changed func(watch.Key)

	mu       sync.Mutex
	finished map[progressKey]finishedPods
	// due are the JobSets that changed is about to be told of.
	due sets.Set[watch.Key]
}

type progressKey struct {
	set           types.UID
	attempt, name string
}

// finishedPods counts all, and among them those of index 0.
type finishedPods struct{ all, first int }

func (p *progress) of(key progressKey) finishedPods {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.finished[key]
}

// OnAdd implements cache.ResourceEventHandler.
func (p *progress) OnAdd(object any, _ bool) { p.replace(nil, object.(*batchv1.Job)) }

// OnUpdate implements cache.ResourceEventHandler.
func (p *progress) OnUpdate(old, current any) { p.replace(old.(*batchv1.Job), current.(*batchv1.Job)) }

// OnDelete implements cache.ResourceEventHandler.
func (p *progress) OnDelete(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if old, ok := object.(*batchv1.Job); ok {
		p.replace(old, nil)
	}
}

// share is what one Job adds to the progress of its JobSet. It is zero for any other Job.
type share struct {
	owner watch.Key
	key   progressKey
	finishedPods
}

func shareOf(j *batchv1.Job) share {
	if j == nil {
		return share{}
	}
	owner := sources.ControllerOf(j)
	pods, first := job.Finished(j)
	if pods == 0 || !sources.Is(owner, kind) {
		return share{}
	}
	labels := j.Spec.Template.Labels
	s := share{
		owner: watch.KeyOf(kind.GroupVersion().WithResource(resource).GroupResource(), owner.Namespace, owner.Name),
		key:   progressKey{owner.UID, cmp.Or(labels[attemptKey], firstAttempt), labels[replicatedJobKey]},
	}
	if s.all = pods; first {
		s.first = 1
	}
	return s
}

func (p *progress) replace(old, current *batchv1.Job) {
	was, is := shareOf(old), shareOf(current)
	if was == is {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(was, -1)
	p.add(is, 1)
}

func (p *progress) add(s share, sign int) {
	if s == (share{}) {
		return
	}
	sum := p.finished[s.key]
	sum.all, sum.first = sum.all+sign*s.all, sum.first+sign*s.first
	if p.finished[s.key] = sum; sum.all == 0 {
		delete(p.finished, s.key)
	}
	if !p.due.Has(s.owner) {
		p.due.Insert(s.owner)
		time.AfterFunc(progressDelay, func() {
			p.mu.Lock()
			p.due.Delete(s.owner)
			p.mu.Unlock()
			p.changed(s.owner)
		})
	}
}

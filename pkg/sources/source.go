// Package sources turns the many ways of declaring a gang into one model. Each
// way is a Source in a folder of its own; package builtin lists them.
package sources

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources/watch"
)

// Source is one way of declaring a gang.
type Source interface {
	// Declare says what gang a pod belongs to. It reads only caches, and names
	// each object that it looks for, found or not, with Query.DependOn.
	Declare(q *Query) Answer
	// HasSynced reports whether the source's caches are filled.
	HasSynced() bool
}

// OwnerSource is a Source whose objects own pods.
type OwnerSource interface {
	Source
	// Owner looks up a pod's controller. It returns nil and no error for a kind
	// that it does not know.
	Owner(q *Query, controller gang.Ref) (*Owner, error)
}

// NamedSource is a Source whose objects pods name without a UID.
type NamedSource interface {
	Source
	// Serves reports whether the object is of the source's kind.
	Serves(object gang.Ref) bool
	// Live reads an object's revision from the API server.
	Live(ctx context.Context, object gang.Ref) (watch.Revision, error)
}

// ConditionSource is a NamedSource whose objects take a condition from the scheduler.
type ConditionSource interface {
	NamedSource
	// SetCondition records that a gang has started or why it has not. The source
	// fills in the condition's type.
	SetCondition(ctx context.Context, group gang.Ref, condition metav1.Condition) error
}

// QueueSource is a Source for a queue that decides the order of its own work.
type QueueSource interface {
	Source
	// Admitted reports whether the pod was let in by the queue.
	Admitted(pod *v1.Pod) bool
}

// Amender is a Source that knows more of some members than the source that has declared their gang.
type Amender interface {
	Source
	// Amend is called for every member, once Muster's keys have been applied. It must copy a slice before it changes one.
	Amend(q *Query, d *gang.Declaration)
}

// Ranker is a Source whose operator numbers its pods in labels.
type Ranker interface {
	Source
	// Rank reads those labels, whichever source has declared the gang. It returns false if the pod lacks them.
	Rank(q *Query) (gang.MemberRank, bool)
}

// Env is what a Source is built from.
type Env struct {
	Dynamic   dynamic.Interface
	Informers informers.SharedInformerFactory
	// Changed must be called when an object that pods may depend on has changed.
	Changed func(watch.Key)
}

// Factory builds a Source, which runs until the context ends.
type Factory func(ctx context.Context, env Env) (Source, error)

// Query is a pod that is being looked up.
type Query struct {
	Pod *v1.Pod
	// Controller is the pod's controller, of whatever kind, or zero.
	Controller gang.Ref
	// Owner describes the controller, if a source knows its kind.
	Owner *Owner
	// Ours is set when the pod asks for Muster.
	Ours bool

	dependencies []watch.Key
	// withKeys is nil until the owners are known. Then it has those of the keyObjects that have any key.
	withKeys []metav1.Object
}

// DependOn records that the answer changes when the object does.
func (q *Query) DependOn(key watch.Key) {
	q.dependencies = append(q.dependencies, key)
}

// Answer is what a Source says about a pod.
type Answer struct {
	declaration gang.Declaration
	// final is set when later sources are not asked.
	final  bool
	member bool
	// outside is set when keys that only apply to a gang are ignored, and not an error.
	outside bool
}

// Pass leaves the pod to the next source.
func Pass() Answer { return Answer{} }

// Alone says that the pod has no gang, whatever later sources would say.
func Alone() Answer { return Answer{final: true} }

// Outside says that the pod has no gang, although other pods of its owner may have one.
// Unlike with Alone, it is no error that it has keys which only apply to a gang.
func Outside() Answer { return Answer{final: true, outside: true} }

// Member says that the pod belongs to a gang.
func Member(d gang.Declaration) Answer { return Answer{declaration: d, final: true, member: true} }

// Stopped says that the pod belongs to a gang that cannot start until a problem is solved.
func Stopped(id gang.ID, problem gang.Wait) Answer {
	return Member(gang.Declaration{Gang: id, Problem: problem})
}

// LookupFailed stops a gang with the error of a lookup. The reason is InvalidValue
// if the object exists but is invalid, and else the given one.
func LookupFailed(id gang.ID, reason gang.Reason, err error) Answer {
	if errors.Is(err, watch.ErrInvalid) {
		reason = gang.InvalidValue
	}
	return Stopped(id, gang.Wait{Reason: reason, Cause: err.Error()})
}

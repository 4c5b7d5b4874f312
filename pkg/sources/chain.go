package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources/watch"
)

// Chain asks sources in their order of precedence.
type Chain struct {
	sources []Source
	ours    func(*v1.Pod) bool
}

// NewChain builds the sources. The function ours tells which pods ask for Muster.
func NewChain(ctx context.Context, env Env, ours func(*v1.Pod) bool, factories ...Factory) (*Chain, error) {
	c := &Chain{ours: ours}
	for _, factory := range factories {
		source, err := factory(ctx, env)
		if err != nil {
			return nil, err
		}
		c.sources = append(c.sources, source)
	}
	return c, nil
}

// HasSynced reports whether every source's caches are filled.
func (c *Chain) HasSynced() bool {
	for _, source := range c.sources {
		if !source.HasSynced() {
			return false
		}
	}
	return true
}

// Resolution is all that the sources have to say about a pod.
type Resolution struct {
	// Member is false for a pod without a gang.
	Member      bool
	Declaration gang.Declaration
	// Ours is set when the pod asks for Muster.
	Ours bool
	// Lifespan and Queued are set for any pod. Queued says that a job queue such as Kueue has admitted it.
	Lifespan gang.Lifespan
	Queued   bool
	// Dependencies are the objects whose change may change this resolution.
	Dependencies []watch.Key
}

// Resolve finds the gang of a pod.
func (c *Chain) Resolve(pod *v1.Pod) Resolution {
	q := &Query{Pod: pod, Controller: ControllerOf(pod), Ours: c.ours(pod)}
	answer := c.ask(q)
	r := Resolution{Member: answer.member, Declaration: answer.declaration, Ours: q.Ours, Dependencies: q.dependencies}
	r.Lifespan, _ = q.lifespan() // ask has reported a bad value.
	if q.Owner != nil {
		r.Declaration.Headcount, r.Declaration.Tenure = q.Owner.Headcount, q.Owner.Tenure
		r.Declaration.Tenure.Known, r.Declaration.Tenure.Unedited = true, true
	}
	for owner := range q.Owners() {
		d := &r.Declaration
		d.Outdated = d.Outdated || owner.Outdated
		d.Tenure.Finishing = d.Tenure.Finishing || owner.Object.GetDeletionTimestamp() != nil
		d.Tenure.Unedited = d.Tenure.Unedited && owner.Object.GetGeneration() == 1
	}
	for _, source := range c.sources {
		if queue, ok := source.(QueueSource); ok && queue.Admitted(pod) {
			r.Queued = true
		}
	}
	return r
}

func (c *Chain) ask(q *Query) Answer {
	if err := c.findOwners(q); err != nil {
		return LookupFailed(q.Self(), gang.OwnerNotFound, err)
	}
	q.withKeys = slices.DeleteFunc(q.keyObjects(), hasNoKeys)
	answer := c.declare(q)
	problem := q.commonProblem(answer)
	if answer.member {
		if err := cmp.Or(q.addConstraints(&answer.declaration), c.addRank(q, &answer.declaration)); err != nil {
			problem = cmp.Or(problem, Invalid(err))
		}
		c.amend(q, &answer.declaration)
	} else if err := q.checkNoConstraints(); err != nil && !answer.outside {
		problem = cmp.Or(problem, Invalid(err))
	}
	if !problem.IsZero() {
		if !answer.member {
			return Stopped(q.Self(), problem)
		}
		answer.declaration.Problem = problem
	}
	return answer
}

func (c *Chain) declare(q *Query) Answer {
	for _, source := range c.sources {
		if answer := source.Declare(q); answer.final {
			return answer
		}
	}
	return Pass()
}

func (c *Chain) amend(q *Query, d *gang.Declaration) {
	for _, source := range c.sources {
		if amender, ok := source.(Amender); ok {
			amender.Amend(q, d)
		}
	}
	d.Expected = c.plannable(q, d)
}

// commonProblem returns what keeps a pod from being scheduled, whichever source has answered.
func (q *Query) commonProblem(answer Answer) gang.Wait {
	_, err := q.lifespan()
	if err := cmp.Or(q.checkKeys(), err); err != nil {
		return Invalid(err)
	}
	for owner := range q.Owners() {
		// The owner is about to delete the pod, or our copy of it is out of date.
		if owner.Suspended {
			return gang.Waitf(gang.OwnerSuspended, "%s %q wants no pods at present", owner.Kind, owner.Name)
		}
	}
	if answer.final {
		return gang.Wait{}
	}
	switch minimum, err := q.MinCount(); {
	case err != nil:
		return Invalid(err)
	case minimum > 1:
		return gang.Waitf(gang.InvalidValue, "%s is %s, but nothing says which pods belong together; set %s too",
			gang.KeyMinCount, minimum, gang.KeyGang)
	}
	return gang.Wait{}
}

// ErrOutdated means that a declaration was read from an object that has since changed.
var ErrOutdated = errors.New("has changed")

// Confirm checks with the API server that a declaration was read from the current
// object. Pods and groups arrive on different watches, so new pods can be seen
// while the cache still holds an old group of the same name.
func (c *Chain) Confirm(ctx context.Context, rev gang.ObjectRevision) error {
	source, ok := sourceOf[NamedSource](c, rev.Ref)
	if !ok {
		return nil
	}
	live, err := source.Live(ctx, rev.Ref)
	if apierrors.IsNotFound(err) || err == nil && string(live) != rev.Revision {
		return fmt.Errorf("%s %q %w", rev.Kind, rev.Name, ErrOutdated)
	}
	return err
}

// SetCondition writes a condition to the object of a gang, if its kind takes one.
func (c *Chain) SetCondition(ctx context.Context, object gang.Ref, condition metav1.Condition) error {
	if source, ok := sourceOf[ConditionSource](c, object); ok && object.UID != "" {
		return source.SetCondition(ctx, object, condition)
	}
	return nil
}

func sourceOf[S NamedSource](c *Chain, object gang.Ref) (S, bool) {
	for _, source := range c.sources {
		if named, ok := source.(S); ok && named.Serves(object) {
			return named, true
		}
	}
	var none S
	return none, false
}

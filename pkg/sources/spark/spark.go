// Package spark reads spark-operator's SparkApplications, and knows the pods of a plain spark-submit by their labels.
//
// A driver makes its executors, so it is a gang of its own that expects them. They are another, with a minimum
// of one unless the user asks for more: Spark works with any number, and its code may ask for fewer than its spec.
// Without such a minimum, an executor that the driver does not expect has no gang, so that it may preempt for itself.
package spark

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	roleLabel       = "spark-role"
	appNameLabel    = "sparkoperator.k8s.io/app-name"
	submissionLabel = "sparkoperator.k8s.io/submission-id"
	executorIDLabel = "spark-exec-id"

	driverRole   = "driver"
	executorRole = "executor"
)

var (
	kind    = schema.GroupVersionKind{Group: "sparkoperator.k8s.io", Version: "v1beta2", Kind: "SparkApplication"}
	podKind = v1.SchemeGroupVersion.WithKind("Pod")
)

type source struct {
	sources.Custom[application, *application]
}

var _ sources.Amender = source{}

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := source{sources.NewCustom[application](ctx, env, kind, "sparkapplications")}
	s.Optional = true
	return s, nil
}

func isExecutor(pod *v1.Pod) bool { return pod.Labels[roleLabel] == executorRole }

// Owner implements sources.OwnerSource. An executor's controller is the driver's pod, for which the application stands.
func (s source) Owner(q *sources.Query, controller gang.Ref) (owner *sources.Owner, err error) {
	if sources.Is(controller, podKind) {
		owner = s.ownerByLabel(q)
	} else {
		owner, err = s.Custom.Owner(q, controller)
	}
	if owner == nil || q.Owner != nil {
		return owner, err
	}
	if p := owner.Object.(*application).pods; p != nil && isExecutor(q.Pod) {
		owner.Headcount, owner.Template = gang.Replicas{Full: p.all(), Now: p.all()}, withCurrentLabels(q.Pod, p.executor)
	} else if p != nil {
		owner.Template = withCurrentLabels(q.Pod, p.driver)
	}
	return owner, nil
}

// withCurrentLabels lets an edit of an application's labels win over the copies on its pods, which the operator never updates.
func withCurrentLabels(pod *v1.Pod, current *v1.PodTemplateSpec) metav1.Object {
	labels := maps.Clone(current.Labels)
	for key, value := range pod.Labels {
		labels[key] = cmp.Or(labels[key], value)
	}
	return &metav1.ObjectMeta{Labels: labels, Annotations: pod.Annotations}
}

// ownerByLabel returns the application of an executor that no other known owner has made, or nil.
func (s source) ownerByLabel(q *sources.Query) *sources.Owner {
	ref := gang.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: q.Pod.Namespace, Name: q.Pod.Labels[appNameLabel]}
	if ref.Name == "" || q.Owner != nil || !isExecutor(q.Pod) {
		return nil
	}
	owner, err := s.Custom.Owner(q, ref)
	if err != nil || owner == nil {
		return nil // A label is too weak a tie to make the pod wait.
	}
	ref.UID = owner.Object.GetUID()
	owner.Ref = ref
	return owner
}

// applicationOf returns nil for a pod that is not the driver or an executor of a known application.
func (s source) applicationOf(q *sources.Query) (*sources.Owner, *application) {
	owner := q.Owner
	if q.Controller.UID == "" {
		owner = s.ownerByLabel(q) // In client mode the driver has no pod.
	}
	if owner == nil {
		return nil, nil
	}
	app, _ := owner.Object.(*application)
	return owner, app
}

// executorsOf identifies the gang of a submission's executors. Those of the last may still be there when it is retried.
func executorsOf(app gang.Ref, pod *v1.Pod) gang.ID {
	if submission := pod.Labels[submissionLabel]; submission != "" {
		return gang.ID{Ref: app, Part: fmt.Sprintf("executors %.8s", submission)}
	}
	return gang.ID{Ref: app, Part: "executors"}
}

func (s source) Declare(q *sources.Query) sources.Answer {
	owner, app := s.applicationOf(q)
	switch {
	case app == nil:
		return sources.Pass()
	case !isExecutor(q.Pod):
		return q.InferSingle(sources.Stage{Gang: gang.ID{Ref: owner.Ref}, Finite: true})
	}
	id := executorsOf(owner.Ref, q.Pod)
	switch minimum, err := q.MinCount(); {
	case err != nil:
		return sources.Stopped(id, sources.Invalid(err))
	case minimum == 1, minimum == gang.Unstated && !app.expects(q) && !refinesGang(q):
		return sources.Outside()
	case minimum == gang.Unstated:
		return sources.Member(gang.Declaration{Gang: id, Min: 1, Inferred: true})
	default:
		return sources.Member(gang.Declaration{Gang: id, Min: minimum})
	}
}

// Amend implements sources.Amender, since a PodGroup or Muster's labels may have declared the gang.
func (s source) Amend(q *sources.Query, d *gang.Declaration) {
	owner, app := s.applicationOf(q)
	var p *pods
	if app != nil {
		p = app.pods
	}
	switch role := q.Pod.Labels[roleLabel]; {
	case role == driverRole:
		advise(q, d, driverAdvice)
	case role == executorRole && p == nil:
		advise(q, d, executorAdvice)
	case role == executorRole:
		advise(q, d, p.advice(d.Min))
	}
	if p == nil || !p.direct {
		return
	}
	// The operator's own total lacks GPUs, overhead, and any memory that is given in Java's units.
	d.Room = nil
	if isExecutor(q.Pod) {
		d.Set = executorRole
	} else {
		d.Expected = p.expected(q, owner.Ref, d)
	}
}

// advise adds to the message that the gang has while it lacks pods.
func advise(q *sources.Query, d *gang.Declaration, advice string) {
	headcount := &d.Headcount
	if q.Owner != nil {
		headcount = &q.Owner.Headcount
	}
	if headcount.Owner == "" { // The text is only read from an owner's count, so the pod counts itself.
		*headcount = gang.Replicas{Owner: q.Pod.UID, Full: 1, Now: 1}
	}
	headcount.Staged = cmp.Or(headcount.Staged, advice)
}

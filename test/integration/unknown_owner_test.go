package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const placedOneByOne = "PlacedOneByOne"

// experiment creates an object of a kind that Muster does not know.
func (f *fixture) experiment(name, labels, spec string) owner {
	f.t.Helper()
	f.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: experiments.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Experiment, plural: experiments}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: example.com/v1, kind: Experiment, metadata: {name: %s, labels: {%s}}, spec: {%s}}`, name, labels, spec)
	object, err := f.dynamic.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "experiments"}).
		Namespace(f.namespace).Get(f.ctx, name, metav1.GetOptions{})
	f.must(err)
	return owner{APIVersion: "example.com/v1", Kind: "Experiment", Name: name, UID: object.GetUID(), Controller: new(true)}
}

func (f *fixture) letMusterGetExperiments() {
	f.t.Helper()
	f.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: owners}, rules: [{apiGroups: [example.com], resources: [experiments], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: owners}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: owners},
  subjects: [{kind: ServiceAccount, name: muster-scheduler, namespace: muster-system}]}`)
	f.eventually(func() error {
		review, err := f.Client.AuthorizationV1().SubjectAccessReviews().Create(f.ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:muster-system:muster-scheduler",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Group: "example.com", Resource: "experiments", Namespace: f.namespace},
		}}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			err = fmt.Errorf("the right has no effect: %s", review.Status.Reason)
		}
		return err
	})
}

func TestUnknownOwnerThatAsksForAGangIsToldOnceWhichLabelsMakeOne(t *testing.T) {
	f := newFixture(t)
	var reads atomic.Int64
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.Contains(r.URL.Path, "/experiments/") {
			reads.Add(1)
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, "cpu=32")
	const policy = "runPolicy: {schedulingPolicy: {minAvailable: 3}}"

	// Owners are looked at in order, so an Event shows that the earlier ones have been.
	f.pods("unread", 2, f.experiment("unread", "", policy).owns).runs(2)
	f.pods("shown", 2, f.experiment("shown", "", "").owns, annotation("gang.scheduling.koordinator.sh/min-available", "2")).runs(2)
	f.event("Experiment/shown", placedOneByOne, "their gang.scheduling.koordinator.sh/min-available", "muster.dev/gang=shown muster.dev/min-count=2")
	if n := reads.Load(); n > 0 {
		t.Errorf("Muster has tried %d times to read what it may not", n)
	}

	f.letMusterGetExperiments()
	f.pods("quiet", 2, f.experiment("quiet", "", "").owns).runs(2)
	f.pods("declined", 2, f.experiment("declined", "", policy).owns, label("muster.dev/min-count", "1")).runs(2)
	train := f.pods("train", 3, f.experiment("train", "", policy).owns)
	train.runs(3)
	keyed := f.experiment("keyed", `muster.dev/min-count: "2"`, "")
	f.jobOf(keyed, "first", 1).runs(1)
	f.jobOf(keyed, "second", 1).runs(1)
	f.event("Experiment/train", placedOneByOne, "spec.runPolicy.schedulingPolicy has no effect", "muster.dev/gang=train muster.dev/min-count=3")
	f.event("Experiment/keyed", placedOneByOne, "muster.dev/gang=keyed muster.dev/min-count=2")
	if n := reads.Load(); n != 3 {
		t.Errorf("three owners took %d reads", n)
	}

	f.muster.Kill()
	f.startMuster()
	train.add(1)
	train.runs(4)
	f.pods("last", 1, f.experiment("last", "", policy).owns).runs(1)
	f.event("Experiment/last", placedOneByOne)
	for name, want := range map[string]int{"unread": 0, "quiet": 0, "declined": 0, "shown": 1, "train": 1, "keyed": 1} {
		if notes := f.notes("Experiment/"+name, placedOneByOne); len(notes) != want {
			t.Errorf("%s has the Events %q, want %d", name, notes, want)
		}
	}

	f.pods("advised", 2, f.experiment("advised", "", policy).owns, inGang("advised", 3)).waits(2, "MembersMissing", "only 2 of 3")
}

func TestOwnerOfAKindThatMusterMayNotReadIsToldSo(t *testing.T) {
	f := newFixture(t, operators)
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/tfjobs") {
			http.Error(w, "no access", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, "cpu=3")
	tfJob := func(name string) owner {
		f.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: %s}, spec: {tfReplicaSpecs: {}}}`, name)
		return f.owner("tfjob/" + name)
	}
	f.pods("single", 1, tfJob("single").owns).runs(1)
	f.pods("train", 3, tfJob("train").owns).runs(2)
	f.event("TFJob/train", placedOneByOne, "Muster may not read tfjobs.kubeflow.org", "muster.dev/gang=train")
	if notes := f.notes("TFJob/single", placedOneByOne); len(notes) > 0 {
		t.Errorf("the owner of one pod is told %q", notes)
	}
}

package builtin

import (
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	scheduling "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

func succeeded(n int32) edit  { return func(o object) { o.(*batchv1.Job).Status.Succeeded = n } }
func generation(n int64) edit { return func(o object) { o.SetGeneration(n) } }

func scheduled(status metav1.ConditionStatus, message string) metav1.Condition {
	return metav1.Condition{Type: "PodGroupInitiallyScheduled", Status: status, Message: message}
}

func withCondition(condition metav1.Condition) edit {
	return func(o object) { o.(*scheduling.PodGroup).Status.Conditions = []metav1.Condition{condition} }
}

func TestAPodIsResolvedAgainWhenItsGangChanges(t *testing.T) {
	annotated := func(o object) { o.SetAnnotations(map[string]string{"muster.dev/min-count": "1"}) }
	ready := func(o object) { o.(*batchv1.Job).Status.Ready = new(int32(1)) }
	for name, tc := range map[string]struct {
		given objects
		pod   *v1.Pod
		put   object
		quiet bool
	}{
		"its native group appears":     {pod: pod(inNative), put: nativeGroup(2)},
		"its x-k8s group appears":      {pod: pod(inSig), put: sigGroup(2)},
		"its Workload appears":         {pod: pod(inPattern), put: urgentWorkload()},
		"its Workload's class appears": {given: objects{urgentWorkload()}, pod: pod(inPattern), put: urgentClass()},
		"its Job appears":              {pod: pod(ofTrain), put: trainJob(4, 4)},
		"the minimum is corrected":     {given: objects{nativeGroup(4)}, pod: pod(inNative), put: nativeGroup(2)},
		"its Job is resumed":           {given: objects{trainJob(4, 4, suspended)}, pod: pod(ofTrain), put: trainJob(4, 4, generation(2))},
		"its Job opts out by label":    {given: objects{trainJob(4, 4)}, pod: pod(ofTrain), put: trainJob(4, 4, minCount("1"))},
		"or by annotation":             {given: objects{trainJob(4, 4)}, pod: pod(ofTrain), put: trainJob(4, 4, annotated)},
		"its Job has less work left":   {given: objects{trainJob(4, 4)}, pod: pod(ofTrain), put: trainJob(4, 4, succeeded(1))},

		"not of a sibling that turns ready": {given: objects{trainJob(4, 4)}, pod: pod(ofTrain), put: trainJob(4, 4, ready), quiet: true},
		"not of its group's status": {
			given: objects{nativeGroup(2)}, pod: pod(inNative), put: nativeGroup(2, withCondition(scheduled("False", ""))), quiet: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := start(t, tc.given...)
				before := c.Resolve(tc.pod)
				if woken := c.wakes(tc.pod, tc.put); woken == tc.quiet {
					t.Errorf("woken: %t", woken)
				}
				if after := c.Resolve(tc.pod); (cmp.Equal(before.Declaration, after.Declaration)) != tc.quiet {
					t.Errorf("the declaration went from %+v to %+v", before.Declaration, after.Declaration)
				}
			})
		})
	}
}

func TestConfirm(t *testing.T) {
	busy := apierrors.NewServiceUnavailable("busy")
	for name, tc := range map[string]struct {
		// then happens after the pod has been resolved from a native group of 2.
		then object
		// get is the API server's error.
		get, want error
	}{
		"only the status has moved":         {then: nativeGroup(2, withCondition(scheduled("False", "")))},
		"the minimum has changed":           {then: nativeGroup(3), want: sources.ErrOutdated},
		"the group was made again":          {then: nativeGroup(2, remade), want: sources.ErrOutdated},
		"the group is being deleted":        {then: nativeGroup(2, deleting), want: sources.ErrOutdated},
		"the group is gone":                 {get: apierrors.NewNotFound(scheduling.Resource("podgroups"), "native"), want: sources.ErrOutdated},
		"a failed read is not a lost group": {get: busy, want: busy},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := start(t, nativeGroup(2))
				rev := c.Resolve(pod(inNative)).Declaration.Basis
				if tc.then != nil {
					c.put(tc.then)
				}
				c.dynamic.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return tc.get != nil, nil, tc.get })
				if err := c.Confirm(t.Context(), rev); !errors.Is(err, tc.want) {
					t.Errorf("got %v, want %v", err, tc.want)
				}
			})
		})
	}
}

func TestConfirmAsksForTheKindThatThePodNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, sigGroup(2), newWorkload(template("workers", 2)), trainJob(2, 2))
		revisions := []gang.ObjectRevision{c.Resolve(pod(inSig)).Declaration.Basis, c.Resolve(pod(inPattern, ofTrain)).Declaration.Basis}
		for _, rev := range revisions {
			must(t, c.Confirm(t.Context(), rev))
		}
		c.put(sigGroup(3))
		c.put(newWorkload(template("workers", 3)))
		for _, rev := range revisions {
			if err := c.Confirm(t.Context(), rev); !errors.Is(err, sources.ErrOutdated) {
				t.Errorf("%+v has changed, but got %v", rev.Ref, err)
			}
		}
	})
}

func TestSetCondition(t *testing.T) {
	noRoom, started := scheduled("False", "no room"), scheduled("True", "started")
	observed := noRoom
	observed.ObservedGeneration = 3
	for name, tc := range map[string]struct {
		group object
		gang  gang.ID
		set   metav1.Condition
		want  []metav1.Condition
	}{
		"a wait is written with the generation": {group: nativeGroup(2, generation(3)), gang: nativeID, set: noRoom, want: []metav1.Condition{observed}},
		"a start replaces a wait":               {group: nativeGroup(2, withCondition(noRoom)), gang: nativeID, set: started, want: []metav1.Condition{started}},
		"the same wait is not written twice":    {group: nativeGroup(2, withCondition(noRoom)), gang: nativeID, set: noRoom},
		"true never reverts":                    {group: nativeGroup(2, withCondition(started)), gang: nativeID, set: noRoom},
		"a successor is left alone":             {group: nativeGroup(2, remade), gang: nativeID, set: started},
		"an x-k8s group takes no condition":     {group: sigGroup(2), gang: sigID, set: started},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := start(t, tc.group)
				var written []metav1.Condition
				c.dynamic.PrependReactor("patch", "podgroups", func(action clienttesting.Action) (bool, runtime.Object, error) {
					if action.GetSubresource() != "status" {
						t.Error("the group's spec was written")
					}
					var group scheduling.PodGroup
					must(t, json.Unmarshal(action.(clienttesting.PatchAction).GetPatch(), &group))
					for _, condition := range group.Status.Conditions {
						condition.LastTransitionTime = metav1.Time{}
						written = append(written, condition)
					}
					return true, nil, nil
				})
				tc.set.Type = "" // The source knows its own.
				must(t, c.SetCondition(t.Context(), tc.gang.Ref, tc.set))
				if diff := cmp.Diff(tc.want, written); diff != "" {
					t.Errorf("written (-want +got):\n%s", diff)
				}
			})
		})
	}
}

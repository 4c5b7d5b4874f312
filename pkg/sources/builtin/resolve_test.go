package builtin

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1alpha3 "k8s.io/api/scheduling/v1alpha3"
	scheduling "k8s.io/api/scheduling/v1beta1"

	"muster.dev/muster/pkg/gang"
)

// testCase is a pod among some objects, and the gang that it should have.
// Without a gang, the pod should be scheduled as usual.
type testCase struct {
	given objects
	pod   *v1.Pod

	gang     gang.ID
	min      gang.Minimum
	inferred bool
	priority gang.Priority
	reason   gang.Reason
	// says is part of the cause of the wait.
	says string
}

func runCases(t *testing.T, cases map[string]testCase) {
	for name, s := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				resolved := start(t, s.given...).Resolve(s.pod)
				if want := s.gang != (gang.ID{}); resolved.Member != want {
					t.Errorf("member: %t, want %t", resolved.Member, want)
				}
				got := resolved.Declaration
				if !strings.Contains(got.Problem.Cause, s.says) {
					t.Errorf("the cause %q lacks %q", got.Problem.Cause, s.says)
				}
				got.Problem.Cause, got.Basis, got.Headcount, got.Tenure = "", gang.ObjectRevision{}, gang.Replicas{}, gang.RestartInfo{}
				want := gang.Declaration{Gang: s.gang, Min: s.min, Inferred: s.inferred, Priority: s.priority, Problem: gang.Wait{Reason: s.reason}}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("declaration (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func idOf(o object) gang.ID {
	apiVersion, kind := o.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return gang.ID{Ref: gang.Ref{APIVersion: apiVersion, Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID()}}
}

// missingID is the gang of pods whose object is missing.
func missingID(id gang.ID) gang.ID {
	id.UID = ""
	return id
}

var (
	nativeID   = idOf(nativeGroup(1))
	sigID      = idOf(sigGroup(1))
	workloadID = idOf(newWorkload())
	trainID    = idOf(trainJob(1, 1))
	podID      = idOf(pod())
	ringID     = gang.ID{Ref: gang.Ref{Namespace: namespace, Name: "ring"}}
)

func TestPrecedence(t *testing.T) {
	all := objects{nativeGroup(2), sigGroup(3), newWorkload(template("workers", 4)), trainJob(6, 6, minCount("5"))}
	runCases(t, map[string]testCase{
		"a native group comes first": {given: all, pod: pod(ofTrain, inRing, inPattern, inSig, inNative), gang: nativeID, min: 2},
		"then an x-k8s group":        {given: all, pod: pod(ofTrain, inRing, inPattern, inSig), gang: sigID, min: 3},
		"then a Workload":            {given: all, pod: pod(ofTrain, inRing, inPattern), gang: trainID, min: 4},
		"then the gang label":        {given: all, pod: pod(ofTrain, inRing), gang: ringID, min: 5},
		"then the owner":             {given: all, pod: pod(ofTrain), gang: trainID, min: 5},
		"and else there is no gang":  {given: all, pod: pod()},
		"a missing group does not give way to the label": {
			pod: pod(inNative, inRing, minCount("1")), gang: missingID(nativeID), reason: gang.PodGroupNotFound,
		},
	})
}

func TestLabels(t *testing.T) {
	elsewhere := gang.ID{Ref: gang.Ref{Namespace: "other", Name: "ring"}}
	runCases(t, map[string]testCase{
		"a gang is of one namespace":               {pod: pod(inRing, minCount("3"), inNamespace("other")), gang: elsewhere, min: 3},
		"a member may leave the minimum to others": {pod: pod(inRing), gang: ringID},
		"a Job's labels stand for its pods":        {given: objects{trainJob(2, 2, inRing, minCount("all"))}, pod: pod(ofTrain), gang: ringID, min: gang.All},
		"a minimum of one needs no gang":           {pod: pod(minCount("1"))},
		"a bad minimum stops the whole gang": {
			pod: pod(inRing, minCount("three")), gang: ringID, reason: gang.InvalidValue, says: `muster.dev/min-count is "three"`,
		},
		"a minimum without a gang is not ignored": {
			pod: pod(minCount("3")), gang: podID, reason: gang.InvalidValue, says: "set muster.dev/gang too",
		},
		"nor is a bad one": {pod: pod(minCount("0")), gang: podID, reason: gang.InvalidValue, says: `is "0"`},
		"an empty name stops only that pod": {
			pod: pod(label("muster.dev/gang", "")), gang: podID, reason: gang.InvalidValue, says: `muster.dev/gang is ""`,
		},
		"a misspelt key does not place a member alone": {
			pod: pod(label("muster.dev/gnag", "ring")), gang: podID, reason: gang.InvalidValue,
			says: "muster.dev/gnag is not a known key; the keys are muster.dev/gang, ",
		},
		"a misspelt key on the owner stops the pod's gang": {
			given: objects{trainJob(2, 2, label("muster.dev/mincount", "2"))}, pod: pod(ofTrain, inRing),
			gang: ringID, reason: gang.InvalidValue, says: "muster.dev/mincount",
		},
	})
}

func TestJobs(t *testing.T) {
	member := pod(ofTrain)
	volcanoJob := build(&batchv1.Job{}, "batch.volcano.sh/v1alpha1", "Job", "train", nil)
	runCases(t, map[string]testCase{
		"all pods run at once":           {given: objects{trainJob(2, 2)}, pod: member, gang: trainID, min: gang.All, inferred: true},
		"parallelism to spare":           {given: objects{trainJob(8, 4)}, pod: member, gang: trainID, min: gang.All, inferred: true},
		"one completion is no gang":      {given: objects{trainJob(4, 1)}, pod: member},
		"waves are no gang":              {given: objects{trainJob(4, 5)}, pod: member},
		"a work queue is no gang":        {given: objects{trainJob(4, 0)}, pod: member},
		"waves ask to be a gang":         {given: objects{trainJob(4, 5, minCount("all"))}, pod: member, gang: trainID, min: gang.All},
		"a work queue asks to be a gang": {given: objects{trainJob(4, 0, minCount("4"))}, pod: member, gang: trainID, min: 4},
		"a Job opts out":                 {given: objects{trainJob(4, 4, minCount("1"))}, pod: member},
		"a Job of another API group":     {given: objects{trainJob(4, 4)}, pod: pod(ownedBy(volcanoJob))},
		"a minimum that the Job never reaches": {
			given: objects{trainJob(8, 4, minCount("5"))}, pod: member, gang: trainID, reason: gang.InvalidValue, says: "never runs more than 4 pods",
		},
		"the pod is seen before its Job": {pod: member, gang: trainID, reason: gang.OwnerNotFound, says: `Job "train" does not exist`},
		"the Job was made again": {
			given: objects{trainJob(1, 1, remade)}, pod: member, gang: trainID, reason: gang.OwnerNotFound, says: "another of the same name",
		},
		"the Job is suspended": {
			given: objects{trainJob(4, 4, suspended)}, pod: member, gang: trainID, min: gang.All, inferred: true, reason: gang.OwnerSuspended,
		},
		"the Job is scaled to zero": {given: objects{trainJob(0, 4)}, pod: member, gang: trainID, reason: gang.OwnerSuspended},
	})
}

func TestPodGroups(t *testing.T) {
	class := func(name string, value int32) edit {
		return func(o object) {
			spec := &o.(*scheduling.PodGroup).Spec
			spec.PriorityClassName, spec.Priority = name, &value
		}
	}
	asksForBasic := func(o object) {
		o.(*batchv1.Job).Spec.Scheduling = &batchv1.JobSchedulingConfiguration{
			SchedulingPolicy: &schedulingv1alpha3.WorkloadPodGroupSchedulingPolicy{Basic: &schedulingv1alpha3.WorkloadPodGroupBasicSchedulingPolicy{}},
		}
	}
	runCases(t, map[string]testCase{
		"a group's class gives the priority, even zero": {
			given: objects{nativeGroup(2, class("none", 0))}, pod: pod(inNative), gang: nativeID, min: 2, priority: gang.Priority{Set: true},
		},
		"so does a priority without a class": {
			given: objects{nativeGroup(2, class("", -5))}, pod: pod(inNative), gang: nativeID, min: 2, priority: gang.Priority{Value: -5, Set: true},
		},
		"a user's basic group opts a Job out": {given: objects{trainJob(4, 4), nativeGroup(0)}, pod: pod(ofTrain, inNative)},
		"so does one that the Job asked for":  {given: objects{trainJob(4, 4, asksForBasic), nativeGroup(0, ofTrain)}, pod: pod(ofTrain, inNative)},
		"one that the Job controller made unasked does not": {
			given: objects{trainJob(4, 4), nativeGroup(0, ofTrain)}, pod: pod(ofTrain, inNative), gang: trainID, min: gang.All, inferred: true,
		},
		"a group of another namespace": {
			given: objects{nativeGroup(2, inNamespace("other"))}, pod: pod(inNative),
			gang: missingID(nativeID), reason: gang.PodGroupNotFound, says: `PodGroup "native" does not exist`,
		},
		"a group that is being deleted": {
			given: objects{nativeGroup(2, deleting)}, pod: pod(inNative), gang: missingID(nativeID), reason: gang.PodGroupNotFound, says: "is being deleted",
		},
		"minMember is left out": {given: objects{sigGroup(0)}, pod: pod(inSig), gang: sigID, min: 1},
		"minMember is too large": {
			given: objects{sigGroup(100_001)}, pod: pod(inSig), gang: sigID, reason: gang.InvalidValue, says: "minMember is 100001; it must be from 1 to 100000",
		},
	})
}

func TestNameReuse(t *testing.T) {
	foreign := func(o object) { o.(*v1.Pod).Spec.SchedulerName = "default-scheduler" }
	earlier := epoch.Add(-time.Second)
	runCases(t, map[string]testCase{
		"a pod that was bound for an earlier group": {
			given: objects{sigGroup(2)}, pod: pod(inSig, boundAt(earlier)), gang: missingID(sigID), reason: gang.PodGroupNotFound,
		},
		"a pod that was bound in its group's first second": {given: objects{sigGroup(2)}, pod: pod(inSig, boundAt(epoch)), gang: sigID, min: 2},
		"another scheduler did not wait for the group":     {given: objects{sigGroup(2)}, pod: pod(inSig, boundAt(earlier), foreign), gang: sigID, min: 2},
		"a new Job's pod meets the old Job's group": {
			given: objects{trainJob(4, 4, remade), sigGroup(2, ofTrain)}, pod: pod(inSig, ownedBy(trainJob(4, 4, remade))),
			gang: missingID(sigID), reason: gang.PodGroupNotFound,
		},
		"a pod that the new group owns meets the old one": {
			given: objects{sigGroup(2)}, pod: pod(inSig, ownedBy(sigGroup(4, remade))), gang: missingID(sigID), reason: gang.PodGroupNotFound,
		},
	})
}

func TestWorkloads(t *testing.T) {
	one, two := newWorkload(template("workers", 3)), newWorkload(template("driver", 0), template("workers", 3))
	as := func(name string) edit { return label("muster.dev/workload-template", name) }
	replicas := build(&v1.ReplicationController{}, "v1", "ReplicationController", "web", nil)
	selfPromoted := template("workers", 3)
	selfPromoted.Priority = new(int32(2_000_000_000))
	runCases(t, map[string]testCase{
		"bare pods are one gang":                      {given: objects{one}, pod: pod(inPattern), gang: workloadID, min: 3},
		"an owner of any kind is a gang of its own":   {given: objects{one}, pod: pod(inPattern, ownedBy(replicas)), gang: idOf(replicas), min: 3},
		"each of several templates is a gang":         {given: objects{two}, pod: pod(inPattern, as("workers")), gang: gang.ID{Ref: workloadID.Ref, Part: "workers"}, min: 3},
		"naming the only template changes nothing":    {given: objects{one}, pod: pod(inPattern, as("Workers")), gang: workloadID, min: 3},
		"a basic template opts a Job out":             {given: objects{two, trainJob(4, 4)}, pod: pod(inPattern, as("driver"), ofTrain)},
		"a priority that nobody admitted is not used": {given: objects{newWorkload(selfPromoted)}, pod: pod(inPattern), gang: workloadID, min: 3},
		"the template's class gives the priority": {
			given: objects{urgentWorkload(), urgentClass()}, pod: pod(inPattern), gang: workloadID, min: 3, priority: gang.Priority{Value: 100, Set: true},
		},
		"the template's class is missing": {
			given: objects{urgentWorkload()}, pod: pod(inPattern), gang: workloadID, min: 3, reason: gang.WorkloadMismatch, says: `PriorityClass "urgent"`,
		},
		"the Workload is missing": {
			given: objects{trainJob(4, 4)}, pod: pod(inPattern, ofTrain), gang: trainID, reason: gang.WorkloadNotFound, says: `Workload "pattern" does not exist`,
		},
		"several templates and no choice": {
			given: objects{two}, pod: pod(inPattern), gang: workloadID, reason: gang.WorkloadMismatch, says: `["driver" "workers"]`,
		},
		"a misspelt template": {
			given: objects{one}, pod: pod(inPattern, as("wrokers")), gang: workloadID, reason: gang.WorkloadMismatch, says: `muster.dev/workload-template is "wrokers"`,
		},
		"a template without a Workload": {pod: pod(as("workers")), gang: podID, reason: gang.InvalidValue, says: "muster.dev/workload is not set"},
	})
}

func TestAJobGivesItsReplicasToAGangOfAnotherSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := start(t, trainJob(4, 5, succeeded(4)), sigGroup(4)).Resolve(pod(ofTrain, inSig)).Declaration.Headcount
		if want := (gang.Replicas{Owner: "train", Full: 4, Now: 1}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestDisruptionIsReadInAnyLetterCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, trainJob(4, 4))
		for value, want := range map[string]bool{"All": true, "single": false} {
			if got := c.Resolve(pod(ofTrain, label("muster.dev/disruption", value))).Declaration; got.Inseparable != want || got.DeclaredInseparable != want || !got.Problem.IsZero() {
				t.Errorf("%s gave %+v", value, got)
			}
		}
		if got := c.Resolve(pod(ofTrain, label("muster.dev/disruption", "some"))).Declaration.Problem; got.Reason != gang.InvalidValue {
			t.Errorf("a wrong value gave %+v", got)
		}
	})
}

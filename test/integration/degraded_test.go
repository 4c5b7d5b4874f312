package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	degradedGangs = "muster_degraded_gangs"
	// ignoreEvictions is a part of a Job's spec.
	ignoreEvictions = "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]},"
)

// trainingJob runs an Indexed Job named train, with a pod on each of as many new nodes of 8 GPUs.
func (f *fixture) trainingJob(size int, spec string) (train *podSet, bound []v1.Pod) {
	f.t.Helper()
	f.nodes(size, "gpu=8")
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train}, spec: {parallelism: %d, completions: %[1]d, completionMode: Indexed, %s
  template: {metadata: {labels: {set: train}}, spec: {schedulerName: muster, restartPolicy: Never,
    containers: [{name: main, image: busybox, resources: {limits: {nvidia.com/gpu: 8}}}]}}}}`, size, spec)
	train = f.pods("train", 0)
	train.runs(size)
	bound, _ = train.list()
	for _, pod := range bound {
		f.kubeletAccepts(pod.Name)
	}
	f.nextSecond()
	return train, bound
}

// killNode does what the node lifecycle controller would. The pod stays, since no kubelet confirms its end.
func (f *fixture) killNode(pod v1.Pod) {
	f.t.Helper()
	f.kubectl("taint", "node", pod.Spec.NodeName, v1.TaintNodeUnreachable+":NoSchedule", v1.TaintNodeUnreachable+":NoExecute")
	f.update(pod.Name, "status", func(pod *v1.Pod) {
		// Without a time, the disruption controller takes the condition for stale and clears it.
		pod.Status.Conditions = append(pod.Status.Conditions, v1.PodCondition{
			Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: "DeletionByTaintManager", LastTransitionTime: metav1.Now(),
		})
	})
	f.terminate(pod.Name)
}

// crash ends a running pod with an error.
func (f *fixture) crash(name string) {
	f.t.Helper()
	f.kubeletAccepts(name)
	f.update(name, "status", func(pod *v1.Pod) {
		pod.Status.Phase = v1.PodFailed
		pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "main", Image: "busybox", State: v1.ContainerState{
			Terminated: &v1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()},
		}}}
	})
}

// recordedDegraded waits until so many pods have the condition of a degraded gang.
func (f *fixture) recordedDegraded(want int) {
	f.t.Helper()
	f.eventually(func() error {
		pods, err := f.Client.CoreV1().Pods(f.namespace).List(f.ctx, metav1.ListOptions{})
		f.must(err)
		recorded := slices.DeleteFunc(pods.Items, func(pod v1.Pod) bool {
			return !slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == "muster.dev/Degraded" })
		})
		if len(recorded) != want {
			return fmt.Errorf("%d pods say that their gang is degraded, want %d", len(recorded), want)
		}
		return nil
	})
}

func TestBrokenJobIsShownAsDegradedAlsoAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {mode: Disabled}, reservation: {after: 1ms}"))
	f.startMuster()
	train, bound := f.trainingJob(8, ignoreEvictions)
	f.nodes(1, "gpu=8")
	other := f.pods("other", 1, requests("gpu=8")) // The gang reserves the room of this one.
	other.runs(1)
	lost := bound[3]
	cause := fmt.Sprintf("pod %s was lost when node %s died", lost.Name, lost.Spec.NodeName)
	f.killNode(lost)
	f.event("Job/train", "GangDegraded", "is degraded since 20", cause, "holds 56 nvidia.com/gpu idle in 7 bound pods")
	f.recordedDegraded(1)
	f.update(lost.Name, "status", func(pod *v1.Pod) { pod.Status.Phase = v1.PodFailed })
	f.remove(lost.Name)
	train.waitsPartlyBound(7, 1, "Unschedulable", "reserved")

	f.muster.Kill()
	f.startMuster()
	f.metricReaches(degradedGangs+`{cause="NodeDied"}`, 1)
	f.metricIs(`muster_degraded_idle_accelerators{cause="NodeDied",resource="nvidia.com/gpu"}`, 56)
	f.metricReaches(`muster_degraded_longest_seconds{cause="NodeDied"}`, 1)
	p := f.plugin()
	p.says("get", 0, "train Job 7 8 8 Partial", "Degraded for", "with 56 nvidia.com/gpu idle: "+cause, "!Reserving")
	p.says("get train -o jsonpath={.status.degraded.cause}/{.status.degraded.idleAccelerators}", 0, `NodeDied/{"nvidia.com/gpu":56}`)
	p.says("why train", 0, "Health: Degraded for", cause)

	f.remove("other-0")
	train.runs(8)
	f.recordedDegraded(0)
	f.metricIs(degradedGangs, 0)
	if notes := f.notes("Job/train", "GangDegraded"); len(notes) != 1 {
		t.Errorf("want one Event, got %q", notes)
	}
}

func TestPreemptionTakesAWholeJobOnlyUnderAll(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args, label string
		victims     int
	}{
		"by kind":                {"", "", 1},
		"all":                    {"defaultDisruption: All", "", 3},
		"all, but it says other": {"defaultDisruption: All", "muster.dev/disruption=single", 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile(test.args))
			f.startMuster()
			f.trainingJob(3, ignoreEvictions)
			if test.label != "" {
				f.kubectl("label", "job", "train", test.label)
			}
			config := strings.Replace(f.flags[len(f.flags)-1], "--config", "--scheduler-config", 1)
			urgent := []podOption{requests("gpu=8"), f.urgent()}
			f.plugin(config).reading(f.jobManifest("urgent", 1, nil, urgent...)).says("fit -f -", 0, fmt.Sprintf("job/train (%d pod", test.victims))
			f.pods("urgent", 1, urgent...)
			f.terminating(test.victims)
			if test.victims == 1 {
				f.event("Job/train", "GangDegraded", "was preempted on node", "16 nvidia.com/gpu")
			}
		})
	}
}

func TestBrokenJobFreesItsGPUsUnderAll(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("defaultDisruption: All, repair: {after: 1s}"))
	f.startMuster()
	_, bound := f.trainingJob(8, ignoreEvictions)
	f.killNode(bound[0])
	f.event("Job/train", "Repairing", "it is down to 7 of its 8 pods, no replacement has come")
	f.terminating(8)
}

func TestRepairUnderAllNamesThePolicyThatAJobLacks(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("defaultDisruption: All, repair: {after: 1s}"))
	f.startMuster()
	_, bound := f.trainingJob(3, "backoffLimit: 2,")
	f.killNode(bound[0])
	f.event("Job/train", "RepairBlocked", strings.TrimSuffix(ignoreEvictions, ","))
	f.terminating(1)
}

func TestGangThatFinishesOrScalesIsNotDegraded(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=6")
	finishing, scaling, failing := f.gang("finishing", 2), f.parallelSet("scaling", 2), f.gang("failing", 2)
	for _, set := range []*podSet{finishing, scaling, failing} {
		set.runs(2)
	}
	f.nextSecond()
	f.kubeletAccepts("finishing-0")
	finishing.end(1, v1.PodSucceeded)
	f.remove("finishing-0")
	f.kubectl("scale", "statefulset", "scaling", "--replicas=5")
	scaling.waitsPartlyBound(2, 3, "Unschedulable")
	f.crash("failing-0")
	f.event("Pod/failing-1", "GangDegraded", "pod failing-0 failed on node n1 (Error, exit code 1)", "holds no accelerators")
	f.metricIs(`muster_gangs{state="partial"}`, 3)
	f.metricIs(degradedGangs, 1)
}

func TestWorkloadAvoidsANodeAfterTwoFailuresThere(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "gpu=4")
	train := f.gang("train", 2, requests("gpu=1"))
	train.runs(2)
	f.nodes(1, "gpu=4") // Packing prefers the first.
	replace := func(lose func(string), pod string) {
		f.kubeletAccepts(pod)
		lose(pod)
		f.metricReaches(degradedGangs, 1)
		train.add(1)
		train.runs(2)
		f.recordedDegraded(0)
	}
	replace(f.crash, "train-1")
	replace(func(pod string) { f.remove(pod) }, "train-2")
	train.runsOn("n1", "n1")
	replace(f.crash, "train-3")
	train.runsOn("n1", "n2")

	// The next leader learns it from the failed pods, and still takes the node if no other fits.
	f.muster.Kill()
	f.remove("train-0", "train-4")
	f.pods("other", 1, requests("gpu=1"), runningOn("n1"))
	f.startMuster()
	train.add(2)
	train.runsOn("n2", "n2")
	f.kubectl("cordon", "n2")
	f.nodes(1, "cpu=1") // Muster has seen the cordon once it has seen this node.
	f.remove("train-5")
	train.add(1)
	train.runsOn("n1", "n2")
}

func TestRestartOfAJobSetAvoidsTheNodeOfTwoFailures(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(2, "gpu=16")
	f.pods("other", 1, requests("gpu=1"), runningOn("n1")) // Packing prefers its node.
	set := f.example("jobset")
	for attempt, node := range []string{"n1", "n1", "n2"} {
		job := func(name, role string, size int32) *podSet {
			return f.jobOf(set, fmt.Sprint(name, "-", attempt), size, replicatedJob(role), requests("gpu=1"), label("jobset.sigs.k8s.io/restart-attempt", fmt.Sprint(attempt)))
		}
		job("workers-0", "workers", 2)
		job("workers-1", "workers", 2)
		driver := job("driver-0", "driver", 1)
		driver.runsOn(node)
		bound, _ := driver.list()
		f.kubectl("patch", "job", driver.name, `--patch={"spec":{"backoffLimit":0}}`)
		f.crash(bound[0].Name)
		f.event("JobSet/train", "GangDegraded", "pod "+bound[0].Name+" failed")
	}
}

// It needs no PodGroup, but a version that has MutatingAdmissionPolicies.
func TestNativePolicyPreparesTheJobsOfANamespace(t *testing.T) {
	f := newFixture(t)
	f.kubectl("apply", "--filename", examplePath("policies/training-jobs"))
	t.Cleanup(func() { f.kubectl("delete", "--filename", examplePath("policies/training-jobs")) })
	f.kubectl("label", "namespace", f.namespace, "example.com/training=true")
	own := &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action: batchv1.PodFailurePolicyActionFailJob, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: "In", Values: []int32{42}},
	}}}
	ownedBy := func(kind string) func(*batchv1.Job) {
		return func(j *batchv1.Job) {
			j.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: kind, Name: "owner", UID: "owner", Controller: new(true)}}
		}
	}
	for _, test := range []struct {
		name   string
		change func(*batchv1.Job)
		want   string
	}{
		{"a plain Job", func(*batchv1.Job) {}, "muster Ignore"}, // It waits for the policy to apply, so it comes first.
		{"Muster's", func(j *batchv1.Job) { j.Spec.Template.Spec.SchedulerName = "muster" }, "muster Ignore"},
		{"a CronJob's", ownedBy("CronJob"), "muster Ignore"},
		{"a policy of its own", func(j *batchv1.Job) { j.Spec.PodFailurePolicy = own }, "muster FailJob"},
		{"OnFailure", func(j *batchv1.Job) { j.Spec.Template.Spec.RestartPolicy = v1.RestartPolicyOnFailure }, "muster"},
		{"another scheduler's", func(j *batchv1.Job) { j.Spec.Template.Spec.SchedulerName = "other" }, "other"},
		{"an operator's", ownedBy("JobSet"), "default-scheduler"},
		{"another namespace", func(j *batchv1.Job) { j.Namespace = metav1.NamespaceDefault }, "default-scheduler"},
	} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "train", Namespace: f.namespace}, Spec: batchv1.JobSpec{Template: template("train", []podOption{scheduledBy("")})}}
		test.change(job)
		f.eventually(func() error {
			made, err := f.Client.BatchV1().Jobs(job.Namespace).Create(f.ctx, job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if err != nil {
				return fmt.Errorf("%s: %w", test.name, err)
			}
			got := made.Spec.Template.Spec.SchedulerName
			if policy := made.Spec.PodFailurePolicy; policy != nil {
				for _, rule := range policy.Rules {
					got += " " + string(rule.Action)
				}
			}
			if got != test.want {
				return fmt.Errorf("%s has %q, want %q", test.name, got, test.want)
			}
			return nil
		})
	}
}

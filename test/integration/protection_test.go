package integration

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

func TestProtectedWorkIsEvictedOnlyOnceItsProtectionEnds(t *testing.T) {
	t.Parallel()
	for args, phrase := range map[string]string{
		"minRuntime: 8s": `could preempt, but "low" is protected for 8s after its start`,
		"delay: 5s":      "could preempt, but it first waits 5s for room to come by itself",
	} {
		t.Run(args, func(t *testing.T) {
			f := startWith(t, "preemption: {"+args+"}")
			f.nodes(1, "cpu=2")
			f.gang("low", 2).runs(2)
			train := f.gang("train", 2, f.urgent())
			train.waits(2, "Unschedulable", phrase)
			f.evicted(2, "low")
			train.runs(2)
		})
	}
}

func TestProtectionsNameNothingOfAnotherNamespace(t *testing.T) {
	f := startWith(t, "preemption: {minRuntime: 1h, disruptionBudgets: Strict}")
	f.nodes(1, "cpu=1")
	tenant := f.otherNamespace()
	tenant.pods("secret", 1).runs(1)
	tenant.disruptionBudget("secret")
	f.pods("plain", 1, f.urgent()).waits(1, "Unschedulable", "work in another namespace is protected for 1h")
	f.neverMentions("secret-0", `"secret"`)
}

func TestStrictBudgetIsNeverBroken(t *testing.T) {
	f := startWith(t, "preemption: {disruptionBudgets: Strict}")
	f.nodes(1, "cpu=2")
	f.pods("low", 2).runs(2)
	for _, pod := range []string{"low-0", "low-1"} {
		f.update(pod, "status", func(pod *v1.Pod) {
			pod.Status.Phase, pod.Status.Conditions = v1.PodRunning, append(pod.Status.Conditions, v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
		})
	}
	allow := func(pods int) {
		f.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: guard}, spec: {minAvailable: %d, selector: {matchLabels: {%s: low}}}}`, 2-pods, setLabel)
	}
	allow(1)
	f.kubectl("wait", "pdb", "guard", "--for=jsonpath={.status.disruptionsAllowed}=1")
	f.syncWithMuster()
	train := f.gang("train", 2, f.urgent())
	train.waits(2, "Unschedulable", `could preempt, but that would break PodDisruptionBudget "guard"`)
	f.metricIs(victims, 0)

	allow(2)
	f.until("the victims say that they are preempted", func() bool {
		return !slices.ContainsFunc(f.terminating(2), func(pod v1.Pod) bool {
			_, c := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
			return c == nil || c.Reason != v1.PodReasonPreemptionByScheduler
		})
	})
	f.evicted(2, "low")
	train.runs(2)
}

package integration

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// cpuQuota creates or changes the quota "compute". It also writes the status, as the quota controller would.
func (f *fixture) cpuQuota(used, hard int) {
	f.t.Helper()
	f.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute}, spec: {hard: {cpu: %d}}}`, hard)
	status := fmt.Appendf(nil, `{"status": {"used": {"cpu": %d}, "hard": {"cpu": %d}}}`, used, hard)
	_, err := f.Client.CoreV1().ResourceQuotas(f.namespace).Patch(f.ctx, "compute", types.MergePatchType, status, metav1.PatchOptions{}, "status")
	f.must(err)
}

// refuses waits until admission, which reads from caches, refuses a pod with the given words.
func (f *fixture) refuses(words string, options ...podOption) {
	f.t.Helper()
	f.eventually(func() error {
		t := template("probe", options)
		t.Name = "probe"
		_, err := f.Client.CoreV1().Pods(f.namespace).Create(f.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil || !strings.Contains(err.Error(), words) {
			return fmt.Errorf("want a pod to be refused with %q: %w", words, err)
		}
		return nil
	})
}

// jobsThatShareAQuota makes Jobs of five pods, which get three each of a quota.
func (f *fixture) jobsThatShareAQuota(names ...string) (jobs []*podSet) {
	f.t.Helper()
	for _, name := range names {
		job := f.job(name, 3, 5, nil)
		job.eventually(func() error {
			if _, pending := job.list(); len(pending) < 3 {
				return fmt.Errorf("%s has %d pods", name, len(pending))
			}
			return nil
		})
		jobs = append(jobs, job)
	}
	f.cpuQuota(3*len(names), 3*len(names))
	f.refuses("exceeded quota")
	for _, name := range names {
		f.setParallelism(name, 5)
	}
	return jobs
}

// setParallelism also makes the Job controller try again at once.
func (f *fixture) setParallelism(job string, parallelism int) {
	f.t.Helper()
	_, err := f.Client.BatchV1().Jobs(f.namespace).Patch(f.ctx, job, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"parallelism": %d}}`, parallelism), metav1.PatchOptions{})
	f.must(err)
}

func TestGangsThatShareAQuotaNameItAndEachOther(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=16")
	jobs := f.jobsThatShareAQuota("a", "b")
	a, b := jobs[0], jobs[1]
	elsewhere := f.otherNamespace().pods("elsewhere", 1, inGang("elsewhere", 2))
	f.event("Job/a", "FailedCreate")
	f.event("Job/b", "FailedCreate")
	f.startMuster()

	const cause, remedy = "exceeded quota: compute, requested: cpu=1, limited: cpu=6", `use ResourceQuota "compute": raise the quota, or suspend or delete one`
	a.waits(3, "MembersMissing", "only 3 of 5 pods exist", `Job "a" cannot create pods: `+cause, `Gang "b" (Job) waits too`, remedy)
	b.waits(3, "MembersMissing", cause, `Gang "a" (Job) waits too`, remedy)
	f.event("Job/a", "MembersMissing", cause, `Gang "b" (Job)`)
	elsewhere.waits(1, "MembersMissing")
	if _, pods := elsewhere.list(); strings.Contains(conditions(pods)[0], "compute") {
		t.Errorf("a gang of another namespace says %q", conditions(pods))
	}

	// The next refusal has another pod's name, and another usage.
	_, before := a.list()
	f.cpuQuota(7, 6)
	f.refuses("used: cpu=7")
	f.setParallelism("a", 6)
	f.event("Job/a", "FailedCreate", "used: cpu=7")
	f.pods("marker", 1, inGang("marker", 2), requests("cpu=0")).waits(1, "MembersMissing")
	if _, after := a.list(); !slices.EqualFunc(before, after, func(x, y v1.Pod) bool { return x.ResourceVersion == y.ResourceVersion }) {
		t.Errorf("the pods were written again: %q", conditions(after))
	}

	f.cpuQuota(6, 10)
	f.setParallelism("a", 5)
	f.setParallelism("b", 6)
	a.runs(5)
	b.runs(5)
}

func TestGangQuotesWhatRefusesAnOwnerWithoutPodsUntilThatEnds(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=16")
	f.apply(`
{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, labels: {pod-security.kubernetes.io/enforce: baseline}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "!('banned' in object.metadata.labels)", messageExpression: "object.metadata.name + ' is 100%%s banned'"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`,
		f.namespace)
	large, banned := requests("cpu=4"), label("banned", "yes")
	f.refuses("maximum cpu", large)
	f.refuses("violates PodSecurity", hostPort)
	f.refuses("banned", banned)

	limited, insecure, denied := f.pods("limited", 1, inGang("limited", 4)), f.pods("insecure", 1, inGang("insecure", 3)), f.pods("denied", 1, inGang("denied", 3))
	f.job("large", 2, 2, nil, inGang("limited", 4), large)
	f.statefulSet(metav1.ObjectMeta{Name: "ports"}, 2, "Parallel", inGang("insecure", 3), hostPort)
	f.deployment("web", 2, nil, inGang("denied", 3), banned)
	limited.waits(1, "MembersMissing", `Job "large" cannot create pods: maximum cpu usage per Container is 2, but limit is 4.`)
	insecure.waits(1, "MembersMissing", `StatefulSet "ports" cannot create pods: violates PodSecurity "baseline:latest": hostPort`)
	denied.waits(1, "MembersMissing", `ReplicaSet "web-`, "ValidatingAdmissionPolicy '"+f.namespace, "-* is 100%s banned.")

	f.must(f.Client.CoreV1().LimitRanges(f.namespace).Delete(f.ctx, "small", metav1.DeleteOptions{}))
	f.setParallelism("large", 3)
	f.eventually(func() error {
		if _, pods := limited.list(); !strings.HasSuffix(conditions(pods)[0], "only 3 of 4 pods exist; their owners run at most 3 at once.") {
			return fmt.Errorf("the pod says %q", conditions(pods))
		}
		return nil
	})
}

func TestWithoutTheRightToReadEventsAMessageOnlyCountsPods(t *testing.T) {
	f := newFixture(t)
	var asked atomic.Int64
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if resource := path.Base(r.URL.Path); r.Method == http.MethodGet && (resource == "events" || resource == "resourcequotas") {
			asked.Add(1)
			http.Error(w, "no access", http.StatusForbidden)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, "cpu=2")
	f.job("fits", 2, 2, nil).runs(2)
	f.gang("large", 2).waits(2, "Unschedulable")
	if n := asked.Load(); n > 0 {
		t.Errorf("gangs that lack no pod have cost %d requests", n)
	}

	f.jobsThatShareAQuota("a")[0].waits(3, "MembersMissing", "only 3 of 5 pods exist.")
	f.otherNamespace().syncWithMuster()
	if n := strings.Count(f.muster.Log(), "why pods are missing"); n != 1 {
		t.Errorf("the lack of the right was logged %d times, want once", n)
	}
}

func TestOperatorsGangsQuoteARefusal(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	f.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}`)
	f.refuses("maximum cpu", requests("cpu=4"))

	set := f.example("jobset")
	workers := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	f.jobOf(set, "workers-1", 2, replicatedJob("workers"))
	f.jobOf(set, "driver-0", 1, replicatedJob("driver"), requests("cpu=4"))
	workers.waits(2, "MembersMissing", `Job "driver-0" cannot create pods: maximum cpu`)
	f.event("JobSet/train", "MembersMissing", `Job "driver-0" cannot create pods`)

	// The test plays KubeRay, which has a reason and words of its own.
	ray := f.example("raycluster")
	head := f.pods("head", 1, ray.owns, rayGroup("headgroup"))
	head.waits(1, "MembersMissing")
	_, err := f.Client.CoreV1().Events(f.namespace).Create(f.ctx, &v1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "refused"},
		InvolvedObject: v1.ObjectReference{APIVersion: ray.APIVersion, Kind: ray.Kind, Namespace: f.namespace, Name: ray.Name, UID: ray.UID},
		Type:           v1.EventTypeWarning, Reason: "FailedToCreateWorkerPod", LastTimestamp: metav1.Now(),
		Message: `Failed to create worker Pod for the cluster ml/ray, admission webhook "a.example.com" denied the request: ray-gpu-worker-x7k2p has no team`,
	}, metav1.CreateOptions{})
	f.must(err)
	head.waits(1, "MembersMissing", `RayCluster "ray" cannot create its pods: admission webhook "a.example.com" denied the request: ray-* has no team.`)
}

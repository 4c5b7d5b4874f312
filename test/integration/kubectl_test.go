package integration

import (
	"bufio"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestKubectlExplainsAWaitAndItsRemedyWorks(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=8 gpu=4", nodeLabel("rack", "a"))
	f.nodes(1, "cpu=8 gpu=4", tainted)
	f.job("first", 6, 6, nil, requests("gpu=1")).runs(6)
	large := f.job("large", 7, 7, nil, requests("gpu=1"))
	large.waits(7, "Unschedulable")
	f.event("Job/large", "Unschedulable")
	f.pods("head", 1, inGang("roles", 3), label("muster.dev/role", "head"), label("muster.dev/role-min-count", "1"))
	f.pods("worker", 1, inGang("roles", 3), label("muster.dev/role", "worker"), label("muster.dev/role-min-count", "3")).waits(1, "MembersMissing")
	f.pods("single", 1, requests("gpu=3")).waits(1, "Unschedulable")
	f.pods("foreign", 1, scheduledBy("another"))
	next := f.otherNamespace()
	next.gang("huge", 2, requests("gpu=5")).waits(2, "Unschedulable")

	p := f.as("reader", `"*"`, true)
	p.says("get", 0, "first Job 6 6 6 Running", "large Job 0 7 7 Waiting", "roles Labels 0 4 2 Waiting", "MembersMissing", "!huge", "!single")
	p.says("get -A -o wide", 0, next.namespace+" huge Labels 0 2 2 Waiting", "there is no room for 7 pods")
	p.says("get jobs.batch/large -o jsonpath={.status.minimum}/{.status.reason}", 0, "7/Unschedulable")
	p.says("get -o yaml", 0, "kind: List", "state: Running")
	p.says("get nothing", 1, `named "nothing"`)
	p.says("get -o table", 1, "allowed formats", "wide")

	pod := strings.Fields(f.kubectl("get", "pods", "--selector=set=large", "--output=name"))[0]
	for _, name := range []string{"large", "job/large", pod} {
		p.says("why "+name, 0, "(all) 7 0 7 0 nvidia.com/gpu: 1", "2 of 7 pods fit", "2 Insufficient nvidia.com/gpu", "1 node(s) had untolerated taint",
			"Kept off: n3, by the taint reserved:NoSchedule", "In use by: job/first (6 pods)", "2 more nodes like n1, or the end of 5 running pods", "!Not read")
	}
	p.says("why roles", 0, "worker 3 0 1 2", "head 1 0 1 0", "!Starts with")
	p.says("why pod/single-0", 0, "has no gang", "2 more nodes like n1 (for it and 1 gang ahead)")
	p.says("why pod/foreign-0", 1, `its schedulerName is "another"`)
	p.says("why first", 0, "State: Running", "GangStarted")
	next.plugin().says("why huge", 0, "neither a copy of a present node")

	p.says("nodes", 0, "#### 4 0 0 job/first (4 GPUs)", "##.. 2 0 2 job/first (2 GPUs)", "12 nvidia.com/gpu on 3 nodes: 6 used")
	p.says("nodes --by rack", 0, "a ######.. 6 0 2", "<none> .... 0 0 4")
	p.says("nodes --by row", 1, `no node has the label "row"`)

	tenant := f.as("tenant", "pods, jobs, events", false)
	tenant.says("get", 0, "large Job 0 7 7 Waiting", "!Note")
	tenant.says("why large", 0, "there is no room for 7 pods", "2 of 7 pods fit", "Not read: you may not list nodes, or the pods of other namespaces", "!Starts with")
	tenant.says("get -A", 1, "Error from server (Forbidden)")
	tenant.says("nodes", 1, "you may not list nodes")
	tenant.reading(f.jobManifest("new", 2, nil)).says("fit -f -", 1, "you may not list nodes")
	guest := f.as("guest", "pods", false)
	guest.says("get", 0, "large Job 0 - 7 Waiting", "first Job 6 - 6 Running", "could not list jobs.batch", "!OwnerNotFound")
	guest.says("why large", 0, "there is no room for 7 pods", "you may not list jobs.batch", "events is forbidden")

	f.apply(`{apiVersion: v1, kind: Event, metadata: {name: e}, type: Warning, reason: Odd, message: "be\e[2Jfore",
 involvedObject: {kind: Job, namespace: %s, name: large, uid: %s}}`, f.namespace, f.owner("job/large").UID)
	p.says("why large", 0, "[2Jfore", "!\x1b")
	completions, err := p.command(f.ctx, "__complete", "muster", "why", "--namespace="+f.namespace, "la").Output()
	if f.must(err); !strings.HasPrefix(string(completions), "large\n:") {
		t.Errorf("completions are %q", completions)
	}
	p.says("version", 0, "kubectl-muster v1.", "+muster.")

	ctx, cancel := context.WithTimeout(f.ctx, waitTimeout)
	defer cancel()
	watch := p.command(ctx, p.args("get large --watch")...)
	stdout, err := watch.StdoutPipe()
	f.must(err)
	f.must(watch.Start())
	defer func() {
		cancel()
		_ = watch.Wait() // It was killed.
	}()
	lines := bufio.NewScanner(stdout)
	await := func(state string) {
		t.Helper()
		for lines.Scan() {
			if slices.Contains(strings.Fields(lines.Text()), state) {
				return
			}
		}
		t.Fatalf("the watch never said %s", state)
	}
	await("Waiting")
	f.remove("single-0")
	f.nodes(1, "cpu=8 gpu=4")
	p.says("why large", 0, "1 more node like n1")
	f.nodes(1, "cpu=8 gpu=4")
	large.runs(7)
	await("Running")
	f.kubectl("delete", "job/large", "--wait=false")
	f.kubectl("delete", "pods", "--selector=set=large", "--force", "--wait=false")
	await("Gone")
}

func TestKubectlDerivesHeldRoomAndOnlyReads(t *testing.T) {
	f := startReserving(t, "")
	var reads, writes atomic.Int32
	proxy, err := f.StartProxy(f.ctx, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if reads.Add(1); r.Method != http.MethodGet {
			writes.Add(1)
		}
		if strings.HasSuffix(r.URL.Path, "/devicetaintrules") { // As before Kubernetes 1.37.
			http.NotFound(w, r)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.must(err)
	t.Cleanup(proxy.Stop)
	// The scheduler's own account could evict.
	p := f.plugin("--kubeconfig=" + proxy.Kubeconfig)

	f.nodes(2, "gpu=2 cpu=8")
	f.pods("busy", 1, runningOn("n1"), requests("gpu=2"), runtime("1h"))
	f.gang("train", 4, requests("gpu=1")).waits(4, "Unschedulable", reserved)
	f.gang("small", 1, requests("gpu=1")).waits(1, "Unschedulable", `Free room is reserved for gang "train"`)
	p.says("get", 0, "train Labels 0 4 4 Reserving")
	p.says("nodes", 0, "n2 == 0 2 0 train (2 GPUs held)")
	p.says("why small", 0, "Held for: train's reservation (4 pods)", `Free room is reserved for gang "train"`)
	p.says("why train", 0, "the end of 1 running pod of pod/busy-0 (the last declared end is in 59m)", "!Held for")
	p.reading(f.jobManifest("late", 2, nil, requests("gpu=1"))).says("fit -f -", 2, "job/late would wait", "train's reservation")
	p.reading(f.jobManifest("brief", 2, nil, requests("gpu=1"), runtime("5m"))).says("fit -f -", 0, "job/brief would start now", "n2 (2 pods)")

	urgent := f.jobManifest("urgent", 4, nil, requests("gpu=1"), f.urgent())
	p.reading(urgent).says("fit -f -", 0, "would start by preemption", "Preempts: pod/busy-0 (1 pod)")
	if reads.Load() == 0 || writes.Load() > 0 {
		t.Errorf("made %d requests, of which %d writes", reads.Load(), writes.Load())
	}
	f.apply("%s", urgent)
	(&podSet{fixture: f, name: "urgent"}).waits(4, "Preempting")
	f.terminating(1)
	p.says("why urgent", 0, "State: Preempting", "Preempts: pod/busy-0 (1 pod)", "Fits on: n1 (2 pods), n2 (2 pods)")
	p.says("nodes", 0, "n2 == 0 2 0 job/urgent (2 GPUs held)")
}

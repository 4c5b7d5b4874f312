package integration

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
)

func startWith(t *testing.T, args string) *fixture {
	t.Helper()
	f := newFixture(t)
	f.configure(musterProfile(args))
	f.startMuster()
	return f
}

func TestSmallestGoesFirstUntilAGangHasWaitedTooLong(t *testing.T) {
	t.Parallel()
	for maxDelay, first := range map[string]string{"1h": "plain", "1s": "oldest"} {
		t.Run(maxDelay, func(t *testing.T) {
			f := startWith(t, "queue: {order: smallest, maxDelay: "+maxDelay+"}")
			f.pods("busy", 1, requests("gpu=4"), runningOn(f.nodes(1, "gpu=4")))
			sets := map[string]*podSet{"oldest": f.gang("oldest", 2, requests("gpu=2"), runtime("2h"))}
			sets["oldest"].waits(2, "Unschedulable")
			f.nextSecond()
			f.gang("undeclared", 3, requests("gpu=1")).waits(3, "Unschedulable")
			sets["plain"] = f.pods("plain", 1, requests("gpu=4"), runtime("1h"))
			sets["plain"].waits(1, "Unschedulable")
			f.event("Pod/"+first+"-0", "InLine", "is number 1 in line")
			f.remove("busy-0")
			sets[first].runs(map[string]int{"oldest": 2, "plain": 1}[first])
		})
	}
}

func TestFairShareFollowsUseAndWeights(t *testing.T) {
	early := startWith(t, "queue: {fairShare: Enabled}")
	late := early.otherNamespace()
	early.kubectl("annotate", "namespace", late.namespace, "muster.dev/share= 2 ")
	t.Cleanup(func() { early.kubectl("annotate", "namespace", late.namespace, "muster.dev/share-") })
	node := early.nodes(1, "cpu=64 gpu=12", tainted)
	var pairs []*podSet
	for _, team := range []*fixture{early, late} {
		for i := range 6 {
			pairs = append(pairs, team.gang(fmt.Sprint("pair", i), 2, requests("gpu=1")))
			pairs[len(pairs)-1].waits(2, "Unschedulable")
		}
	}
	early.kubectl("patch", "node", node, `--patch={"spec": {"taints": null}}`)
	for _, i := range []int{0, 1, 6, 7, 8, 9} {
		pairs[i].runs(2)
	}
	early.plugin().says("shares", 0, early.namespace+" 1 33.3% 33.3% nvidia.com/gpu 4", late.namespace+" 2 66.7% 66.7% nvidia.com/gpu 2")

	// What a namespace gives back is its own again, and nothing stays idle once it wants no more.
	late.remove("pair0-0", "pair0-1")
	pairs[10].runs(2)
	pairs[11].removeAll()
	late.remove("pair1-0", "pair1-1")
	pairs[2].runs(2)
	early.metricIs(victims, 0)
}

func TestFairShareCoversPlainPodsAndDevices(t *testing.T) {
	early := newFixture(t)
	early.configure(musterProfile("queue: {fairShare: Enabled}"))
	early.deviceNodes(1, 4, tainted)
	early.startMuster()
	late := early.otherNamespace()
	many := early.pods("many", 4, early.claimsGPUs(1))
	many.waits(4, "Unschedulable")
	few := late.pods("few", 4, late.claimsGPUs(1))
	few.waits(4, "Unschedulable")
	early.kubectl("patch", "node", "n1", `--patch={"spec": {"taints": null}}`)
	many.waitsPartlyBound(2, 2, "Unschedulable")
	few.waitsPartlyBound(2, 2, "Unschedulable")
}

func TestPlainPodReserves(t *testing.T) {
	f := startReserving(t, "limit: 1")
	f.pods("busy", 1, runningOn(f.nodes(1, "cpu=2")))
	whole := f.pods("whole", 1, requests("cpu=2"))
	whole.waits(1, "Unschedulable", "room is reserved for it")
	f.event("Pod/whole-0", "Reserved", "Pod whole-0 has waited")
	f.nextSecond()
	f.pods("small", 1).waits(1, "Unschedulable", "reserved for")
	f.plugin().says("nodes", 0, "1 held")
	f.remove("busy-0")
	whole.runs(1)
}

func TestReservationLeavesRoomFreeThatItDoesNotNeedAndTheNextWaitsForIt(t *testing.T) {
	f := startReserving(t, "limit: 2")
	f.pods("busy", 1, requests("cpu=3"), runtime("1h"), runningOn(f.nodes(1, "cpu=3")))
	f.nodes(1, "cpu=1")
	first := f.gang("first", 3, runtime("1h"))
	first.waits(3, "Unschedulable", reserved)
	f.nextSecond()
	f.gang("second", 3, runtime("1h")).waits(3, "Unschedulable", reserved)
	f.pods("endless", 1).runsOn("n2")
	f.remove("busy-0")
	first.runs(3)
}

func TestWaitingGangsAreToldTheirPlaceAndStart(t *testing.T) {
	f := startFixture(t)
	f.pods("busy", 1, requests("cpu=2"), runtime("1h"), runningOn(f.nodes(1, "cpu=2")))
	f.job("first", 2, 2, nil, runtime("2h")).waits(2, "Unschedulable")
	f.nextSecond()
	f.job("second", 2, 2, nil).waits(2, "Unschedulable")
	f.nextSecond()
	f.job("third", 2, 2, nil).waits(2, "Unschedulable")
	f.event("Job/second", "InLine", `Gang "second" (Job) is number 2 in line. It is expected to start at`)
	f.event("Job/third", "InLine", "number 3", `declares no end: "second" (Job)`)

	check := func(kubectl plugin) {
		t.Helper()
		var report struct {
			PlaceInLine   int
			ExpectedStart time.Time
		}
		f.must(json.Unmarshal([]byte(kubectl.says("why second -o json", 0)), &report))
		if off := time.Until(report.ExpectedStart) - 3*time.Hour; report.PlaceInLine != 2 || off.Abs() > 5*time.Minute {
			t.Errorf("got %+v", report)
		}
		kubectl.says("get", 0, "PLACE START", "Unschedulable 1 5", "Unschedulable 3 unknown")
		kubectl.says("why third", 0, `In line: Number 3. Its start cannot be estimated, since work that it waits for declares no end: "second" (Job).`)
	}
	check(f.as("tenant", "pods, jobs, events", false))

	// What is published wins. Without it, the command reckons by itself.
	f.muster.Kill()
	f.kubectl("annotate", "pod", "busy-0", "--overwrite", "muster.dev/expected-runtime=9h")
	check(f.plugin())
	f.kubectl("annotate", "pod", "busy-0", "--overwrite", "muster.dev/expected-runtime=1h")
	f.kubectl("delete", "events", "--all")
	check(f.plugin())
}

func TestKubectlReadsTheInstalledConfiguration(t *testing.T) {
	f := newFixture(t)
	f.pods("busy", 1, requests("gpu=4"), runningOn(f.nodes(1, "gpu=4")))
	f.gang("large", 4, requests("gpu=1"))
	f.nextSecond()
	f.gang("small", 2, requests("gpu=1"))
	kubectl := f.plugin("--scheduler-namespace=" + f.namespace)
	kubectl.says("why small", 0, "Number 2", "assumes the defaults")

	var installed v1.ConfigMap
	f.convert(f.renderChart("musterArgs: {queue: {order: Smallest}}"), "ConfigMap muster-system/muster-scheduler", &installed)
	f.kubectl("create", "configmap", "muster-scheduler", "--from-literal=config.yaml="+installed.Data["config.yaml"])
	kubectl.says("why small", 0, "Number 1", "!assumes")
}

func TestKubectlReplaysWithoutACluster(t *testing.T) {
	kubectl := newFixture(t).plugin("--kubeconfig=/dev/null").reading("job_id,submission_time,duration,num_gpu\na,0,100,8\nb,1,100,8\n")
	kubectl.says("replay - --nodes 1 --runtimes TRUE --progress", 0, "2 jobs on 1 node of 8 GPUs", "all 2 50 s 0 s 99 s 99 s 1.5", "100.0% of the GPUs", "100% of 2 jobs")
	kubectl.says("replay - --nodes 1 -o csv", 0, "job,submit,start,end,gpus a,0,0,100,8 b,1,100,200,8", "!Note")
	kubectl.says("replay -", 1, "--nodes must be given")
	kubectl.reading("job_id,submission_time,duration,num_gpu\na,0,soon,8").says("replay - --nodes 1", 1, "line 2")
}

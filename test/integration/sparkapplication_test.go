package integration

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

// The example's pods, as Spark sizes them: the heap, and 40% more for Python.
const (
	sparkDriverSize   = "cpu=1 memory=1433Mi"
	sparkExecutorSize = "cpu=1 memory=5734Mi gpu=1"
	// threeExecutors has room for the example's executors, and no more.
	threeExecutors = "cpu=3 memory=17202Mi gpu=3"
)

func inSparkRole(role string) []podOption {
	return []podOption{label("spark-role", role), label("sparkoperator.k8s.io/app-name", "pi"), label("sparkoperator.k8s.io/submission-id", "0a1b2c3d-4e5f")}
}

func (f *fixture) sparkDriver(app owner, options ...podOption) *podSet {
	f.t.Helper()
	return f.pods("driver", 1, slices.Concat(inSparkRole("driver"), options, []podOption{app.owns, requests(sparkDriverSize)})...)
}

func (f *fixture) sparkExecutors(count int, options ...podOption) *podSet {
	f.t.Helper()
	return f.pods("executors", count, slices.Concat(inSparkRole("executor"), options, []podOption{f.owner("pod/driver-0").owns, requests(sparkExecutorSize)})...)
}

func TestRoomForSparkExecutorsHasTheirMemoryAndGPUs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		group  string
		member []podOption
	}{
		"by schedulerName alone":  {},
		"in a Coscheduling group": {"scheduling.x-k8s.io/v1alpha1", []podOption{inCoschedulingGroup("pi-pg")}},
		"in a Volcano group":      {"scheduling.volcano.sh/v1beta1", []podOption{annotation("scheduling.k8s.io/group-name", "pi-pg")}},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, operators)
			f.nodes(1, sparkDriverSize)
			f.nodes(1, "cpu=3 memory=17201Mi gpu=3")
			f.nodes(1, "cpu=9 memory=1Gi")
			app := f.example("sparkapplication")
			if c.group != "" {
				// The operator drops "4g", and never adds GPUs.
				f.apply(`{apiVersion: %s, kind: PodGroup, metadata: {name: pi-pg}, spec: {minMember: 1, minResources: {cpu: 4}}}`, c.group)
			}
			driver := f.sparkDriver(app, c.member...)
			driver.waits(1, "Unschedulable", "3 pods", "memory: 17202Mi", "nvidia.com/gpu: 3")

			f.kubectl("delete", "node", "n2")
			f.nodes(1, threeExecutors)
			driver.runsOn("n1")
			other := f.pods("other", 1, requests("gpu=1"))
			other.waits(1, "Unschedulable", "room held for gang")

			executors := f.sparkExecutors(2, c.member...)
			executors.runsAheadOf(2, other)
			executors.add(1)
			executors.runsAheadOf(3, other)
			f.until("no room is held for executors", func() bool { return f.metric("muster_holds") == 0 })
			f.remove("executors-2")
			other.runs(1)
		})
	}
}

func TestSparkExecutorsWithAMinimumAreAGangOnTheNodesThatTheySelect(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16 memory=64Gi gpu=8")
	app := f.example("sparkapplication", `{"metadata": {"annotations": {"muster.dev/min-count": "3"}}, "spec": {
	  "dynamicAllocation": {"enabled": true, "minExecutors": 2},
	  "executor": {"nodeSelector": {"pool": "spot"}, "tolerations": [{"key": "reserved", "operator": "Exists"}]}}}`)
	driver := f.sparkDriver(app)
	driver.waits(1, "Unschedulable")
	f.nodes(1, threeExecutors, nodeLabel("pool", "spot"), tainted)
	driver.runsOn("n1")

	executors := f.sparkExecutors(2, selecting("pool", "spot"), tolerant)
	executors.waits(2, "MembersMissing", `"pi" (SparkApplication, executors 0a1b2c3d)`, "only 2 of 3", "spark.dynamicAllocation.minExecutors is 2; raise it to 3")
	executors.add(1)
	executors.runsOn("n2", "n2", "n2")
}

func TestKubectlFitCountsTheExecutorsOfASparkApplication(t *testing.T) {
	f := startFixture(t, operators)
	path := examplePath("operators/sparkapplication")
	f.nodes(1, threeExecutors)
	f.plugin().says("fit -f "+path, 2, "sparkapplication/pi would wait")
	f.nodes(1, sparkDriverSize)
	f.plugin().says("fit -f "+path, 0, "sparkapplication/pi would start now", "its 3 executors")

	example, err := os.ReadFile(path)
	f.must(err)
	f.plugin().reading(strings.Replace(string(example), "4g", "3.5g", 1)).says("fit -f -", 1, `gives spark.executor.memory as "3.5g"`)
}

func TestSparkPodsStartOneByOneIfApplicationsMayNotBeRead(t *testing.T) {
	f := newFixture(t, operators)
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.Contains(r.URL.Path, "sparkapplications") {
			cluster.Refuse(http.StatusForbidden)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(1, sparkDriverSize)
	f.sparkDriver(f.example("sparkapplication")).runs(1)
	f.nodes(1, sparkExecutorSize)
	f.sparkExecutors(3).waitsPartlyBound(1, 2, "Unschedulable")
}

package spark

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/coscheduling"
	"muster.dev/muster/pkg/sources/labelled"
	"muster.dev/muster/pkg/sources/watch"
)

const inGroup = "scheduling.x-k8s.io/pod-group: pi-pg"

// resolve returns what the sources say of a driver and of an executor, each with further labels. Without an application, the kind may not be read.
func resolve(t *testing.T, app *unstructured.Unstructured, driverLabels, executorLabels string) (driver, executor sources.Resolution) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		applications := kind.GroupVersion().WithResource("sparkapplications")
		client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
			map[schema.GroupVersionResource]string{applications: "SparkApplicationList", v1alpha1.SchemeGroupVersion.WithResource("podgroups"): "PodGroupList"},
			object(t, `{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {namespace: team, name: pi-pg, uid: group}, spec: {minMember: 1, minResources: {cpu: 4}}}`))
		if app != nil {
			must(t, client.Tracker().Add(app))
		} else {
			client.PrependReactor("list", applications.Resource, func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewForbidden(applications.GroupResource(), "", nil)
			})
		}
		t.Cleanup(func() { time.Sleep(time.Minute) }) // On the bubble's clock, so that a refused watch ends its pause.
		chain, err := sources.NewChain(klog.NewContext(t.Context(), klog.Logger{}), sources.Env{Dynamic: client, Changed: func(watch.Key) {}},
			func(pod *v1.Pod) bool { return pod.Spec.SchedulerName == "muster" }, coscheduling.New, labelled.New, New)
		must(t, err)
		synctest.Wait()

		pod := func(role, controller, labels string) *v1.Pod {
			pod := &v1.Pod{}
			must(t, yaml.UnmarshalStrict(fmt.Appendf(nil, `{spec: {schedulerName: muster}, metadata: {namespace: team, name: %[1]s, uid: %[1]s, ownerReferences: [{controller: true, %s}],
          labels: {spark-role: %[1]s, sparkoperator.k8s.io/app-name: pi, sparkoperator.k8s.io/submission-id: 0a1b2c3d-4e, %[3]s}}}`, role, controller, labels), pod))
			return pod
		}
		driver = chain.Resolve(pod(driverRole, "apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, name: pi, uid: app", driverLabels))
		executor = chain.Resolve(pod(executorRole, "apiVersion: v1, kind: Pod, name: driver, uid: driver", executorLabels))
	})
	return driver, executor
}

func TestDriverExpectsItsExecutorsInTheGangThatTheyGet(t *testing.T) {
	const own = `"pi" (SparkApplication, executors 0a1b2c3d)`
	for name, c := range map[string]struct {
		// given is on the executors in the spec, and added is put on all pods by the operator.
		given, added string
		gang         string
		minimum      gang.Minimum
	}{
		"by the scheduler's name alone": {gang: own, minimum: 1},
		"with a minimum":                {given: `muster.dev/min-count: "2"`, gang: own, minimum: 2},
		"with all":                      {given: `muster.dev/min-count: all`, gang: own, minimum: gang.All},
		"with a gang's name":            {given: `muster.dev/gang: ring, muster.dev/min-count: "3"`, gang: `"ring"`, minimum: 3},
		"in the operator's group":       {added: inGroup, gang: `"pi-pg" (PodGroup)`, minimum: 1},
		"the group wins over a name":    {given: "muster.dev/gang: ring", added: inGroup, gang: `"pi-pg" (PodGroup)`, minimum: 1},
	} {
		t.Run(name, func(t *testing.T) {
			app := withSpec(t, "executor: {instances: 3, labels: {"+c.given+"}}")
			driver, executor := resolve(t, app, c.added, strings.Trim(c.given+","+c.added, ","))
			d, e := driver.Declaration, executor.Declaration
			if e.Gang.String() != c.gang || e.Min != c.minimum || !e.Problem.IsZero() {
				t.Errorf("the executor has %+v", e)
			}
			if d.Min != 1 || len(d.Expected) != 1 || d.Expected[0].Gang != e.Gang || d.Expected[0].Set != e.Set || d.Expected[0].Count != 3 {
				t.Errorf("the driver has %+v", d)
			}
			if d.Room != nil || e.Room != nil {
				t.Errorf("the group's total is still used: %v, %v", d.Room, e.Room)
			}
		})
	}
}

func TestDriverExpectsNoExecutorsThatCouldNotTakeTheRoom(t *testing.T) {
	for _, spec := range []string{
		"dynamicAllocation: {enabled: true}",
		"driver: {schedulerName: muster}",
		`executor: {labels: {muster.dev/min-count: "1"}}`,
		"executor: {labels: {" + inGroup + "}}",
		"executor: {template: {spec: {schedulingGroup: {podGroupName: native}}}}",
		"executor: {annotations: {muster.dev/workload: big}}",
		"sparkConf: {" + allocatorKey + ": statefulset}",
		"executor: {memory: much}",
	} {
		if driver, _ := resolve(t, withSpec(t, spec), "", ""); len(driver.Declaration.Expected) > 0 || !driver.Declaration.Problem.IsZero() {
			t.Errorf("under {%s} the driver has %+v", spec, driver.Declaration)
		}
	}
}

func TestWithoutTheRightToReadApplicationsOnlyTheGroupCounts(t *testing.T) {
	if driver, executor := resolve(t, nil, "", ""); driver.Member || executor.Member {
		t.Errorf("the pods have gangs: %+v, %+v", driver.Declaration, executor.Declaration)
	}
	driver, executor := resolve(t, nil, inGroup, inGroup)
	for _, d := range []gang.Declaration{driver.Declaration, executor.Declaration} {
		if d.Room.Cpu().Value() != 4 || d.Expected != nil || d.Set != "" || !d.Problem.IsZero() {
			t.Errorf("a pod of the group has %+v", d)
		}
	}
}

func TestApplicationsLabelWinsOverTheCopyOnItsPods(t *testing.T) {
	const copied = `muster.dev/min-count: "9"`
	app := withSpec(t, "executor: {instances: 3}")
	app.SetLabels(map[string]string{gang.KeyMinCount: "3"})
	if driver, executor := resolve(t, app, copied, copied); driver.Declaration.Min != 1 || executor.Declaration.Min != 3 {
		t.Errorf("the minimums are %s for the driver and %s for the executors", driver.Declaration.Min, executor.Declaration.Min)
	}
}

func TestAdviceNamesThePropertyThatIsTooLow(t *testing.T) {
	for spec, want := range map[string]string{
		"executor: {instances: 4}":                                          "",
		"executor: {instances: 3}":                                          "spark.executor.instances is 3; raise it to 4",
		"dynamicAllocation: {enabled: true, minExecutors: 4}":               "",
		"dynamicAllocation: {enabled: true, initialExecutors: 4}":           "spark.dynamicAllocation.minExecutors is 0; raise it to 4",
		`executor: {instances: 4}, sparkConf: {` + maxPendingKey + `: "2"}`: "maxPendingPods is 2; raise it to 4",
	} {
		_, executor := resolve(t, withSpec(t, spec), "", `muster.dev/min-count: "4"`)
		if got := executor.Declaration.Headcount.Staged; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("under {%s} the advice is %q, want %q", spec, got, want)
		}
	}
}

// A member above its gang's minimum evicts nobody.
func TestExecutorsThatNoRoomIsHeldForArePlainPods(t *testing.T) {
	const dynamic = "dynamicAllocation: {enabled: true, initialExecutors: 2}"
	for _, c := range []struct {
		spec, labels string
		member       bool
	}{
		{dynamic, `spark-exec-id: "2"`, true},
		{dynamic, `spark-exec-id: "3"`, false},
		{"dynamicAllocation: {enabled: true}", `spark-exec-id: "1"`, false},
		{dynamic, `spark-exec-id: "3", muster.dev/min-count: "2"`, true},
		{dynamic, `spark-exec-id: "3", muster.dev/required-topology: rack`, true},
	} {
		if _, executor := resolve(t, withSpec(t, c.spec), "", c.labels); executor.Member != c.member {
			t.Errorf("under {%s}, an executor with {%s} is a member: %t, want %t", c.spec, c.labels, executor.Member, c.member)
		}
	}
}

package app

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"muster.dev/muster/pkg/plugins/muster"
	"muster.dev/muster/pkg/plugins/packing"
)

// assemble builds a real scheduler, since only the framework knows in what
// order a profile's plugins will run. The error is that of attaching Muster.
func assemble(t *testing.T, text string) (*scheduler.Scheduler, error) {
	t.Helper()
	loaded, client := load(t, text), fake.NewSimpleClientset()
	factory := informers.NewSharedInformerFactory(client, 0)
	engine, err := muster.NewEngine(t.Context(), muster.Config{Args: loaded.args, SchedulerNames: loaded.schedulerNames, Client: client, Informers: factory})
	if err != nil {
		t.Fatal(err)
	}
	sched, err := scheduler.New(t.Context(), client, factory, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(loaded.scheduler.Profiles...),
		scheduler.WithFrameworkOutOfTreeRegistry(runtime.Registry{muster.Name: engine.NewPlugin, packing.Name: packing.New}))
	if err != nil {
		t.Fatal(err)
	}
	return sched, engine.Attach(t.Context(), sched, loaded.scheduler.Profiles)
}

// running lists the plugins at each extension point that Muster has.
func running(sched *scheduler.Scheduler, profile string) map[string][]string {
	p, points := sched.Profiles[profile].ListPlugins(), map[string][]string{}
	for point, set := range map[string]schedulerconfig.PluginSet{
		"preEnqueue": p.PreEnqueue, "queueSort": p.QueueSort, "preFilter": p.PreFilter, "filter": p.Filter,
		"postFilter": p.PostFilter, "permit": p.Permit, "bind": p.Bind, "postBind": p.PostBind,
	} {
		points[point] = nil
		for _, plugin := range set.Enabled {
			points[point] = append(points[point], plugin.Name)
		}
	}
	return points
}

func TestMusterRunsEverywhereAndFirstWhereItMust(t *testing.T) {
	const none = ": {disabled: [{name: '*'}]}"
	for name, text := range map[string]string{
		"the built-in profile":      header,
		"multiPoint alone":          profiles(enabled),
		"PrioritySort is asked for": plugins("queueSort: {enabled: [{name: PrioritySort}]}"),
		"others are listed first": plugins("preFilter: {enabled: [{name: NodeAffinity}, {name: Muster}]}, " +
			"postFilter: {enabled: [{name: DefaultPreemption}]}, bind: {enabled: [{name: DefaultBinder}]}"),
		"the defaults are off at each point": plugins("preEnqueue" + none + ", queueSort" + none + ", preFilter" + none +
			", filter" + none + ", postFilter" + none + ", permit" + none + ", postBind" + none),
		"the defaults are off under multiPoint": profiles("plugins: {multiPoint: {disabled: [{name: '*'}], " +
			"enabled: [{name: NodeResourcesFit}, {name: DefaultBinder}, {name: Muster}]}}"),
		"the second of two profiles": profiles("schedulerName: plain", "schedulerName: muster, "+args("bindTimeout: 10s")),
	} {
		t.Run(name, func(t *testing.T) {
			sched, err := assemble(t, text)
			if err != nil {
				t.Fatal(err)
			}
			for point, names := range running(sched, "muster") {
				place := slices.Index(names, "Muster")
				if first := point == "preFilter" || point == "postFilter" || point == "bind"; place < 0 || first && place > 0 || slices.Contains(names, "DefaultPreemption") {
					t.Errorf("%s runs %v", point, names)
				}
			}
		})
	}
}

func TestAProfileWithoutMusterSharesOnlyItsSort(t *testing.T) {
	sched, err := assemble(t, profiles("schedulerName: muster, "+enabled, "schedulerName: plain"))
	if err != nil {
		t.Fatal(err)
	}
	for point, names := range running(sched, "plain") {
		if slices.Contains(names, "Muster") != (point == "queueSort") {
			t.Errorf("%s runs %v", point, names)
		}
	}
}

func TestAProfileThatCannotBindIsRefused(t *testing.T) {
	_, err := assemble(t, plugins("bind: {disabled: [{name: DefaultBinder}]}"))
	if err == nil || !strings.Contains(err.Error(), "enable DefaultBinder") {
		t.Errorf("got %v, want the fix", err)
	}
}

func TestAcceleratorsArePackedUnlessTheProfileSaysOtherwise(t *testing.T) {
	for multiPoint, want := range map[string]int32{
		"enabled: [{name: Muster}]":                                         packing.DefaultWeight,
		"enabled: [{name: Muster}, {name: AcceleratorPacking, weight: 9}]":  9,
		"enabled: [{name: Muster}], disabled: [{name: AcceleratorPacking}]": 0,
	} {
		sched, err := assemble(t, profiles("plugins: {multiPoint: {"+multiPoint+"}}"))
		if err != nil {
			t.Fatal(err)
		}
		var weight int32
		for _, plugin := range sched.Profiles[DefaultName].ListPlugins().Score.Enabled {
			if plugin.Name == packing.Name {
				weight = plugin.Weight
			}
		}
		if weight != want {
			t.Errorf("%s: the weight is %d, want %d", multiPoint, weight, want)
		}
	}
}

package promise

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/test/cluster"
)

// fixture feeds events to a record of two nodes, in two racks, with room for two pods each.
type fixture struct {
	*record
	now time.Time
}

func newFixture() *fixture {
	f := &fixture{newRecord(Terms{Repair: time.Minute, Lag: time.Second, Slack: 10 * time.Second}), time.Unix(1e9, 0)}
	for _, name := range []string{"n1", "n2"} {
		f.nodes[name] = cluster.Node(name, v1.ResourceList{v1.ResourceCPU: resource.MustParse("2")})
		f.nodes[name].Labels["rack"] = name
	}
	return f
}

func (f *fixture) create(g Gang, priority int32, names ...string) {
	for _, name := range names {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{
			SchedulerName: schedulerName, Priority: &priority,
			Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}}}},
		}}
		g.Mark(&pod.ObjectMeta)
		f.change(pod.UID, pod, f.now)
	}
}

func (f *fixture) edit(names []string, edit func(*v1.Pod)) {
	for _, name := range names {
		pod := f.pods[types.UID(name)].DeepCopy()
		edit(pod)
		f.change(pod.UID, pod, f.now)
	}
}

func (f *fixture) bind(node string, names ...string) {
	f.edit(names, func(pod *v1.Pod) { pod.Spec.NodeName = node })
}

func (f *fixture) setMessage(message string, names ...string) {
	f.edit(names, func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Message: message}}
	})
}

func (f *fixture) evict(reason string, names ...string) {
	f.edit(names, func(pod *v1.Pod) {
		pod.DeletionTimestamp, pod.Status.Conditions = &metav1.Time{Time: f.now}, []v1.PodCondition{{Type: v1.DisruptionTarget, Reason: reason}}
	})
}

// allocate gives a device to a claim of a pod.
func (f *fixture) allocate(device string, pod types.UID) {
	changeClaim(f.record, &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: string(pod), UID: pod}, Status: resourcev1.ResourceClaimStatus{
		Allocation:  &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{{Device: device}}}},
		ReservedFor: []resourcev1.ResourceClaimConsumerReference{{UID: pod}},
	}}, false)
}

func (f *fixture) pass(d time.Duration) {
	f.now = f.now.Add(d)
	f.tick(f.now)
}

func TestVerdicts(t *testing.T) {
	const preempted, repaired = v1.PodReasonPreemptionByScheduler, "EvictionByEvictionAPI"
	pair, other := Gang{Name: "pair", Min: 2, Controlled: true}, Gang{Name: "other", Min: 1}
	running := func(f *fixture) {
		f.create(pair, 0, "a", "b")
		f.bind("n1", "a", "b")
	}
	losesOne := func(f *fixture, started ...string) {
		running(f)
		f.edit(started, func(pod *v1.Pod) { pod.Status.StartTime = &metav1.Time{Time: f.now} })
		f.pass(5 * time.Second)
		f.change("b", nil, f.now)
		f.create(pair, 0, "c")
	}
	backfill := func(f *fixture, left time.Duration) {
		running(f)
		f.edit([]string{"b"}, func(pod *v1.Pod) {
			pod.Status.Conditions = []v1.PodCondition{{Type: backfilled, Status: v1.ConditionTrue, Message: "until " + f.now.Add(left).Format(time.RFC3339)}}
		})
		f.evict(preempted, "a")
	}
	cutShort := func(f *fixture) {
		f.create(pair, 0, "a", "b")
		f.bind("n1", "a")
		f.faultEnded = f.now
	}
	for name, test := range map[string]struct {
		events func(f *fixture)
		// want is empty if no promise is broken.
		want string
	}{
		"a whole start":   {func(f *fixture) { running(f); f.pass(time.Hour) }, ""},
		"too few pods":    {func(f *fixture) { f.create(pair, 0, "a"); f.bind("n1", "a") }, "had too few pods"},
		"a start in part": {func(f *fixture) { f.create(pair, 0, "a", "b"); f.bind("n1", "a"); f.pass(11 * time.Second) }, "no fault to cause it"},
		"a start in part that repair hides": {
			func(f *fixture) { f.create(pair, 0, "a", "b"); f.bind("n1", "a"); f.evict(repaired, "a") }, "no fault to cause it",
		},
		"a start that a fault cut short": {func(f *fixture) { cutShort(f); f.pass(time.Minute); f.evict(repaired, "a") }, ""},
		"one that is not repaired":       {func(f *fixture) { cutShort(f); f.pass(2 * time.Minute) }, "has been partial"},
		"a repair of a whole gang":       {func(f *fixture) { running(f); f.evict(repaired, "a") }, "had its minimum"},
		"a repair of one that has run":   {func(f *fixture) { losesOne(f, "a", "b"); f.evict(repaired, "a") }, "although it had run"},
		"no repair of one that has run":  {func(f *fixture) { losesOne(f, "a", "b"); f.pass(time.Hour) }, ""},
		"no repair after a rejection":    {func(f *fixture) { losesOne(f, "a"); f.pass(time.Hour) }, "has been partial"},
		"backfill that is overdue":       {func(f *fixture) { backfill(f, -time.Minute) }, ""},
		"backfill that is not":           {func(f *fixture) { backfill(f, time.Minute) }, "in vain"},
		"an overcommitted node":          {func(f *fixture) { running(f); f.create(other, 0, "c"); f.bind("n1", "c") }, "overcommit"},
		"a device for each":              {func(f *fixture) { f.allocate("x", "a"); f.allocate("y", "b"); f.allocate("y", "b") }, ""},
		"a device for two":               {func(f *fixture) { f.allocate("x", "a"); f.allocate("x", "b") }, "given to both"},
		"two domains": {func(f *fixture) {
			f.create(Gang{Name: "ring", Min: 2, Topology: "rack"}, 0, "a", "b")
			f.bind("n1", "a")
			f.bind("n2", "b")
		}, "two domains"},
		"a victim of a higher priority": {func(f *fixture) { running(f); f.create(other, 1, "c"); f.evict(preempted, "a") }, ""},
		"a victim of an equal":          {func(f *fixture) { running(f); f.create(other, 0, "c"); f.evict(preempted, "a") }, "in vain"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			test.events(f)
			expect(t, f.violations, test.want)
		})
	}
}

func TestProblemsOnceThingsAreQuiet(t *testing.T) {
	// Each case has one node full of pods with priority 0, and the other free.
	three, two := Gang{Name: "three", Min: 3}, Gang{Name: "two", Min: 2}
	waits := func(f *fixture, g Gang, priority int32, message string) {
		names := strings.Fields(g.Name + "0 " + g.Name + "1 " + g.Name + "2")[:g.Min]
		f.create(g, priority, names...)
		f.setMessage(message, names...)
	}
	for name, test := range map[string]struct {
		events func(f *fixture)
		want   string
	}{
		"a claim in use":                {func(f *fixture) { f.allocate("x", "a") }, ""},
		"a leaked claim":                {func(f *fixture) { waits(f, three, 0, "no room"); f.allocate("x", "three0") }, "keeps devices"},
		"a claim of a pod that is gone": {func(f *fixture) { f.allocate("x", "gone") }, "keeps devices"},
		"a missing claim":               {func(f *fixture) { MarkDevices(&f.pods["a"].ObjectMeta, 1) }, "without its devices"},
		"no room":                       {func(f *fixture) { waits(f, three, 0, "no room") }, ""},
		"no explanation":                {func(f *fixture) { waits(f, three, 0, "") }, "does not say why"},
		"room":                          {func(f *fixture) { waits(f, two, 0, "no room") }, "fits"},
		"victims":                       {func(f *fixture) { waits(f, three, 1, "no room") }, "could preempt"},
		"no eviction":                   {func(f *fixture) { waits(f, three, 1, "no more pods are evicted") }, "could preempt"},
		"a reservation":                 {func(f *fixture) { waits(f, three, 0, "Room is reserved for it"); waits(f, two, 0, "no room") }, ""},
		"a lower one":                   {func(f *fixture) { waits(f, three, -1, "Room is reserved for it"); waits(f, two, 0, "no room") }, "fits"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.create(Gang{Name: "busy", Min: 2}, 0, "a", "b")
			f.bind("n1", "a", "b")
			test.events(f)
			expect(t, f.unsettled(), test.want)
		})
	}
}

func expect(t *testing.T, got []string, want string) {
	t.Helper()
	if all := strings.Join(got, "\n"); (all == "") != (want == "") || !strings.Contains(all, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

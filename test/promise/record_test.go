package promise

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/test/cluster"
)

// history plays events to a record of two nodes, in two racks, with room for two pods each.
type history struct {
	*record
	now time.Time
}

func newHistory() *history {
	h := &history{newRecord(Terms{Repair: time.Minute, Lag: time.Second, Slack: 10 * time.Second}), time.Unix(1e9, 0)}
	for _, name := range []string{"n1", "n2"} {
		h.nodes[name] = cluster.Node(name, v1.ResourceList{v1.ResourceCPU: resource.MustParse("2")})
		h.nodes[name].Labels["rack"] = name
	}
	return h
}

func (h *history) create(g Gang, priority int32, names ...string) {
	for _, name := range names {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{
			SchedulerName: schedulerName, Priority: &priority,
			Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}}}},
		}}
		g.Mark(&pod.ObjectMeta)
		h.change(pod.UID, pod, h.now)
	}
}

func (h *history) edit(names []string, edit func(*v1.Pod)) {
	for _, name := range names {
		pod := h.pods[types.UID(name)].DeepCopy()
		edit(pod)
		h.change(pod.UID, pod, h.now)
	}
}

func (h *history) bind(node string, names ...string) {
	h.edit(names, func(pod *v1.Pod) { pod.Spec.NodeName = node })
}

func (h *history) tell(message string, names ...string) {
	h.edit(names, func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Message: message}}
	})
}

func (h *history) evict(reason string, names ...string) {
	h.edit(names, func(pod *v1.Pod) {
		pod.DeletionTimestamp, pod.Status.Conditions = &metav1.Time{Time: h.now}, []v1.PodCondition{{Type: v1.DisruptionTarget, Reason: reason}}
	})
}

func (h *history) pass(d time.Duration) {
	h.now = h.now.Add(d)
	h.tick(h.now)
}

func TestVerdicts(t *testing.T) {
	const preempted, repaired = v1.PodReasonPreemptionByScheduler, "EvictionByEvictionAPI"
	pair, other := Gang{Name: "pair", Min: 2, Controlled: true}, Gang{Name: "other", Min: 1}
	running := func(h *history) {
		h.create(pair, 0, "a", "b")
		h.bind("n1", "a", "b")
	}
	losesOne := func(h *history, started ...string) {
		running(h)
		h.edit(started, func(pod *v1.Pod) { pod.Status.StartTime = &metav1.Time{Time: h.now} })
		h.pass(5 * time.Second)
		h.change("b", nil, h.now)
		h.create(pair, 0, "c")
	}
	backfill := func(h *history, left time.Duration) {
		running(h)
		h.edit([]string{"b"}, func(pod *v1.Pod) {
			pod.Status.Conditions = []v1.PodCondition{{Type: backfilled, Status: v1.ConditionTrue, Message: "until " + h.now.Add(left).Format(time.RFC3339)}}
		})
		h.evict(preempted, "a")
	}
	cutShort := func(h *history) {
		h.create(pair, 0, "a", "b")
		h.bind("n1", "a")
		h.healed = h.now
	}
	for name, test := range map[string]struct {
		play func(h *history)
		// want is empty if no promise is broken.
		want string
	}{
		"a whole start":   {func(h *history) { running(h); h.pass(time.Hour) }, ""},
		"too few pods":    {func(h *history) { h.create(pair, 0, "a"); h.bind("n1", "a") }, "had too few pods"},
		"a start in part": {func(h *history) { h.create(pair, 0, "a", "b"); h.bind("n1", "a"); h.pass(11 * time.Second) }, "no fault to cause it"},
		"a start in part that repair hides": {
			func(h *history) { h.create(pair, 0, "a", "b"); h.bind("n1", "a"); h.evict(repaired, "a") }, "no fault to cause it",
		},
		"a start that a fault cut short": {func(h *history) { cutShort(h); h.pass(time.Minute); h.evict(repaired, "a") }, ""},
		"one that is not repaired":       {func(h *history) { cutShort(h); h.pass(2 * time.Minute) }, "has been partial"},
		"a repair of a whole gang":       {func(h *history) { running(h); h.evict(repaired, "a") }, "had its minimum"},
		"a repair of one that has run":   {func(h *history) { losesOne(h, "a", "b"); h.evict(repaired, "a") }, "although it had run"},
		"no repair of one that has run":  {func(h *history) { losesOne(h, "a", "b"); h.pass(time.Hour) }, ""},
		"no repair after a rejection":    {func(h *history) { losesOne(h, "a"); h.pass(time.Hour) }, "has been partial"},
		"backfill that is overdue":       {func(h *history) { backfill(h, -time.Minute) }, ""},
		"backfill that is not":           {func(h *history) { backfill(h, time.Minute) }, "in vain"},
		"an overcommitted node":          {func(h *history) { running(h); h.create(other, 0, "c"); h.bind("n1", "c") }, "overcommit"},
		"two domains": {func(h *history) {
			h.create(Gang{Name: "ring", Min: 2, Topology: "rack"}, 0, "a", "b")
			h.bind("n1", "a")
			h.bind("n2", "b")
		}, "two domains"},
		"a victim of a higher priority": {func(h *history) { running(h); h.create(other, 1, "c"); h.evict(preempted, "a") }, ""},
		"a victim of an equal":          {func(h *history) { running(h); h.create(other, 0, "c"); h.evict(preempted, "a") }, "in vain"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory()
			test.play(h)
			expect(t, h.breaches, test.want)
		})
	}
}

func TestComplaintsOnceThingsAreQuiet(t *testing.T) {
	// Each case has one node full of pods with priority 0, and the other free.
	three, two := Gang{Name: "three", Min: 3}, Gang{Name: "two", Min: 2}
	waits := func(h *history, g Gang, priority int32, message string) {
		names := strings.Fields(g.Name + "0 " + g.Name + "1 " + g.Name + "2")[:g.Min]
		h.create(g, priority, names...)
		h.tell(message, names...)
	}
	for name, test := range map[string]struct {
		play func(h *history)
		want string
	}{
		"no room":        {func(h *history) { waits(h, three, 0, "no room") }, ""},
		"no explanation": {func(h *history) { waits(h, three, 0, "") }, "does not say why"},
		"room":           {func(h *history) { waits(h, two, 0, "no room") }, "fits"},
		"victims":        {func(h *history) { waits(h, three, 1, "no room") }, "could preempt"},
		"a reservation":  {func(h *history) { waits(h, three, 0, "Room is reserved for it"); waits(h, two, 0, "no room") }, ""},
		"a lesser one":   {func(h *history) { waits(h, three, -1, "Room is reserved for it"); waits(h, two, 0, "no room") }, "fits"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory()
			h.create(Gang{Name: "busy", Min: 2}, 0, "a", "b")
			h.bind("n1", "a", "b")
			test.play(h)
			expect(t, h.unsettled(), test.want)
		})
	}
}

func expect(t *testing.T, got []string, want string) {
	t.Helper()
	if all := strings.Join(got, "\n"); (all == "") != (want == "") || !strings.Contains(all, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

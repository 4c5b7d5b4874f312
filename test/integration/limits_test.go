package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// volcanoGang makes a Volcano PodGroup and two pods in it.
func (f *fixture) volcanoGang(name, spec string) *podSet {
	f.t.Helper()
	f.apply(`{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: %s}, spec: {%s}}`, name, spec)
	return f.pods(name, 2, annotation("scheduling.k8s.io/group-name", name))
}

func TestInputPastALimitStopsOnlyItsOwnGang(t *testing.T) {
	f := startFixture(t, operators)
	t.Cleanup(func() { f.kubectl("delete", "podgroups.scheduling.volcano.sh", "--all", "--wait=false") })
	f.nodes(1, "cpu=64")
	asking := func(name, minimum string) *podSet {
		return f.pods(name, 2, label("muster.dev/gang", name), annotation("muster.dev/min-count", minimum))
	}
	var tasks []string
	for i := range 1001 {
		tasks = append(tasks, fmt.Sprintf("task%d: 0", i))
	}
	long := strings.Repeat("x", 200_000)
	refusals := map[*podSet]string{
		asking("huge", "2000000000"): `"2000000000"; it must be a whole number from 1 to 100000`,
		asking("negative", "-3"):     `"-3"; it must be a whole number from 1 to 100000`,
		f.pods("long", 2, annotation("scheduling.k8s.io/group-name", long)):                   "more than 253 characters",
		f.volcanoGang("large", "minMember: 2000000000"):                                       "minMember is 2000000000; it must be from 1 to 100000",
		f.volcanoGang("tasks", "minMember: 2, minTaskMember: {"+strings.Join(tasks, ",")+"}"): "1001 roles; the limit is 1000",
		// The CRD accepts these quantities. Arithmetic on the last two would take hours.
		f.volcanoGang("malformed", `minMember: 2, minResources: {cpu: "1e1.5"}`):   `PodGroup "malformed" is invalid`,
		f.volcanoGang("vast", `minMember: 1, minResources: {cpu: "1e999999999"}`):  "exponent of at most 2 digits",
		f.volcanoGang("tiny", `minMember: 1, minResources: {cpu: "1e-999999999"}`): "exponent of at most 2 digits",
	}
	f.volcanoGang("healthy", "minMember: 2").runs(2)
	for c, says := range refusals {
		c.waits(2, "InvalidValue", says)
	}

	f.kubectl("patch", "podgroups.scheduling.volcano.sh", "malformed", "--type=merge", `--patch={"spec": {"minResources": null}}`)
	f.pods("malformed", 0).runs(2)
}

func TestCycleOfOwnersStopsOnlyItsOwnPods(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=8")
	first, second := f.job("first", 2, 2, nil), f.job("second", 2, 2, nil)
	f.kubectl("patch", "job/first", "--type=merge", "--patch", f.owner("job/second").patch())
	f.kubectl("patch", "job/second", "--type=merge", "--patch", f.owner("job/first").patch())
	f.startMuster()
	f.job("healthy", 2, 2, nil).runs(2)
	first.waits(2, "InvalidValue", "more than 8 deep, or form a cycle")
	second.waits(2, "InvalidValue", "more than 8 deep, or form a cycle")

	f.kubectl("patch", "job/first", "--type=merge", `--patch={"metadata": {"ownerReferences": null}}`)
	first.runs(2)
	second.runs(2)
}

func TestNativeCycleOfCompositesStopsOnlyItsOwnPods(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=8")
	f.composite("first", 1, childOf("second"))
	f.composite("second", 1, childOf("first"))
	f.composite("app", 1, "")
	child := f.child("child", "first", 2)
	f.child("healthy", "app", 2).runs(2)
	child.waits(2, "InvalidValue", "more than 4 deep, or form a cycle")
}

func TestOthersStartWhileAGangExhaustsTheSearchAgainAndAgain(t *testing.T) {
	const nodes, gaveUp = 12, plans + `{verdict="gave_up"}`
	f := newFixture(t, stock.alone(t))
	f.nodes(nodes, "cpu=3001m", tainted)
	f.nodes(1, "gpu=16")
	// The sizes add up to less than the nodes have, but no three with the last one come close enough to filling a node.
	hard := f.pods("hard", 0, inGang("hard", 3*nodes), tolerant, f.urgent())
	for i := range 3*nodes - 1 {
		hard.add(1, requests(fmt.Sprintf("cpu=%dm", 1000+10*(i-17))))
	}
	hard.add(1, requests("cpu=1002m"))
	f.startMuster()
	hard.waits(3*nodes, "Unschedulable", "The search gave up")

	// Each change to a member calls for a new search, and the gang is first in line.
	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"changed": %q}}}`, time.Now())
		_, _ = f.Client.CoreV1().Pods(f.namespace).Patch(ctx, "hard-0", types.MergePatchType, patch, metav1.PatchOptions{}) // If patches fail, the wait for more searches does.
	}, 10*time.Millisecond)
	for i := range 4 {
		searches := f.metric(gaveUp)
		f.gang(fmt.Sprint("healthy", i), 4, requests("gpu=1")).runs(4)
		f.metricReaches(gaveUp, searches+1)
	}
	t.Logf("%v searches gave up, and took %.2fs in all", f.metric(gaveUp), f.metric(`muster_plan_duration_seconds_sum{verdict="gave_up"}`))
}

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
func (s *story) volcanoGang(name, spec string) *crew {
	s.t.Helper()
	s.apply(`{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: %s}, spec: {%s}}`, name, spec)
	return s.pods(name, 2, annotation("scheduling.k8s.io/group-name", name))
}

func TestInputPastALimitStopsOnlyItsOwnGang(t *testing.T) {
	s := begin(t, operators)
	t.Cleanup(func() { s.kubectl("delete", "podgroups.scheduling.volcano.sh", "--all", "--wait=false") })
	s.nodes(1, "cpu=64")
	asking := func(name, minimum string) *crew {
		return s.pods(name, 2, label("muster.dev/gang", name), annotation("muster.dev/min-count", minimum))
	}
	var tasks []string
	for i := range 1001 {
		tasks = append(tasks, fmt.Sprintf("task%d: 0", i))
	}
	long := strings.Repeat("x", 200_000)
	refusals := map[*crew]string{
		asking("huge", "2000000000"): `"2000000000"; it must be a whole number from 1 to 100000`,
		asking("negative", "-3"):     `"-3"; it must be a whole number from 1 to 100000`,
		s.pods("long", 2, annotation("scheduling.k8s.io/group-name", long)):                   "more than 253 characters",
		s.volcanoGang("large", "minMember: 2000000000"):                                       "minMember is 2000000000; it must be from 1 to 100000",
		s.volcanoGang("tasks", "minMember: 2, minTaskMember: {"+strings.Join(tasks, ",")+"}"): "1001 roles; the limit is 1000",
		// The CRD lets these through. Arithmetic on the last two would take hours.
		s.volcanoGang("malformed", `minMember: 2, minResources: {cpu: "1e1.5"}`):   `PodGroup "malformed" is invalid`,
		s.volcanoGang("vast", `minMember: 1, minResources: {cpu: "1e999999999"}`):  "exponent of at most 2 digits",
		s.volcanoGang("tiny", `minMember: 1, minResources: {cpu: "1e-999999999"}`): "exponent of at most 2 digits",
	}
	s.volcanoGang("healthy", "minMember: 2").runs(2)
	for c, says := range refusals {
		c.waits(2, "InvalidValue", says)
	}

	s.kubectl("patch", "podgroups.scheduling.volcano.sh", "malformed", "--type=merge", `--patch={"spec": {"minResources": null}}`)
	s.pods("malformed", 0).runs(2)
}

func TestCycleOfOwnersStopsOnlyItsOwnPods(t *testing.T) {
	s := prepare(t)
	s.nodes(1, "cpu=8")
	hen, egg := s.job("hen", 2, 2, nil), s.job("egg", 2, 2, nil)
	s.kubectl("patch", "job/hen", "--type=merge", "--patch", s.owner("job/egg").patch())
	s.kubectl("patch", "job/egg", "--type=merge", "--patch", s.owner("job/hen").patch())
	s.startMuster()
	s.job("healthy", 2, 2, nil).runs(2)
	hen.waits(2, "InvalidValue", "more than 8 deep, or form a cycle")
	egg.waits(2, "InvalidValue", "more than 8 deep, or form a cycle")

	s.kubectl("patch", "job/hen", "--type=merge", `--patch={"metadata": {"ownerReferences": null}}`)
	hen.runs(2)
	egg.runs(2)
}

func TestNativeCycleOfCompositesStopsOnlyItsOwnPods(t *testing.T) {
	s := begin(t, native)
	s.nodes(1, "cpu=8")
	s.composite("hen", 1, childOf("egg"))
	s.composite("egg", 1, childOf("hen"))
	s.composite("app", 1, "")
	chick := s.child("chick", "hen", 2)
	s.child("healthy", "app", 2).runs(2)
	chick.waits(2, "InvalidValue", "more than 4 deep, or form a cycle")
}

func TestOthersStartWhileAGangExhaustsTheSearchAgainAndAgain(t *testing.T) {
	const nodes, gaveUp = 12, plans + `{verdict="gave_up"}`
	s := prepare(t)
	s.nodes(nodes, "cpu=3001m", tainted)
	s.nodes(1, "gpu=16")
	// The sizes add up to less than the nodes have, but no three with the last one come close enough to filling a node.
	hard := s.pods("hard", 0, inGang("hard", 3*nodes), tolerant, s.urgent())
	for i := range 3*nodes - 1 {
		hard.add(1, asks(fmt.Sprintf("cpu=%dm", 1000+10*(i-17))))
	}
	hard.add(1, asks("cpu=1002m"))
	s.startMuster()
	hard.waits(3*nodes, "Unschedulable", "The search gave up")

	// Each change to a member calls for a new search, and the gang is first in line.
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"changed": %q}}}`, time.Now())
		_, _ = s.Client.CoreV1().Pods(s.namespace).Patch(ctx, "hard-0", types.MergePatchType, patch, metav1.PatchOptions{}) // The count of searches tells.
	}, 10*time.Millisecond)
	for i := range 4 {
		searches := s.metric(gaveUp)
		s.gang(fmt.Sprint("healthy", i), 4, asks("gpu=1")).runs(4)
		s.metricReaches(gaveUp, searches+1)
	}
	t.Logf("%v searches gave up, and took %.2fs in all", s.metric(gaveUp), s.metric(`muster_plan_duration_seconds_sum{verdict="gave_up"}`))
}

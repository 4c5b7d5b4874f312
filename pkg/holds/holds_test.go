package holds

import (
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

func hold(uid types.UID, node string, priority int32) Hold {
	pod := &v1.Pod{Spec: v1.PodSpec{NodeName: node}}
	pod.UID = uid
	return Hold{Pod: &framework.PodInfo{Pod: pod}, Claim: &contention.HoldTerms{Purpose: contention.Start, Rank: gang.Rank{Priority: priority}}}
}

func uids(holds []Hold) string {
	var list []string
	for _, h := range holds {
		list = append(list, string(h.Pod.Pod.UID))
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

func TestOnlyAHigherPriorityMayTakeHeldRoom(t *testing.T) {
	var l Ledger
	l.Add(hold("low", "n1", 0))
	l.Add(hold("high", "n1", 10))
	l.Add(hold("away", "n2", 10))
	for priority, want := range map[int32]struct{ n1, all string }{
		-1: {"high low", "away high low"},
		0:  {"high low", "away high low"},
		1:  {"high", "away high"},
		11: {},
	} {
		requester := contention.Requester{Rank: gang.Rank{Priority: priority}}
		if n1, all := uids(l.On("n1", requester)), uids(l.Barring(requester)); n1 != want.n1 || all != want.all {
			t.Errorf("priority %d leaves room for %q on n1 and %q in all, want %+v", priority, n1, all, want)
		}
	}
}

func TestReleaseEndsOneHoldOnce(t *testing.T) {
	var l Ledger
	if !l.Empty() || l.Release("a", "n1", contention.Start) {
		t.Fatal("a new ledger holds room")
	}
	l.Add(hold("a", "n1", 0))
	l.Add(hold("b", "n1", 0))
	for i, step := range []struct {
		pod      types.UID
		node     string
		purpose  contention.Purpose
		released bool
		left     string
	}{
		{"a", "n2", contention.Start, false, "a b"},
		{"a", "n1", contention.Reservation, false, "a b"},
		{"a", "n1", contention.Start, true, "b"},
		{"a", "n1", contention.Start, false, "b"},
		{"b", "n1", contention.Start, true, ""},
	} {
		released := l.Release(step.pod, step.node, step.purpose)
		if left := uids(l.Barring(contention.Requester{})); released != step.released || left != step.left || l.Empty() != (left == "") {
			t.Errorf("step %d: released %t, left %q, empty %t; want %+v", i, released, left, l.Empty(), step)
		}
	}
}

package gangindex

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

func TestGoalAndPartialFollowTheMembers(t *testing.T) {
	f := newFixture(t)
	f.putGroup(ring, 2)
	for i, step := range []struct {
		put     *v1.Pod
		goal    []string
		partial bool
	}{
		{pod("a"), nil, false},
		{pod("b"), []string{"a", "b"}, false},
		{pod("a", bound), []string{"b"}, true},
		{pod("b", bound), nil, false},
	} {
		f.Put(step.put)
		if g := f.Gang(ring); !slices.Equal(names(g.GoalPods()), step.goal) || g.Partial() != step.partial {
			t.Errorf("step %d: goal %v, partial %t; want %v, %t", i, names(g.GoalPods()), g.Partial(), step.goal, step.partial)
		}
	}
}

func TestPlacedMembersAreSortedByName(t *testing.T) {
	f := newFixture(t)
	f.putGroup(ring, 1)
	f.Put(pod("pending"))
	var want []string
	for i := range 20 {
		want = append(want, fmt.Sprint("worker-", i))
		f.Put(pod(want[i], bound))
	}
	for _, got := range [][]*v1.Pod{f.Gang(ring).Placed()["node"], f.Gang(ring).PlacedPods()} {
		if !slices.Equal(names(got), want) {
			t.Errorf("got %v, want %v", names(got), want)
		}
	}
}

func TestAControllerOfAnyKindAllowsRepair(t *testing.T) {
	for name, tc := range map[string]struct {
		owners     []metav1.OwnerReference
		controlled bool
	}{
		"no owner":                        {},
		"an owner that is no controller":  {owners: []metav1.OwnerReference{{Kind: "Experiment", UID: "1"}}},
		"a controller of an unknown kind": {[]metav1.OwnerReference{{Kind: "Experiment", UID: "1", Controller: new(true)}}, true},
	} {
		f := newFixture(t)
		f.putGroup(ring, 2)
		owned := func(p *v1.Pod) { p.OwnerReferences = tc.owners }
		f.Put(pod("a", owned, bound))
		f.Put(pod("b", owned))
		d, stuck := contention.DecideRepair(f.Gang(ring).ForRepair(contention.History{}), time.Minute)
		if !stuck || (d.Obstacle == "") != tc.controlled {
			t.Errorf("%s: stuck %t, obstacle %q", name, stuck, d.Obstacle)
		}
	}
}

func TestDeclaredEndCountsFromThePodsStart(t *testing.T) {
	p := pod("a", bound, func(p *v1.Pod) { p.Status.StartTime = new(at(10)) })
	if end := DeclaredEnd(p, gang.Lifespan{Runtime: time.Minute}); !end.Equal(at(70).Time) {
		t.Errorf("got %v, want %v", end, at(70))
	}
	if end := DeclaredEnd(p, gang.Lifespan{}); !end.IsZero() {
		t.Errorf("a pod that declares no end ends at %v", end)
	}
}

// A snapshot can still have a member on its node when the gang's attempt has ended.
func TestAGangWithAPendingMemberOnANodeIsStarting(t *testing.T) {
	for name, test := range map[string]struct {
		minimum  gang.Minimum
		starting bool
	}{"one that it needs": {2, true}, "a surplus one": {1, false}} {
		f := newFixture(t)
		f.putGroup(ring, test.minimum)
		f.Put(pod("a", bound))
		f.Put(pod("b"))
		described := f.BoundPods([]*v1.Pod{pod("a", bound), pod("b", bound)}, func(gang.ID) bool { return false })
		if got := described[0].Crew.Starting; got != test.starting {
			t.Errorf("%s: the gang is starting: %t, want %t", name, got, test.starting)
		}
	}
}

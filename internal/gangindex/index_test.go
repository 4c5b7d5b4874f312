package gangindex

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

func TestHowAPodCounts(t *testing.T) {
	// The pod joins one running member of a gang of three.
	for name, tc := range map[string]struct {
		pod          *v1.Pod
		placed, need int
		pending      []string
	}{
		"pending":                          {pod("p"), 1, 2, []string{"p"}},
		"gated":                            {pod("p", gated), 1, 2, nil},
		"waiting for another scheduler":    {pod("p", foreign), 1, 2, nil},
		"bound by another scheduler":       {pod("p", foreign, bound), 2, 1, nil},
		"terminating on its node":          {pod("p", bound, terminating), 1, 2, nil},
		"succeeded before this run":        {pod("p", finished(5)), 1, 2, nil},
		"its last container ended in it":   {pod("p", finished(5, 20, 6)), 1, 1, nil},
		"succeeded and not yet cleaned up": {pod("p", finished(20), terminating), 1, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.putGroup(ring, 3)
			f.Put(pod("running", bound, created(10)))
			f.Put(tc.pod)
			f.expect(ring, tc.placed, tc.need, tc.pending...)
		})
	}
}

func TestPendingMembersComeInTheOrderOfTheirIndexes(t *testing.T) {
	f := newFixture(t)
	f.putGroup(ring, 3)
	for _, name := range []string{"worker-10", "worker-2", "worker-1"} {
		f.Put(pod(name))
	}
	f.expect(ring, 0, 3, "worker-1", "worker-2", "worker-10")
}

func TestAKnownPodIsNotResolvedAgain(t *testing.T) {
	f := newFixture(t)
	f.putGroup(ring, 1)
	f.putGroup(id("basic", "2"), 0)
	member, plain, mayJoin := pod("member"), pod("plain", in(""), bound), pod("may-join", in("basic"))
	for _, p := range []*v1.Pod{member, plain, mayJoin} {
		f.Put(p)
	}
	f.resolved = 0
	if described := f.BoundPods([]*v1.Pod{plain, pod("unknown", in(""), foreign)}, nil); f.resolved != 1 || !described[0].Ours || described[1].Ours {
		t.Errorf("describing a known and an unknown pod resolved %d, and gave %+v", f.resolved, described)
	}
	for p, want := range map[*v1.Pod]bool{member: true, plain: true, mayJoin: false, member.DeepCopy(): false} {
		if r, known := f.Resolved(p); known != want || known && !reflect.DeepEqual(r, f.resolve(p)) {
			t.Errorf("pod %s: known is %t, want %t, with %+v", p.Name, known, want, r)
		}
	}
}

func TestAGangIsOursIfAnyMemberIs(t *testing.T) {
	f := newFixture(t)
	f.putGroup(ring, 2)
	if f.Put(pod("a", foreign)); f.Gang(ring).Ours() {
		t.Error("another scheduler's gang is ours")
	}
	if f.Put(pod("b")); !f.Gang(ring).Ours() {
		t.Error("a gang with a pod of ours is not ours")
	}
}

func TestAnAssumedMemberIsPlacedUntilThatIsTakenBack(t *testing.T) {
	f := newFixture(t)
	f.putGroup(ring, 2)
	f.Put(pod("a"))
	f.Put(pod("b"))
	f.Assume("a", "node")
	f.expect(ring, 1, 1, "b")

	f.Put(pod("a")) // An update from before the binding.
	f.putGroup(ring, 2)
	f.expect(ring, 1, 1, "b")

	f.Assume("a", "")
	f.expect(ring, 0, 2, "a", "b")
}

func TestRunningPodsOfADeletedGroupDoNotCountForItsSuccessor(t *testing.T) {
	for name, seenDeleted := range map[string]bool{"the deletion is seen": true, "a relist hides the deletion": false} {
		t.Run(name, func(t *testing.T) {
			f, successor := newFixture(t), id("ring", "2")
			f.putGroup(ring, 1)
			f.Put(pod("old", bound))
			f.Put(pod("new"))
			if seenDeleted {
				f.deleteGroup("ring")
			}
			f.putGroup(successor, 2)
			f.expect(successor, 0, 2, "new")
			f.expect(ring, 1, 0)
		})
	}
}

func TestListenerCalls(t *testing.T) {
	put := func(p *v1.Pod) func(*fixture) { return func(f *fixture) { f.Put(p) } }
	status := func(p *v1.Pod) { p.Status.Message = "news" }
	changed := []string{"changed ring/1"}
	// At first ring has one member, "a", which is pending unless given.
	for name, tc := range map[string]struct {
		given *v1.Pod
		event func(*fixture)
		want  []string
	}{
		"a member joins":          {event: put(pod("b")), want: changed},
		"the last member leaves":  {event: func(f *fixture) { f.Remove("a", false) }, want: changed},
		"a gate is lifted":        {given: pod("a", gated), event: put(pod("a")), want: changed},
		"the minimum changes":     {event: func(f *fixture) { f.putGroup(ring, 1) }, want: changed},
		"a member's spec changes": {event: put(pod("a", func(p *v1.Pod) { p.Generation++ })), want: changed},
		"a member gets a label":   {event: put(pod("a", func(p *v1.Pod) { p.Labels["rack"] = "1" })), want: changed},
		"a member gets its claim": {event: put(pod("a", func(p *v1.Pod) { p.Status.ResourceClaimStatuses = []v1.PodResourceClaimStatus{{Name: "gpu"}} })), want: changed},
		"a pending pod's status":  {event: put(pod("a", status)), want: []string{"touched ring/1"}},
		"a running pod's status":  {given: pod("a", bound), event: put(pod("a", bound, status))},
		"a member changes gangs":  {event: put(pod("a", in("star"))), want: []string{"changed ring/1", "changed star/"}},
		"a gang is dissolved":     {event: func(f *fixture) { f.putGroup(ring, 0) }, want: []string{"changed ring/1", "ungrouped a"}},
		"a plain pod is ignored":  {event: put(pod("b", in("")))},
		"a pod whose group the queue may have missed": {
			event: func(f *fixture) {
				f.putGroup(id("basic", "1"), 0)
				f.Put(pod("b", in("basic")))
				f.Put(pod("b", in("basic"), status))
			},
			want: []string{"ungrouped b"},
		},
		"the CRD is deleted": {
			event: func(f *fixture) {
				clear(f.groups)
				f.Refresh(key(""))
			},
			want: []string{"changed ring/1", "changed ring/"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.putGroup(ring, 2)
			if tc.given == nil {
				tc.given = pod("a")
			}
			f.Put(tc.given)
			f.calls = nil
			if tc.event(f); !slices.Equal(f.calls, tc.want) {
				t.Errorf("got calls %q, want %q", f.calls, tc.want)
			}
		})
	}
}

func TestAGangCostsNoMoreInALargeCluster(t *testing.T) {
	allocations := func(others int) float64 {
		f := newFixture(t)
		for i := range others {
			f.Put(pod(fmt.Sprint("other-", i), bound, in(fmt.Sprint("group-", i%5000))))
		}
		f.Put(pod("a"))
		f.Put(pod("b"))
		return testing.AllocsPerRun(10, func() {
			f.resolved, f.calls = 0, nil
			f.deleteGroup("ring")
			f.putGroup(ring, 2)
			if f.expect(ring, 0, 2, "a", "b"); f.resolved != 4 {
				t.Errorf("%d pods were resolved for two changes to a group of 2", f.resolved)
			}
		})
	}
	// The margin is for maps that grow.
	if small, large := allocations(0), allocations(50_000); large > 2*small {
		t.Errorf("counting takes %v allocations in an empty cluster, and %v in a large one", small, large)
	}
}

// history is what the watches will say. Events keep their order only within a stream.
type history struct {
	streams [][]func(*fixture)
	// groups and pods are what exists in the end.
	groups map[gang.ID]gang.Minimum
	pods   []*v1.Pod
}

func randomHistory(r *rand.Rand) history {
	h := history{groups: map[gang.ID]gang.Minimum{}}
	for _, group := range []gang.ID{ring, id("star", "1")} {
		var stream []func(*fixture)
		for range r.IntN(3) {
			minimum := gang.Minimum(r.IntN(5))
			h.groups[group] = minimum
			stream = append(stream, func(f *fixture) { f.putGroup(group, minimum) })
		}
		h.streams = append(h.streams, stream)
	}
	for i := range 1 + r.IntN(8) {
		name, creation := fmt.Sprint("p", i), created(r.IntN(5))
		group := func() edit { return in([]string{"ring", "ring", "star", ""}[r.IntN(4)]) }
		lastGroup := group()
		versions := []*v1.Pod{pod(name, creation, group(), gated), pod(name, creation, lastGroup), pod(name, creation, lastGroup, bound), pod(name, creation, lastGroup, bound, terminating)}
		versions = versions[:1+r.IntN(len(versions))]
		var active, done []func(*fixture)
		for _, version := range versions {
			active = append(active, func(f *fixture) { f.Put(version) })
		}
		last := versions[len(versions)-1]
		uid := last.UID
		if r.IntN(2) == 0 {
			active, last = append(active, func(f *fixture) { f.Remove(uid, false) }), nil
			if r.IntN(3) > 0 {
				final := pod(name, creation, lastGroup, finished(4+r.IntN(3)))
				done, last = append(done, func(f *fixture) { f.Put(final) }), final
				if r.IntN(3) == 0 {
					done, last = append(done, func(f *fixture) { f.Remove(uid, true) }), nil
				}
			}
		}
		h.streams = append(h.streams, active, done)
		if last != nil {
			h.pods = append(h.pods, last)
		}
	}
	return h
}

func (f *fixture) snapshot() map[string]any {
	state := map[string]any{}
	for id, g := range f.gangs {
		state[fmt.Sprint(id.Name, "/", id.UID)] = []any{g.Tally(), names(g.Pending())}
	}
	for uid := range f.pods {
		id, member := f.GangOf(uid)
		state[string(uid)] = []any{id, member}
	}
	return state
}

func TestAnyOrderOfEventsEndsLikeARestart(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		h, live, restarted := randomHistory(r), newFixture(t), newFixture(t)
		for len(h.streams) > 0 {
			i := r.IntN(len(h.streams))
			if len(h.streams[i]) == 0 {
				h.streams = slices.Delete(h.streams, i, i+1)
				continue
			}
			h.streams[i][0](live)
			h.streams[i] = h.streams[i][1:]
			live.snapshot() // Fills the caches that the next event must clear.
		}
		for group, minimum := range h.groups {
			restarted.putGroup(group, minimum)
		}
		for _, p := range h.pods {
			restarted.Put(p)
		}
		if diff := cmp.Diff(restarted.snapshot(), live.snapshot()); diff != "" {
			t.Fatalf("seed %d (-restarted +live):\n%s", seed, diff)
		}

		for _, p := range h.pods {
			live.Remove(p.UID, succeeded(p))
		}
		if len(live.pods)+len(live.gangs)+len(live.dependents) > 0 {
			t.Fatalf("seed %d: an empty cluster leaves %v, %v and %v", seed, live.pods, live.gangs, live.dependents)
		}
	}
}

package roster

import (
	"fmt"
	"math/rand/v2"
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
			w := newWorld(t)
			w.putGroup(ring, 3)
			w.Put(pod("running", bound, created(10)))
			w.Put(tc.pod)
			w.expect(ring, tc.placed, tc.need, tc.pending...)
		})
	}
}

func TestPendingMembersComeInTheOrderOfTheirIndexes(t *testing.T) {
	w := newWorld(t)
	w.putGroup(ring, 3)
	for _, name := range []string{"worker-10", "worker-2", "worker-1"} {
		w.Put(pod(name))
	}
	w.expect(ring, 0, 3, "worker-1", "worker-2", "worker-10")
}

func TestAGangIsOursIfAnyMemberIs(t *testing.T) {
	w := newWorld(t)
	w.putGroup(ring, 2)
	if w.Put(pod("a", foreign)); w.Gang(ring).Ours() {
		t.Error("another scheduler's gang is ours")
	}
	if w.Put(pod("b")); !w.Gang(ring).Ours() {
		t.Error("a gang with a pod of ours is not ours")
	}
}

func TestAnAssumedMemberIsPlacedUntilThatIsTakenBack(t *testing.T) {
	w := newWorld(t)
	w.putGroup(ring, 2)
	w.Put(pod("a"))
	w.Put(pod("b"))
	w.Assume("a", "node")
	w.expect(ring, 1, 1, "b")

	w.Put(pod("a")) // An update from before the binding.
	w.putGroup(ring, 2)
	w.expect(ring, 1, 1, "b")

	w.Assume("a", "")
	w.expect(ring, 0, 2, "a", "b")
}

func TestRunningPodsOfADeletedGroupDoNotCountForItsSuccessor(t *testing.T) {
	for name, seenDeleted := range map[string]bool{"the deletion is seen": true, "a relist hides the deletion": false} {
		t.Run(name, func(t *testing.T) {
			w, successor := newWorld(t), id("ring", "2")
			w.putGroup(ring, 1)
			w.Put(pod("old", bound))
			w.Put(pod("new"))
			if seenDeleted {
				w.deleteGroup("ring")
			}
			w.putGroup(successor, 2)
			w.expect(successor, 0, 2, "new")
			w.expect(ring, 1, 0)
		})
	}
}

func TestWhatTheListenerHears(t *testing.T) {
	put := func(p *v1.Pod) func(*world) { return func(w *world) { w.Put(p) } }
	status := func(p *v1.Pod) { p.Status.Message = "news" }
	changed := []string{"changed ring/1"}
	// At first ring has one member, "a", which is pending unless given.
	for name, tc := range map[string]struct {
		given *v1.Pod
		event func(*world)
		want  []string
	}{
		"a member joins":           {event: put(pod("b")), want: changed},
		"the last member leaves":   {event: func(w *world) { w.Remove("a", false) }, want: changed},
		"a gate is lifted":         {given: pod("a", gated), event: put(pod("a")), want: changed},
		"the minimum changes":      {event: func(w *world) { w.putGroup(ring, 1) }, want: changed},
		"a member's spec changes":  {event: put(pod("a", func(p *v1.Pod) { p.Generation++ })), want: changed},
		"a member gets a label":    {event: put(pod("a", func(p *v1.Pod) { p.Labels["rack"] = "1" })), want: changed},
		"a member gets its claim":  {event: put(pod("a", func(p *v1.Pod) { p.Status.ResourceClaimStatuses = []v1.PodResourceClaimStatus{{Name: "gpu"}} })), want: changed},
		"a pending pod's status":   {event: put(pod("a", status)), want: []string{"touched ring/1"}},
		"a running pod's status":   {given: pod("a", bound), event: put(pod("a", bound, status))},
		"a member changes gangs":   {event: put(pod("a", in("star"))), want: []string{"changed ring/1", "changed star/"}},
		"a gang is dissolved":      {event: func(w *world) { w.putGroup(ring, 0) }, want: []string{"changed ring/1", "ungrouped a"}},
		"a plain pod is no matter": {event: put(pod("b", in("")))},
		"a pod whose group the queue may have missed": {
			event: func(w *world) {
				w.putGroup(id("basic", "1"), 0)
				w.Put(pod("b", in("basic")))
				w.Put(pod("b", in("basic"), status))
			},
			want: []string{"ungrouped b"},
		},
		"the whole resource is withdrawn": {
			event: func(w *world) {
				clear(w.groups)
				w.Refresh(key(""))
			},
			want: []string{"changed ring/1", "changed ring/"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.putGroup(ring, 2)
			if tc.given == nil {
				tc.given = pod("a")
			}
			w.Put(tc.given)
			w.heard = nil
			if tc.event(w); !slices.Equal(w.heard, tc.want) {
				t.Errorf("heard %q, want %q", w.heard, tc.want)
			}
		})
	}
}

func TestAGangCostsNoMoreInALargeCluster(t *testing.T) {
	allocations := func(others int) float64 {
		w := newWorld(t)
		for i := range others {
			w.Put(pod(fmt.Sprint("other-", i), bound, in(fmt.Sprint("group-", i%5000))))
		}
		w.Put(pod("a"))
		w.Put(pod("b"))
		return testing.AllocsPerRun(10, func() {
			w.resolved, w.heard = 0, nil
			w.deleteGroup("ring")
			w.putGroup(ring, 2)
			if w.expect(ring, 0, 2, "a", "b"); w.resolved != 4 {
				t.Errorf("%d pods were resolved for two changes to a group of 2", w.resolved)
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
	streams [][]func(*world)
	// groups and pods are what exists in the end.
	groups map[gang.ID]gang.Minimum
	pods   []*v1.Pod
}

func randomHistory(r *rand.Rand) history {
	h := history{groups: map[gang.ID]gang.Minimum{}}
	for _, group := range []gang.ID{ring, id("star", "1")} {
		var stream []func(*world)
		for range r.IntN(3) {
			minimum := gang.Minimum(r.IntN(5))
			h.groups[group] = minimum
			stream = append(stream, func(w *world) { w.putGroup(group, minimum) })
		}
		h.streams = append(h.streams, stream)
	}
	for i := range 1 + r.IntN(8) {
		name, born := fmt.Sprint("p", i), created(r.IntN(5))
		group := func() edit { return in([]string{"ring", "ring", "star", ""}[r.IntN(4)]) }
		home := group()
		life := []*v1.Pod{pod(name, born, group(), gated), pod(name, born, home), pod(name, born, home, bound), pod(name, born, home, bound, terminating)}
		life = life[:1+r.IntN(len(life))]
		var active, done []func(*world)
		for _, version := range life {
			active = append(active, func(w *world) { w.Put(version) })
		}
		last := life[len(life)-1]
		uid := last.UID
		if r.IntN(2) == 0 {
			active, last = append(active, func(w *world) { w.Remove(uid, false) }), nil
			if r.IntN(3) > 0 {
				final := pod(name, born, home, finished(4+r.IntN(3)))
				done, last = append(done, func(w *world) { w.Put(final) }), final
				if r.IntN(3) == 0 {
					done, last = append(done, func(w *world) { w.Remove(uid, true) }), nil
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

func (w *world) snapshot() map[string]any {
	state := map[string]any{}
	for id, g := range w.gangs {
		state[fmt.Sprint(id.Name, "/", id.UID)] = []any{g.Tally(), names(g.Pending())}
	}
	for uid := range w.pods {
		id, member := w.GangOf(uid)
		state[string(uid)] = []any{id, member}
	}
	return state
}

func TestAnyOrderOfEventsEndsLikeARestart(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		h, live, restarted := randomHistory(r), newWorld(t), newWorld(t)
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

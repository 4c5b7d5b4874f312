package dryrun

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/gang"
)

// maxAwaitPasses bounds how often the line is served again. One more pass nearly always confirms the first.
const maxAwaitPasses = 4

// Awaited is the pods that must end before a gang starts.
type Awaited struct {
	Running []*v1.Pod
	// Pending is how many pods of the gangs before it must start, and end, too.
	Pending int
	// Until is the last end that the running ones declare, or zero.
	Until time.Time
}

// Await returns the pods whose end would let a gang with a goal start, after its rivals. It returns none if no end helps.
func (s *Scheduler) Await(ctx context.Context, g *snapshot.Gang) (awaited Awaited, err error) {
	for range maxAwaitPasses {
		known, starts := len(awaited.Running), false
		// Pods that end at once may leave the gangs other nodes than pods that end in turn, so each pass begins without all that are known.
		err := s.try(ctx, func() (err error) {
			if err = s.move(ctx, awaited.Running, nil); err == nil {
				starts, err = s.serveAsPodsEnd(ctx, g, &awaited)
			}
			return err
		})
		if err != nil || !starts {
			return Awaited{}, err
		}
		if len(awaited.Running) == known || awaited.Pending > 0 {
			return awaited, nil
		}
	}
	return Awaited{}, nil
}

// serveAsPodsEnd is like serve, but the last gang and its rivals wait for the room that they lack.
func (s *Scheduler) serveAsPodsEnd(ctx context.Context, last *snapshot.Gang, awaited *Awaited) (bool, error) {
	rivals := s.Line(ctx).Rivals(last.ID)
	for g := range s.Turns(ctx) {
		started, err := s.ServeAhead(ctx, g, last)
		for ended := true; err == nil && !started && ended && (g == last || rivals.Has(g.ID)); {
			if ended, err = s.endSoonest(ctx, g, awaited); ended && err == nil {
				started, err = s.ServeAhead(ctx, g, last)
			}
		}
		if err != nil || g == last {
			return started, err
		}
	}
	return false, nil
}

// endSoonest takes off their nodes the pods that a gang's reservation would wait for, and reports whether there are any.
func (s *Scheduler) endSoonest(ctx context.Context, g *snapshot.Gang, awaited *Awaited) (bool, error) {
	room, err := s.Soonest(ctx, g)
	if err != nil {
		return false, err
	}
	placed, ending := s.placedUIDs(), s.withSiblings(room.Running)
	for _, pod := range ending {
		if placed.Has(pod.UID) {
			awaited.Pending++
		} else {
			awaited.Running = append(awaited.Running, pod)
		}
	}
	if room.Until.After(awaited.Until) {
		awaited.Until = room.Until
	}
	return len(ending) > 0, s.move(ctx, ending, nil)
}

// withSiblings adds the other members of each gang that would have room held for replacements if only some ended.
func (s *Scheduler) withSiblings(pods []*v1.Pod) []*v1.Pod {
	listed, gangs := sets.New[types.UID](), sets.New[*snapshot.Gang]()
	for _, pod := range pods {
		listed.Insert(pod.UID)
		if g := s.gangSet.Of(pod); !g.Plain && !g.Tally().Declaration.Finite && g.Tally().Declaration.Headcount.Full == 0 {
			gangs.Insert(g)
		}
	}
	pods = slices.Clone(pods)
	if gangs.Len() == 0 {
		return pods
	}
	for _, node := range s.Nodes() {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); !listed.Has(pod.UID) && gangs.Has(s.gangSet.Of(pod)) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// describe has the pods that the dry run has started end after those that already run, where neither declares an end.
func (s *Scheduler) describe(pods []*v1.Pod) []*preemption.Pod {
	bound, placed := s.gangSet.BoundPods(pods), s.placedUIDs()
	for i, pod := range pods {
		if placed.Has(pod.UID) && bound[i].Lifespan == (gang.Lifespan{}) && pod.Spec.RestartPolicy != v1.RestartPolicyAlways {
			bound[i].Lifespan.Runtime = 2 * order.UndeclaredRuntime
		}
	}
	return clusterview.Describe(pods, bound)
}

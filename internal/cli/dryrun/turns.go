package dryrun

import (
	"context"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
)

// waiting returns the gangs, and the pods without one, that would take room if there were any.
func (s *Scheduler) waiting() []*snapshot.Gang {
	placed := s.placedUIDs()
	return slices.DeleteFunc(s.gangSet.WithPending(), func(g *snapshot.Gang) bool { return g.Plain && placed.Has(g.Pods[0].UID) })
}

func (s *Scheduler) placedUIDs() sets.Set[types.UID] {
	placed := make(sets.Set[types.UID], len(s.placed))
	for _, pod := range s.placed {
		placed.Insert(pod.UID)
	}
	return placed
}

func byRank(gangs []*snapshot.Gang) []*snapshot.Gang {
	ranks := make(map[*snapshot.Gang]gang.Rank, len(gangs))
	for _, g := range gangs {
		ranks[g] = g.Rank()
	}
	slices.SortStableFunc(gangs, func(a, b *snapshot.Gang) int { return ranks[a].Compare(ranks[b]) })
	return gangs
}

// Turns yields each waiting gang once, in the order of the queue. Under fair sharing, that follows the starts that the caller makes meanwhile.
func (s *Scheduler) Turns(ctx context.Context) iter.Seq[*snapshot.Gang] {
	return func(yield func(*snapshot.Gang) bool) {
		placed := -1
		for line := byRank(s.waiting()); len(line) > 0; line = line[1:] {
			if s.gangSet.Order.IsFair() && placed != len(s.placed) {
				s.followShares(ctx)
				line, placed = byRank(line), len(s.placed)
			}
			if !yield(line[0]) {
				return
			}
		}
	}
}

// ServeAhead does for a gang what the scheduler would before it comes to another. It reports whether its goal was placed.
func (s *Scheduler) ServeAhead(ctx context.Context, g, behind *snapshot.Gang) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	started, err := s.start(ctx, g)
	switch {
	case err != nil:
	case g.Tally().HasMinimum && g.Rank().Priority > behind.Rank().Priority:
		_, err = s.AdmitSurplus(ctx, g)
	case !started && !g.Tally().HasMinimum:
		err = s.reserve(ctx, g)
	}
	return started, err
}

// reserve moves a gang's reservation to room that has become free. A gang without one gets one if it is due, and another's has ended.
func (s *Scheduler) reserve(ctx context.Context, g *snapshot.Gang) error {
	isNew := g.Activity() == lifecycle.Waiting && len(s.held[g.ID]) == 0
	switch activity := g.Activity(); {
	case activity != lifecycle.Reserved && activity != lifecycle.Waiting:
		return nil
	case isNew && (s.vacancies == 0 || time.Since(g.Rank().Created) < s.cluster.Rules.Args.Reservation.After):
		return nil
	}
	preview, err := s.wouldReserve(ctx, s.beginPlan(g))
	if s.hold(g.ID, preview.Holds); isNew && len(preview.Holds) > 0 {
		s.vacancies--
	}
	return err
}

// followShares ranks the gangs and their holds anew, as the scheduler does when what namespaces use has changed.
func (s *Scheduler) followShares(ctx context.Context) {
	s.tracker.Update(ctx, s.Nodes())
	s.tracker.Shares.Weights = s.Shares.Weights
	s.rankBy(&s.tracker.Shares)
	for id, held := range s.held {
		if len(held) > 0 {
			held = slices.Clone(held)
			for i := range held {
				held[i].Terms.Rank.Share = s.gangSet.Order.Share(id.Namespace)
			}
			s.hold(id, held)
		}
	}
}

// start is like Admit. Since it serves long lines, it looks for victims only if a pod of a lower priority runs.
// A gang that has found its victims keeps its holds, and their room does not count as free.
func (s *Scheduler) start(ctx context.Context, g *snapshot.Gang) (bool, error) {
	plan := s.Plan
	if g.Rank().Priority <= s.lowestPriority || g.Activity() == lifecycle.Preempting {
		plan = s.planInFreeRoom
	}
	a, err := s.admit(ctx, g, plan)
	return err == nil && len(a.Placed) > 0, err
}

func (s *Scheduler) planInFreeRoom(ctx context.Context, g *snapshot.Gang) (Result, error) {
	outcome, err := s.search(ctx, s.beginPlan(g).request)
	return Result{Room: clusterview.Room{Plan: outcome.Plan}, Wait: outcome.Wait}, err
}

// service is how the line has fared, as far as one gang.
type service struct {
	// starts is set if that gang has started. Of those before it, some have started and the others were refused.
	starts           bool
	started, refused sets.Set[gang.ID]
}

// serve starts what fits, in the order of the queue, and stops after one gang.
func (s *Scheduler) serve(ctx context.Context, last *snapshot.Gang) (result service, err error) {
	result.started, result.refused = sets.New[gang.ID](), sets.New[gang.ID]()
	for g := range s.Turns(ctx) {
		if g == last {
			break
		}
		switch started, err := s.ServeAhead(ctx, g, last); {
		case err != nil:
			return result, err
		case started:
			result.started.Insert(g.ID)
		default:
			result.refused.Insert(g.ID)
		}
	}
	result.starts, err = s.start(ctx, last)
	return result, err
}

package dryrun

import (
	"context"
	"time"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/usage"
)

// useOrder has the gangs ranked as the scheduler would.
func (s *Scheduler) useOrder(ctx context.Context) {
	tracker := usage.Tracker{Meter: s.meter}
	tracker.Update(ctx, s.Nodes())
	s.Shares = tracker.Shares
	s.Shares.Weights = s.meter.Weights()
	s.rankBy(&s.Shares)
	s.tracker.Meter = s.meter
}

func (s *Scheduler) rankBy(shares *order.Shares) {
	places := shares.Places()
	s.gangSet.Order = order.Order{Queue: s.meter.Args.Queue, Accelerators: s.meter.Accelerators, Share: func(namespace string) int { return places[namespace] }}
}

// Line estimates the start of all that waits for room, as it did when this was first called.
func (s *Scheduler) Line(ctx context.Context) estimate.Line {
	if s.line == nil {
		s.line = new(s.estimateLine(ctx))
	}
	return *s.line
}

func (s *Scheduler) estimateLine(ctx context.Context) estimate.Line {
	now := time.Now()
	var waiting []estimate.Waiting
	for _, g := range s.gangSet.Queue() {
		if reason, _ := g.Wait(); g.WaitsForRoom() {
			requester := g.Requester(g.Goal())
			waiting = append(waiting, estimate.Waiting{
				ID: g.ID, Rank: requester.Rank, Goal: g.Tally().Goal, Pods: g.Goal(),
				Lifespan: g.Members().Lifespan(g.Goal()), Queued: requester.Queued, Refused: reason.LacksRoom(),
			})
		}
	}
	waiting = append(waiting, usage.PlainWaiting(s.gangSet.Pods, s.cluster.Resolve, s.gangSet.Order, now)...)
	return s.meter.Line(ctx, usage.Cluster{Nodes: s.Nodes(), Holds: &s.Holds, Resolve: s.cluster.Resolve, Waiting: waiting}, now)
}

package main

import (
	"slices"
	"time"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// policy is how waiting jobs are served.
type policy struct {
	// strict lets no job pass an older one.
	strict bool
	// book is empty, and has the terms of reservations.
	book contention.Book
}

type hold struct {
	contention.Claim
	nodes []int
	gpus  int64
}

// scheduler uses the core as the plugin does, on a virtual clock.
type scheduler struct {
	policy
	now  time.Time
	free []int64
	// waiting is in order of rank, which with one priority is that of arrival.
	waiting, running []*job
	holds            []hold
	// freed is set when a pod has ended, or a hold was released or has moved.
	freed bool
}

// simulate runs the jobs until nothing more happens, and notes in each when and where it started.
func simulate(p policy, nodes int, arrivals []*job) {
	s := &scheduler{policy: p, free: slices.Repeat([]int64{gpusPerNode}, nodes)}
	for s.advance(arrivals) {
		s.finish()
		for ; len(arrivals) > 0 && arrivals[0].arrives().Equal(s.now); arrivals = arrivals[1:] {
			s.waiting = append(s.waiting, arrivals[0])
		}
		for _, h := range slices.Clone(s.holds) {
			if s.book.Expire(h.Gang, s.now) {
				s.release(h.Gang)
			}
		}
		s.serve()
	}
}

// advance moves the clock to the next event, and reports whether there is one.
func (s *scheduler) advance(arrivals []*job) bool {
	var next time.Time
	consider := func(t time.Time) {
		if t.After(s.now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	if len(arrivals) > 0 {
		consider(arrivals[0].arrives())
	}
	for _, j := range s.running {
		consider(j.ends())
	}
	for _, h := range s.holds {
		expiry, _ := s.book.Expiry(h.Gang)
		consider(expiry)
	}
	for _, j := range s.waiting {
		consider(s.book.Due(j.id, j.rank))
	}
	s.now = next
	return !next.IsZero()
}

func (s *scheduler) finish() {
	s.running = slices.DeleteFunc(s.running, func(j *job) bool {
		if j.ends().After(s.now) {
			return false
		}
		for _, node := range j.nodes {
			s.free[node] += j.gpus
		}
		s.freed = true
		return true
	})
}

// serve tries the jobs that are woken. One pass will do, since a hold bars only those that come after it.
func (s *scheduler) serve() {
	for _, j := range s.waiting {
		woken := s.freed || j.arrives().Equal(s.now) || s.book.Due(j.id, j.rank).Equal(s.now)
		if started := woken && s.try(j); s.strict && !started {
			break
		}
	}
	s.waiting, s.freed = slices.DeleteFunc(s.waiting, func(j *job) bool { return j.nodes != nil }), false
}

func (s *scheduler) try(j *job) (started bool) {
	v := s.view(j, j.declared.End(s.now))
	if !v.place() {
		if s.book.Admits(j.id, j.rank, s.now) {
			s.reserve(j)
		}
		return false
	}
	j.started, j.nodes, s.running = s.now, v.plan, append(s.running, j)
	for _, node := range j.nodes {
		s.free[node] -= j.gpus
	}
	s.book.Forget(j.id)
	s.release(j.id)
	return true
}

func (s *scheduler) view(j *job, ends time.Time) *view {
	v := &view{job: j, free: slices.Clone(s.free)}
	for _, h := range s.holds {
		if h.Bars(contention.Seeker{Gang: j.id, Rank: j.rank, Ends: ends}) {
			for _, node := range h.nodes {
				v.free[node] -= h.gpus
			}
		}
	}
	return v
}

func (s *scheduler) reserve(j *job) {
	// A job that does not start now cannot say when it ends, and so cannot reserve as backfill.
	v := s.view(j, time.Time{})
	c := contention.Contest{Problem: v.problem(), Now: s.now}
	for _, other := range s.running {
		for _, node := range other.nodes {
			c.Occupants = append(c.Occupants, &contention.Occupant{Node: node, Takes: []int64{other.gpus}, Ends: other.declared.End(other.started)})
		}
	}
	forecast, found := contention.Reserve(v, c)
	if !found {
		s.book.Forget(j.id)
		s.release(j.id)
		return
	}
	if displaced, ok := s.book.Record(j.id, j.rank, forecast, s.now); ok {
		s.release(displaced)
	}
	slices.Sort(v.plan)
	h := hold{contention.Claim{Purpose: contention.Reservation, Gang: j.id, Rank: j.rank, Until: forecast.Until}, v.plan, j.gpus}
	if i := s.holdOf(j.id); i >= 0 {
		s.freed = s.freed || !slices.Equal(s.holds[i].nodes, h.nodes)
		s.holds[i] = h
	} else {
		s.holds = append(s.holds, h)
	}
}

func (s *scheduler) release(id gang.ID) {
	if i := s.holdOf(id); i >= 0 {
		s.holds, s.freed = slices.Delete(s.holds, i, i+1), true
	}
}

func (s *scheduler) holdOf(id gang.ID) int {
	return slices.IndexFunc(s.holds, func(h hold) bool { return h.Gang == id })
}

// Package arbiter makes room for a gang that has found none. It shows the cluster
// to package contention, and carries out the answer: it holds the room, has the
// victims evicted, and ends each hold in time. A plain pod is a gang of one.
package arbiter

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// Scheduler is what the Arbiter asks of the scheduler around it. It is never called under the Arbiter's lock.
type Scheduler interface {
	// Residents describes pods that are on nodes.
	Residents(pods []*v1.Pod) []roster.Resident
	// Wake has a gang, of which the pod is a member, planned again.
	Wake(id gang.ID, pod *v1.Pod)
	// RoomFreed wakes whoever waits for the room that was held for a pod.
	RoomFreed(held *v1.Pod)
}

// Config is what an Arbiter is built from.
type Config struct {
	Args      *config.MusterArgs
	Planner   whatif.Planner
	Holds     *holds.Ledger
	Evictor   *evict.Evictor
	Herald    status.Herald
	Scheduler Scheduler
	// NoneBelow, unless nil, reports that no pod on a node has a lower priority. It spares a look at them all.
	NoneBelow func(priority int32) bool
}

// Arbiter is safe for concurrent use, but Contest belongs to the scheduling goroutine.
type Arbiter struct {
	Config
	// ctx outlasts the scheduling cycle in which an eviction is decided.
	ctx context.Context

	// mu guards what follows. The coordinator calls in with its own lock held.
	mu    sync.Mutex
	suits map[gang.ID]*suit
	book  contention.Book
	// doomed are the victims, until the watch has had time to show them terminating.
	doomed sets.Set[types.UID]
	// effects wait for unlock.
	effects []func()
}

// suit is one gang's pursuit of room.
type suit struct {
	id   gang.ID
	rank gang.Rank
	// pod is a member, to wake the gang by and to take its Events.
	pod *v1.Pod
	// held is the room of its round or of its reservation. It is out of the ledger while suspended.
	held      []holds.Hold
	suspended bool

	round *round
	// unevictable are the pods whose eviction the API server has refused, until refusedUntil.
	unevictable  sets.Set[types.UID]
	refusedUntil time.Time
	// lookAgain is when lesser gangs may have finished starting, after an interval that grows.
	lookAgain time.Time
	interval  time.Duration
	// overdue is when the next backfilled pod will have overstayed.
	overdue time.Time
	// decided is when the suit was last looked at. The timer is for the first thing that is due after that.
	decided time.Time
	timer   *time.Timer
}

// chances are the times at which there may be more to evict.
func (s *suit) chances() []time.Time { return []time.Time{s.refusedUntil, s.lookAgain, s.overdue} }

// New returns an Arbiter whose evictions end with the context.
func New(ctx context.Context, cfg Config) *Arbiter {
	r := cfg.Args.Reservation
	return &Arbiter{
		Config: cfg, ctx: ctx, suits: map[gang.ID]*suit{}, doomed: sets.New[types.UID](),
		book: contention.Book{After: r.After, Patience: r.Patience, Limit: r.Limit},
	}
}

func (a *Arbiter) unlock() {
	effects := a.effects
	a.effects = nil
	status.Reservations.WithLabelValues(string(a.Args.Reservation.Mode)).Set(float64(a.book.Len()))
	a.mu.Unlock()
	for _, effect := range effects {
		effect()
	}
}

// Claimant is a gang that has found no room.
type Claimant struct {
	contention.Seeker
	whatif.Request
	// Plain is set for a pod without a gang, which preempts but does not reserve.
	Plain bool
	warrant
}

// warrant says whom a claimant may have evicted: pods of a lower priority, and backfill that has overstayed.
type warrant struct{ lesser, overstayers bool }

// Ruling is what is being done for a claimant.
type Ruling struct {
	// Preempting is set while its victims are leaving, and Node is then its first member's.
	Preempting bool
	Node       string
	// Note, unless empty, says so in a clause for the user.
	Note string
}

// Contest has lesser pods evicted for a claimant, or else reserves room for it.
func (a *Arbiter) Contest(ctx context.Context, c Claimant) (Ruling, error) {
	s := a.open(c)
	defer a.rest(s, c.Plain)
	reserves := a.mayReserve(c)
	c.warrant = a.warrant(c, reserves)
	ruling, err := a.preempt(ctx, s, c)
	if err != nil || ruling.Preempting || !reserves {
		return ruling, err
	}
	note, err := a.reserve(ctx, s, c)
	if note != "" && ruling.Note != "" {
		ruling.Note += "; "
	}
	ruling.Note += note
	return ruling, err
}

func (a *Arbiter) open(c Claimant) *suit {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.suits[c.Gang] == nil {
		a.suits[c.Gang] = &suit{id: c.Gang}
	}
	s := a.suits[c.Gang]
	s.rank, s.pod, s.decided = c.Rank, c.Pending[0], time.Now()
	a.resume(s)
	return s
}

// current reports whether a suit still stands: its gang may go while it is being decided.
func (a *Arbiter) current(s *suit) bool { return a.suits[s.id] == s }

// rest sets the timer for the next thing that time alone will change for a suit.
func (a *Arbiter) rest(s *suit, plain bool) {
	a.mu.Lock()
	defer a.unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	if !a.current(s) {
		return
	}
	times := s.chances()
	if s.round != nil {
		times = append(times, s.round.deadline)
	}
	expiry, open := a.book.Expiry(s.id)
	if !open && !plain && a.Args.Reservation.Mode != config.Disabled {
		times = append(times, a.book.Due(s.id, s.rank))
	}
	times = slices.DeleteFunc(times, func(t time.Time) bool { return !t.After(s.decided) })
	if open {
		times = append(times, expiry)
	}
	if len(times) > 0 {
		s.timer = time.AfterFunc(time.Until(slices.MinFunc(times, time.Time.Compare)), func() { a.review(s, plain) })
	}
}

// review ends the holds whose time is up, even if their gang is never planned again.
func (a *Arbiter) review(s *suit, plain bool) {
	defer a.rest(s, plain)
	a.mu.Lock()
	defer a.unlock()
	if !a.current(s) {
		return
	}
	now := time.Now()
	passed := func(t time.Time) bool { return t.After(s.decided) && !t.After(now) }
	changed := slices.ContainsFunc(s.chances(), passed) || !plain && a.book.Admits(s.id, s.rank, now)
	if s.round != nil && passed(s.round.deadline) {
		a.release(s, contention.Preemption)
		changed = true
	}
	if a.book.Expire(s.id, now) {
		a.letGo(s)
	}
	s.decided = now
	if changed {
		a.wake(s)
	}
}

func (a *Arbiter) wake(s *suit) {
	pod := s.pod
	a.effects = append(a.effects, func() { a.Scheduler.Wake(s.id, pod) })
}

// hold replaces a suit's holds by those of a plan.
func (a *Arbiter) hold(s *suit, plan []*framework.PodInfo, claim *contention.Claim) {
	if freed := a.replace(s, plan, claim); freed != nil {
		a.effects = append(a.effects, func() { a.Scheduler.RoomFreed(freed) })
	}
}

func (a *Arbiter) release(s *suit, purpose contention.Purpose) {
	if len(s.held) > 0 && s.held[0].Purpose == purpose {
		a.hold(s, nil, nil)
	}
}

// replace returns one of the old held pods if others may now use room that they could not.
func (a *Arbiter) replace(s *suit, plan []*framework.PodInfo, claim *contention.Claim) (freed *v1.Pod) {
	kept := map[string]int{}
	for _, pod := range plan {
		kept[pod.Pod.Spec.NodeName]++
	}
	a.suspend(s)
	for _, h := range s.held {
		kept[h.Node()]--
		if kept[h.Node()] < 0 || claim.Until.After(h.Until) {
			freed = h.Pod.Pod
		}
	}
	s.held = nil
	for _, pod := range plan {
		s.held = append(s.held, holds.Hold{Pod: pod, Claim: claim})
	}
	a.resume(s)
	return freed
}

// Suspend takes a gang's holds out of the ledger while it starts, which has holds of its own.
func (a *Arbiter) Suspend(id gang.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.suits[id]; s != nil {
		a.suspend(s)
	}
}

func (a *Arbiter) suspend(s *suit) {
	for _, h := range s.held {
		a.Holds.Release(h.Pod.Pod.UID, h.Node(), h.Purpose)
	}
	s.suspended = true
}

// Resume gives a gang whose start has failed its holds back.
func (a *Arbiter) Resume(id gang.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.suits[id]; s != nil {
		a.resume(s)
	}
}

func (a *Arbiter) resume(s *suit) {
	if s.suspended {
		for _, h := range s.held {
			a.Holds.Add(h)
		}
	}
	s.suspended = false
}

// Withdraw is for a gang that needs no room any more. If that frees some, it
// returns a pod for RoomFreed, which the caller may not be able to call at once.
func (a *Arbiter) Withdraw(id gang.ID) (freed *v1.Pod) {
	a.mu.Lock()
	s := a.suits[id]
	if s == nil {
		a.mu.Unlock()
		return nil
	}
	defer a.unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	delete(a.suits, id)
	a.book.Forget(id)
	return a.replace(s, nil, nil)
}

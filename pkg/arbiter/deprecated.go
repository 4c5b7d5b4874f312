// Package arbiter makes room for gangs that its caller plans and starts. It is an
// adapter: a coordinator that knows no pods runs the scheduler's own state machine for it.
// It cannot stop the caller's gangs of a lower priority from starting, and only waits until they have.
//
// Deprecated: Give a coordinator.Coordinator a Planner and an Evictor, and it makes room itself.
package arbiter

import (
	"context"
	"errors"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// Scheduler is what the Arbiter asks of the scheduler around it. It is never called under a lock of the Arbiter's.
type Scheduler interface {
	// Residents describes pods that are on nodes.
	Residents(pods []*v1.Pod) []gangindex.BoundPod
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
	Herald    status.Announcer
	Scheduler Scheduler
	// NoneBelow, unless nil, reports that no pod on a node has a lower priority. It spares a look at them all.
	NoneBelow func(priority int32) bool
}

// Arbiter is safe for concurrent use, but Contest belongs to the scheduling goroutine.
type Arbiter struct {
	Config
	// inner is built at its first use, since a caller may complete the Config after New.
	inner func() *coordinator.Coordinator

	mu sync.Mutex
	// members has the pod by which each gang is woken.
	members map[gang.ID]*v1.Pod
}

// New returns an Arbiter whose timers and evictions end with the context.
func New(ctx context.Context, cfg Config) *Arbiter {
	a := &Arbiter{Config: cfg, members: map[gang.ID]*v1.Pod{}}
	a.inner = sync.OnceValue(func() *coordinator.Coordinator {
		c := coordinator.New(coordinator.Config{
			Args: a.Args, Holds: a.Holds, Herald: a.Herald, Scheduler: waker{arbiter: a},
			Planner: a.Planner, Evictor: a.Evictor, NoneBelow: a.NoneBelow, BoundPods: a.Scheduler.Residents,
		})
		c.Start(ctx)
		return c
	})
	return a
}

// waker is the inner coordinator's scheduler.
type waker struct{ arbiter *Arbiter }

// These are about the members of gangs, of which the inner coordinator knows none.
func (waker) Reject(*v1.Pod, error)         {}
func (waker) HoldsBack(*v1.Pod) gang.Wait   { return gang.Wait{} }
func (waker) MayEvict([]*v1.Pod) error      { return nil }
func (waker) Evict([]*v1.Pod, string) error { return errors.ErrUnsupported }
func (waker) ReportChanged(gang.ID)         {}

func (w waker) RoomFreed(held *v1.Pod) { w.arbiter.Scheduler.RoomFreed(held) }

func (w waker) Activate(pods []*v1.Pod) {
	woken := map[gang.ID]*v1.Pod{}
	w.arbiter.mu.Lock()
	for id, pod := range w.arbiter.members {
		if slices.Contains(pods, pod) {
			woken[id] = pod
		}
	}
	w.arbiter.mu.Unlock()
	for id, pod := range woken {
		w.arbiter.Scheduler.Wake(id, pod)
	}
}

// Claimant is a gang that has found no room.
type Claimant struct {
	contention.Seeker
	whatif.Request
	// Plain is set for a pod without a gang, which preempts but does not reserve.
	Plain bool
}

// Ruling is what is being done for a Claimant.
type Ruling struct {
	// Preempting is set while its victims are leaving, and Node is then its first member's.
	Preempting bool
	Node       string
	// Note, unless empty, says so in a clause for the user.
	Note string
}

// Contest has pods of a lower priority evicted for a Claimant, or else reserves room for it.
func (a *Arbiter) Contest(ctx context.Context, c Claimant) (Ruling, error) {
	a.mu.Lock()
	a.members[c.Gang] = c.Pending[0]
	a.mu.Unlock()
	p, err := a.inner().MakeRoomFor(ctx, c.Seeker, c.Request, c.Plain)
	return Ruling{Preempting: p.Node != "", Node: p.Node, Note: p.Note}, err
}

// Suspend takes a gang's holds out of the ledger while it starts.
func (a *Arbiter) Suspend(id gang.ID) {
	a.inner().SendQuietly(lifecycle.HoldsSuspended{Gang: id, Suspended: true})
}

// Resume gives a gang whose start has failed its holds back.
func (a *Arbiter) Resume(id gang.ID) { a.inner().SendQuietly(lifecycle.HoldsSuspended{Gang: id}) }

// Withdraw is for a gang that needs no room any more. If that frees some, it
// returns a pod for RoomFreed, which the caller may not be able to call at once.
func (a *Arbiter) Withdraw(id gang.ID) (freed *v1.Pod) {
	a.mu.Lock()
	delete(a.members, id)
	a.mu.Unlock()
	return a.inner().SendQuietly(lifecycle.PodWithdrawn{Gang: id})
}

// Room is where a Claimant could go once other pods have left. Without a Plan there is none.
type Room = clusterview.Room

// WouldPreempt returns the room that a preemption would free. It holds and evicts nothing.
func (a *Arbiter) WouldPreempt(ctx context.Context, c Claimant) (Room, error) {
	event := lifecycle.PodUnschedulable{Requester: c.Seeker, Tally: c.Tally, Pods: c.Pending, Plain: c.Plain}
	preview, err := a.views().WouldPreempt(ctx, lifecycle.New(a.Args, clusterview.Gangs{}), event, c.Request)
	return preview.Room, err
}

// WouldReserve returns the room that a reservation would take, were it due. It holds nothing.
func (a *Arbiter) WouldReserve(ctx context.Context, c Claimant) (Room, error) {
	preview, err := a.views().WouldReserve(ctx, *a.Args, c.Seeker, c.Request)
	return preview.Room, err
}

func (a *Arbiter) views() clusterview.Config {
	describe := func(pods []*v1.Pod) []*preemption.Pod { return clusterview.Describe(pods, a.Scheduler.Residents(pods)) }
	return clusterview.Config{Planner: a.Planner, Holds: a.Holds, Evictor: a.Evictor, Describe: describe, NoneBelow: a.NoneBelow}
}

// IsDaemon reports whether a DaemonSet or a kubelet would put the pod back on the same node.
func IsDaemon(pod *v1.Pod) bool { return preemption.IsDaemon(pod) }

// SaysReserved reports whether the message of a pending member tells of its gang's own reservation.
func SaysReserved(message string) bool { return lifecycle.SaysReserved(message) }

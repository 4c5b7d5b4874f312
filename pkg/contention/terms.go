package contention

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// Purpose is what room is held for.
type Purpose string

// The purposes of a hold.
const (
	// Start is the room of a plan in flight, which is no one's but the planned member's.
	Start Purpose = "start"
	// Executors is the room of the pods that a driver will make.
	Executors Purpose = "executors"
	// Replacement is the room of a member that a running gang has lost.
	Replacement Purpose = "replacement"
	// Preemption is the room that victims are leaving.
	Preemption Purpose = "preemption"
	// Reservation is the room that is saved for a gang that has waited long.
	Reservation Purpose = "reservation"
	// Provisioning is the room on new nodes, while a gang waits for the rest of them.
	Provisioning Purpose = "provisioning"
	// Daemon is the room of a DaemonSet's pod that has yet to reach a new node. It is held for no gang.
	Daemon Purpose = "daemon"
)

// Purposes lists every purpose.
var Purposes = []Purpose{Start, Executors, Replacement, Preemption, Reservation, Provisioning, Daemon}

// GoesByRank reports whether the order of the queue, and not only the priority, decides who may use the room.
func (p Purpose) GoesByRank() bool { return p == Reservation || p == Provisioning }

// IsForWaitingGang reports whether the room is for a gang that has no plan yet.
func (p Purpose) IsForWaitingGang() bool { return p == Preemption || p.GoesByRank() }

// HoldTerms say for whom room is held, and who may use it meanwhile.
type HoldTerms struct {
	Purpose Purpose
	Gang    gang.ID
	Rank    gang.Rank
	// Until and SparesQueued apply only to a Reservation. Work that ends by Until may use its
	// room, and with SparesQueued so may work that a queue such as Kueue has admitted.
	Until        time.Time
	SparesQueued bool
	// Ends, unless zero, is when the gang of a Reservation is expected to have run. A later one may wait for that.
	Ends time.Time
	// SparesEquals opens the room to requesters of the same priority, so that only lower ones are kept out.
	SparesEquals bool
	// SparesWorkload opens the room to all gangs of the same object, since a gang that starts again may get another name.
	SparesWorkload bool
}

// HoldSet is room that is held on the same terms. Its pods have their nodes' names set.
type HoldSet struct {
	Terms HoldTerms
	Pods  []*v1.Pod
}

// Requester is a gang, or a pod by itself, that looks for room.
type Requester struct {
	Gang gang.ID
	Rank gang.Rank
	// Ends is when it would end if it started now, or zero if it does not say.
	Ends time.Time
	// Queued is set when a queue such as Kueue has admitted it.
	Queued bool
	// AsksForNodes is set for a gang whose turn it is with the autoscaler.
	AsksForNodes bool
	// IsDaemon is set for the pod of a DaemonSet.
	IsDaemon bool
}

// Bars reports whether the requester must leave the held room free.
func (t *HoldTerms) Bars(r Requester) bool {
	switch {
	case t.Purpose == Daemon:
		return !r.IsDaemon
	case r.Gang == t.Gang && t.Purpose != Start, t.SparesWorkload && r.Gang.Ref == t.Gang.Ref:
		return false
	case t.SparesEquals && r.Rank.Priority == t.Rank.Priority:
		return false
	case t.Purpose == Provisioning && (r.AsksForNodes || t.Rank.Standing == gang.Surplus):
		return !r.Rank.Before(t.Rank)
	case t.Purpose != Reservation:
		return r.Rank.Priority <= t.Rank.Priority
	}
	comesFirst := r.Rank.Before(t.Rank)
	endsInTime := !r.Ends.IsZero() && !r.Ends.After(t.Until)
	exempt := r.Queued && t.SparesQueued
	return !comesFirst && !endsInTime && !exempt
}

// Backfills reports whether the requester may use the held room only because it will end in time.
func (t *HoldTerms) Backfills(r Requester) bool {
	endless := r
	endless.Ends = time.Time{}
	return !t.Bars(r) && t.Bars(endless)
}

// Package lobby keeps the members of gangs out of the scheduling queue until they may be
// scheduled. It is kept for programs that import it; the code is in internal/gatedqueue.
package lobby

import (
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"

	"muster.dev/muster/internal/gatedqueue"
)

// Lobby wraps a scheduling queue, and keeps gated pods outside of it.
//
// Deprecated: Use gatedqueue.Queue.
type Lobby = gatedqueue.Queue

// Doorman decides which pods enter the scheduling queue.
//
// Deprecated: Use gatedqueue.Gatekeeper.
type Doorman = gatedqueue.Gatekeeper

// New wraps a scheduling queue.
//
// Deprecated: Use gatedqueue.New.
func New(q queue.SchedulingQueue, doorman Doorman) *Lobby { return gatedqueue.New(q, doorman) }

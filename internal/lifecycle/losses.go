package lifecycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// runState is what has happened to a gang since its first member was bound.
type runState struct {
	history contention.History
	// lastPlaced is how many members were placed when the gang last had its minimum.
	lastPlaced int
	// initialMembers are those of the attempts that began the run.
	initialMembers sets.Set[types.UID]
	// losses are in the order of time.
	losses []loss
	// replacements are the pods whose room is held, until nextExpiry for the first. They are
	// worked out again only then, or if lossesChanged, because each step of each member asks for them.
	replacements  []*v1.Pod
	nextExpiry    time.Time
	lossesChanged bool
	// failingNodes are those on which the gang's workload keeps failing.
	failingNodes []string
}

// loss is a member that has left its node.
type loss struct {
	pod *v1.Pod
	at  time.Time
	// unstarted is set if no kubelet had admitted it. A MemberCrashed may come too late for the next plan, so that is taken for a rejection.
	unstarted bool
	// replaceable is set if its room is held for a replacement.
	replaceable bool
}

// The hold begins before it is known whether the gang needs it, since the room is about to be anyone's.
func (e MemberLeaving) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		if slices.ContainsFunc(g.run.losses, func(l loss) bool { return l.pod.UID == e.Pod.UID }) {
			return
		}
		m.noteLost(g, e.Pod)
		g.run.losses = append(g.run.losses, loss{
			pod: e.Pod, at: m.now,
			unstarted:   e.Pod.Status.StartTime == nil && !e.Stale,
			replaceable: !gangindex.Preempted(e.Pod) && m.args.Repair.Mode == config.Enabled,
		})
		g.run.lossesChanged = true
		m.syncSoon(g)
	})
}

// noteFirstBinding marks the gang's start as incomplete until it has its minimum, unless the attempt only replaces members of a gang that ran.
func (r *runState) noteFirstBinding(a *attempt.Attempt) {
	if a.Tally.Placed > 0 && !r.history.Cut {
		return
	}
	r.history.Ran, r.history.Cut = false, true
	if r.initialMembers == nil {
		r.initialMembers = sets.New[types.UID]()
	}
	for _, member := range a.Members {
		r.initialMembers.Insert(member.Pod.UID)
	}
}

// syncLosses notes what the lost members mean for repair, and forgets those that the gang can do without.
func (m *Machine) syncLosses(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	r := &g.run
	switch {
	case tally.Placed == 0:
		r.history, r.initialMembers = contention.History{Rounds: r.history.Rounds, LastRound: r.history.LastRound}, nil
	case tally.HasMinimum:
		r.history, r.lastPlaced = contention.History{Ran: true}, tally.Placed
	}
	partial := tally.Placed > 0 && !tally.HasMinimum
	r.lossesChanged = true
	r.losses = slices.DeleteFunc(r.losses, func(l loss) bool {
		// The members come from another handler of the watch, which may be behind.
		stillCounted := members.IsPlaced(l.pod.UID)
		if partial && !stillCounted {
			r.noteLoss(l, tally)
		}
		matters := partial || stillCounted
		return !matters || !m.waitUntil(g, l.at.Add(m.args.Repair.After))
	})
}

func (r *runState) noteLoss(l loss, tally gang.Tally) {
	switch h := &r.history; {
	case l.unstarted && r.initialMembers.Has(l.pod.UID):
		h.Ran, h.Cut = false, true
	case h.Ran && h.Lost.IsZero() && tally.Placed < r.lastPlaced:
		h.Lost = l.at
	}
}

func (m *Machine) replacementHolds(g *gangState) contention.HoldSet {
	r := &g.run
	if r.lossesChanged || len(r.replacements) > 0 && !m.waitUntil(g, r.nextExpiry) {
		r.replacements, r.nextExpiry, r.lossesChanged = nil, time.Time{}, false
		for _, l := range r.losses {
			if expiry := l.at.Add(m.args.Repair.After); l.replaceable && expiry.After(m.now) {
				r.replacements, r.nextExpiry = append(r.replacements, l.pod), earliest(r.nextExpiry, expiry)
			}
		}
		m.waitUntil(g, r.nextExpiry)
	}
	return g.hold(contention.Replacement, r.replacements)
}

// rejectingNodes returns the nodes of members that have ended unstarted, although nobody deleted them.
func (r *runState) rejectingNodes() (nodes []string) {
	for _, l := range r.losses {
		if l.unstarted && l.pod.DeletionTimestamp == nil {
			nodes = append(nodes, l.pod.Spec.NodeName)
		}
	}
	return nodes
}

package coordinator

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/relist"
	"muster.dev/muster/pkg/roster"
)

// loss is a member that has left its node.
type loss struct {
	pod *v1.Pod
	at  time.Time
}

// unstarted reports whether no kubelet has admitted the pod. The watch
// hides failed pods, so a rejection shows only as the end of such a pod.
func (l loss) unstarted() bool { return l.pod.Status.StartTime == nil && !relist.Stale(l.pod) }

// rejectingNodes returns the nodes of members that have ended unstarted, although nobody deleted them.
func (g *progress) rejectingNodes() (nodes []string) {
	for _, l := range g.losses {
		if l.unstarted() && l.pod.DeletionTimestamp == nil {
			nodes = append(nodes, l.pod.Spec.NodeName)
		}
	}
	return nodes
}

// noteFounders is for a launch that has bound members. If it begins a run, or
// goes on with that, the start counts as incomplete until the gang has its minimum.
func (g *progress) noteFounders(l *launch.Launch) {
	if l.Tally.Placed > 0 && !g.history.Cut {
		return
	}
	g.history.Ran, g.history.Cut = false, true
	if g.founders == nil {
		g.founders = sets.New[types.UID]()
	}
	for _, seat := range l.Seats {
		g.founders.Insert(seat.Pod.Pod.UID)
	}
}

// Leaving is called before a pod's room is given back, so that a member's is held
// before anyone can take it. Whether the gang needs it is settled afterwards.
func (c *Coordinator) Leaving(pod *v1.Pod) {
	r := c.resolve(pod)
	if !r.Member || !r.Ours {
		return
	}
	c.mu.Lock()
	defer c.unlock()
	g := c.gangs[r.Declaration.Gang]
	if g == nil || slices.ContainsFunc(g.losses, func(l loss) bool { return l.pod.UID == pod.UID }) {
		return
	}
	g.losses = append(g.losses, loss{pod, time.Now()})
	if !roster.Preempted(pod) && c.args.Repair.Mode == config.Enabled {
		info, _ := framework.NewPodInfo(pod) // Its terms were parsed when it was placed.
		c.holds.Add(holds.Hold{Pod: info, Claim: g.claim(contention.Replacement)})
	}
	c.settleSoon(g)
}

// settleLosses keeps the room of lost members while the rest of the gang runs without its minimum.
func (c *Coordinator) settleLosses(g *progress, members *roster.Gang, tally gang.Tally) {
	short := tally.Placed > 0 && !tally.HasMinimum
	switch {
	case tally.Placed == 0:
		g.history, g.founders = contention.History{Rounds: g.history.Rounds, LastRound: g.history.LastRound}, nil
	case tally.HasMinimum:
		g.history, g.strength = contention.History{Ran: true}, tally.Placed
	}
	g.losses = slices.DeleteFunc(g.losses, func(l loss) bool {
		// The roster hears of a loss from a watch of its own, which may be behind.
		counted := members.IsPlaced(l.pod.UID)
		switch {
		case !short || counted:
		case l.unstarted() && g.founders.Has(l.pod.UID):
			g.history.Ran, g.history.Cut = false, true
		case g.history.Ran && g.history.Lost.IsZero() && tally.Placed < g.strength:
			g.history.Lost = l.at
		}
		if (short || counted) && c.tooEarly(g, l.at.Add(c.args.Repair.After)) {
			return false
		}
		c.release([]*v1.Pod{l.pod}, contention.Replacement)
		return true
	})
}

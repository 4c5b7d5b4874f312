package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/status"
)

// Report returns what there is to say about a gang, or false if it is gone.
func (c *Coordinator) Report(id gang.ID) (status.Report, bool) {
	c.mu.Lock()
	s, exists := c.machine.Status(id)
	c.mu.Unlock()
	if !exists {
		return status.Report{}, false
	}
	r := status.Report{Declaration: s.Tally.Declaration, Wait: s.Wait, Groups: s.Tally.Groups, NotBefore: s.NotBefore}
	if len(r.Groups) == 0 {
		r.Groups = []gang.GroupState{{Ref: id.Ref}}
	}
	if !s.Start.At.IsZero() {
		r.Start = status.Start{At: s.Start.At, Placed: s.Start.Placed, Span: s.Start.Span, Witness: status.EventTarget(&v1.Pod{ObjectMeta: s.Start.Member})}
	}
	for _, member := range s.Pending {
		r.Pending = append(r.Pending, status.Pending(member))
	}
	return r, true
}

// CountGangs counts the gangs that have a member placed or pending.
func (c *Coordinator) CountGangs() map[status.GangLabels]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[status.GangLabels]int{}
	for summary, gangs := range c.machine.Summaries() {
		counts[status.GangLabels{Condition: status.Condition{State: stateOf(summary), Reason: summary.Reason}, Phase: summary.Phase}] += gangs
	}
	return counts
}

func stateOf(s lifecycle.Summary) status.State {
	switch {
	case s.HasMinimum:
		return status.Running
	case s.Placed:
		return status.Partial
	case s.Phase == lifecycle.Starting:
		return status.Starting
	}
	return status.Waiting
}

package coordinator

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/status"
)

// A wait that often passes by itself, as while a controller creates pods, is
// reported once the gang has been quiet for a while. A larger gang takes longer
// to create and costs more to write to, so it is given longer.
const (
	quietPeriod    = time.Second
	quietPerMember = 5 * time.Millisecond
)

// Report returns what there is to say about a gang, or false if it is gone.
func (c *Coordinator) Report(id gang.ID) (status.Report, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, members := c.gangs[id], c.roster.Gang(id)
	if g == nil || members == nil || !members.Ours() {
		return status.Report{}, false
	}
	tally := members.Tally()
	r := status.Report{Declaration: tally.Declaration, Start: g.start}
	pending := slices.DeleteFunc(members.Pending(), func(pod *v1.Pod) bool {
		_, surplus := tally.Surplus[pod.UID]
		return surplus || g.stragglers.Has(pod.UID)
	})
	r.Groups = tally.Groups
	if len(r.Groups) == 0 {
		r.Groups = []gang.GroupState{{Ref: id.Ref}}
	}
	if len(pending) == 0 {
		return r, true
	}
	var immediate bool
	r.Wait, r.NotBefore, immediate = c.waitOf(g, members, tally)
	if !immediate {
		r.NotBefore = r.NotBefore.Add(quietPeriod + quietPerMember*time.Duration(len(pending)))
	}

	var inGoal sets.Set[types.UID]
	if tally.Goal != nil {
		inGoal = sets.New(tally.Goal.AllMembers()...)
	}
	for _, pod := range pending {
		wait := r.Wait
		if inGoal != nil && !inGoal.Has(pod.UID) {
			wait = cmp.Or(tally.Stranded, wait)
		}
		r.Pending = append(r.Pending, status.Pending{Pod: pod, Wait: wait})
	}
	return r, true
}

// Conditions counts the gangs that have a member placed or pending.
func (c *Coordinator) Conditions() map[status.Condition]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[status.Condition]int{}
	for id, g := range c.gangs {
		members := c.roster.Gang(id)
		if members == nil || !members.Ours() {
			continue
		}
		tally, condition := members.Tally(), status.Condition{State: status.Waiting}
		switch {
		case tally.Placed == 0 && tally.Since.IsZero():
			continue
		case tally.HasMinimum:
			counts[status.Condition{State: status.Running}]++
			continue
		case tally.Placed > 0:
			condition.State = status.Partial
		case g.launch != nil:
			condition.State = status.Starting
		}
		wait, _, _ := c.waitOf(g, members, tally)
		condition.Reason = wait.Reason
		counts[condition]++
	}
	return counts
}

// waitOf returns why a gang has pending members, since when, and whether that is to be told at once.
func (c *Coordinator) waitOf(g *progress, members *roster.Gang, tally gang.Tally) (_ gang.Wait, since time.Time, immediate bool) {
	switch {
	case g.launch != nil:
		_, since := g.launch.Phase()
		return delay(g.launch), since, false
	case tally.Goal == nil:
		return cmp.Or(tally.Wait, tally.Stranded), g.changed, false
	case g.verdict != nil:
		return g.verdict.Wait, g.changed, g.verdict.Wait.Reason == gang.NoRoom || g.preempting()
	case !g.setback.IsZero():
		return g.setback, g.changed, true
	}
	return c.scheduler.HoldsBack(c.chooseScout(goalPods(members, tally))), g.changed, false
}

// delay says what holds up a launch, if anything does.
func delay(l *launch.Launch) gang.Wait {
	if err := l.BindErr(); err != nil {
		return gang.Wait{Reason: gang.BindingFailed, Cause: err.Error()}
	}
	if phase, _ := l.Phase(); phase == launch.Preparing {
		if names := laggards(l); names != "" {
			return gang.Waitf(gang.Preparing, "its pods have room, but volumes or devices are not ready for %s", names)
		}
	}
	return gang.Wait{}
}

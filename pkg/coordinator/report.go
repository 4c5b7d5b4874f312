package coordinator

import (
	"time"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/launch"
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
	r := status.Report{Declaration: tally.Declaration, Pending: members.Pending(), Start: g.start}
	quiet := quietPeriod + quietPerMember*time.Duration(len(r.Pending))

	switch {
	case g.launch == nil && tally.Wait.IsZero() && tally.Need == 0:
		r.HasMinimum = true
	case len(r.Pending) == 0:
	case g.launch != nil:
		_, since := g.launch.Phase()
		r.Wait, r.NotBefore = delay(g.launch), since.Add(quiet)
	case !tally.Wait.IsZero():
		r.Wait, r.NotBefore = tally.Wait, g.changed.Add(quiet)
	case g.verdict != nil:
		if r.Wait = g.verdict.Wait; r.Wait.Reason != gang.NoRoom {
			r.NotBefore = g.changed.Add(quiet)
		}
	case !g.setback.IsZero():
		r.Wait = g.setback
	default:
		r.Wait, r.NotBefore = c.scheduler.HoldsBack(c.chooseScout(r.Pending)), g.changed.Add(quiet)
	}
	return r, true
}

// delay says what holds up a launch, if anything does.
func delay(l *launch.Launch) gang.Wait {
	if err := l.BindErr(); err != nil {
		return gang.Wait{Reason: gang.BindingFailed, Cause: err.Error()}
	}
	if phase, _ := l.Phase(); phase == launch.Preparing {
		if names := laggards(l); names != "" {
			return gang.Waitf(gang.Preparing, "all its pods have a node, but volumes or devices are not ready for %s", names)
		}
	}
	return gang.Wait{}
}

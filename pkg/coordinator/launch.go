package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/status"
)

const (
	minBackoff = 250 * time.Millisecond
	maxBackoff = 5 * time.Minute
	// rejectInterval repeats the rejections of an abort. A member that has been
	// told to wait at Permit cannot be found until the framework has listed it.
	rejectInterval = 50 * time.Millisecond
)

// These abort a launch through no fault of its plan.
var (
	errMembersChanged = errors.New("the gang has changed since it was planned")
	errClosed         = errors.New("the scheduler is stopping")
)

func blameless(cause error) bool {
	return errors.Is(cause, errMembersChanged) || errors.Is(cause, errClosed)
}

// settleLaunch moves a launch on, and reports whether it is still under way.
func (c *Coordinator) settleLaunch(g *progress, members *roster.Gang) bool {
	l := g.launch
	phase, since := l.Phase()
	switch {
	case phase >= launch.Binding:
	case c.closed:
		c.abort(g, errClosed)
	case g.unchecked && !stillValid(l, members):
		c.abort(g, errMembersChanged)
	case phase == launch.Reserving && !c.tooEarly(g, since.Add(c.args.PermitTimeout)):
		c.abort(g, fmt.Errorf("its pods did not reserve their nodes within %s", c.args.PermitTimeout))
	case phase == launch.Preparing && !c.tooEarly(g, since.Add(c.args.PrepareTimeout)):
		c.abort(g, fmt.Errorf("%s was not ready to be bound within %s", laggards(l), c.args.PrepareTimeout))
	}
	g.unchecked = false

	if next := l.Next(); next != nil {
		g.setTurn(next.Pod.Pod.UID)
		c.call(g, next.Pod.Pod)
		return true
	}
	g.setTurn("")
	if over, bound := l.Over(); over {
		c.conclude(g, bound)
		return false
	}
	if cause := l.Err(); cause != nil && !c.tooEarly(g, g.rejected.Add(rejectInterval)) {
		g.rejected = time.Now()
		for _, pod := range l.In(launch.Reserved) {
			c.effects.reject = append(c.effects.reject, rejection{pod, cause})
		}
		c.unsettled.AddAfter(g.id, rejectInterval)
	}
	return true
}

// stillValid reports whether binding the plan would give the gang its minimum.
func stillValid(l *launch.Launch, members *roster.Gang) bool {
	if members == nil {
		return false
	}
	seated := make([]types.UID, len(l.Seats))
	for i, seat := range l.Seats {
		seated[i] = seat.Pod.Pod.UID
	}
	tally := members.Tally()
	return tally.Completes(seated) && tally.Declaration.Topology == l.Tally.Declaration.Topology
}

// laggards names the members that have not passed PreBind. If any of them has
// claims, the others only wait for those.
func laggards(l *launch.Launch) string {
	pods := l.In(launch.Reserved)
	if slices.ContainsFunc(pods, claims.Any) {
		pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !claims.Any(pod) })
	}
	var names []string
	for _, pod := range pods {
		names = append(names, claims.Describe(pod))
	}
	return gang.Abridge(names)
}

// abort gives up a launch that has bound nothing, and reports whether it could.
func (c *Coordinator) abort(g *progress, cause error) bool {
	if !g.launch.Abort(cause) {
		return false
	}
	c.release(slices.Concat(g.launch.In(launch.Planned), g.launch.In(launch.Pinned)), contention.Start)
	if !blameless(cause) {
		g.setback = gang.Wait{Reason: gang.StartFailed, Cause: cause.Error()}
	}
	return true
}

func (c *Coordinator) conclude(g *progress, bound int) {
	l := g.launch
	g.launch = nil
	if bound > 0 {
		c.withdraw(g.id)
		g.noteFounders(l)
	} else {
		c.suits.Resume(g.id)
	}
	if bound == len(l.Seats) {
		g.start = status.Start{At: time.Now(), Placed: l.Tally.Placed + bound, Witness: status.Witness(l.Seats[0].Pod.Pod)}
		g.setback, g.failures, g.refused = gang.Wait{}, 0, nil
		status.StartDuration.Observe(time.Since(l.Tally.Since).Seconds())
		return
	}
	status.PlansDropped.Inc()
	switch {
	case blameless(l.Err()):
	case bound > 0 || l.Tally.Placed > 0 && !l.Tally.HasMinimum:
		g.backOff(0) // Its room is idle for as long as it stays away.
	default:
		c.releaseKept(g)
		g.backOff(time.Since(l.Planned))
	}
}

// backOff keeps a gang that failed out of the queue for a growing time, and for
// no less than it held room in vain, so that others get their turn.
func (g *progress) backOff(held time.Duration) {
	growing := minBackoff << min(g.failures, 6)
	g.failures++
	g.backoffUntil = time.Now().Add(min(max(growing, held), maxBackoff))
}

// Reserved is called when a member has reserved its node. It reports whether
// the member is the last to do so.
func (c *Coordinator) Reserved(seat *launch.Seat) (last bool) {
	c.mu.Lock()
	defer c.unlock()
	// From here on the scheduler's cache keeps the room.
	c.holds.Release(seat.Pod.Pod.UID, seat.Node(), contention.Start)
	last = seat.Advance(launch.Reserved)
	g := c.owner(seat)
	if seat.Claims.Leads {
		_ = seat.Launch.Enter(launch.Preparing) // An abort reaches the member in PreBind.
		c.scheduler.ReportChanged(g.id)
	}
	// A hold for claims takes a whole node, so its end can make room.
	if claims.Any(seat.Pod.Pod) && last {
		c.effects.freed = append(c.effects.freed, seat.Pod.Pod)
	}
	c.settle(g)
	return last
}

// Prepared is called when a member has passed PreBind. It reports whether the
// member is the last to do so.
func (c *Coordinator) Prepared(seat *launch.Seat) (last bool) {
	c.mu.Lock()
	defer c.unlock()
	last = seat.Advance(launch.Prepared)
	if seat.Claims.Leads {
		_ = seat.Launch.Enter(launch.Reserving) // An abort reaches the member at the barrier.
		c.settle(c.owner(seat))
	}
	return last
}

// Enter moves a launch to its next phase, unless the gang has changed. It
// returns the cause if the launch is aborted.
func (c *Coordinator) Enter(seat *launch.Seat, phase launch.Phase) error {
	c.mu.Lock()
	defer c.unlock()
	g := c.owner(seat)
	c.settle(g)
	err := seat.Launch.Enter(phase)
	// The new phase has its own deadline, and its own report.
	c.unsettled.Add(g.id)
	c.scheduler.ReportChanged(g.id)
	return err
}

// Abort gives up the launch of a seat for a cause that is no member's own.
func (c *Coordinator) Abort(seat *launch.Seat, cause error) {
	c.mu.Lock()
	defer c.unlock()
	g := c.owner(seat)
	c.abort(g, cause)
	c.settle(g)
}

// Bound is called when a member has been bound.
func (c *Coordinator) Bound(seat *launch.Seat) {
	c.mu.Lock()
	defer c.unlock()
	c.roster.Assume(seat.Pod.Pod.UID, seat.Node())
	c.vacate(seat, launch.Bound)
}

// Returned is called when a member has failed and is back in the lobby. Unless
// binding has begun, its siblings are sent back too.
func (c *Coordinator) Returned(seat *launch.Seat, failure string) {
	c.mu.Lock()
	defer c.unlock()
	g, pod := c.owner(seat), seat.Pod.Pod
	c.settle(g)
	cause := fmt.Errorf("%s could not start on node %s: %s", claims.Describe(pod), seat.Node(), failure)
	if c.abort(g, cause) || seat.Launch.Err() == nil {
		g.setback = gang.Wait{Reason: gang.StartFailed, Cause: cause.Error()}
		g.refuse(pod, seat.Node())
	}
	// The scheduler tells nobody of the room of a pod that Permit has refused.
	if !seat.BeganPreBind && seat == seat.Launch.Seats[len(seat.Launch.Seats)-1] {
		c.effects.freed = append(c.effects.freed, pod)
	}
	c.vacate(seat, launch.Returned)
}

func (g *progress) refuse(pod *v1.Pod, node string) {
	if g.refused == nil {
		g.refused = map[types.UID][]string{}
	}
	if !slices.Contains(g.refused[pod.UID], node) {
		g.refused[pod.UID] = append(g.refused[pod.UID], node)
	}
}

// nodesToAvoid returns where each pending member has failed, or a kubelet has rejected a sibling.
func (g *progress) nodesToAvoid(pending []*v1.Pod) map[types.UID][]string {
	rejecting := g.rejectingNodes()
	avoid := map[types.UID][]string{}
	for _, pod := range pending {
		if nodes := slices.Concat(g.refused[pod.UID], rejecting); len(nodes) > 0 {
			avoid[pod.UID] = nodes
		}
	}
	return avoid
}

func (c *Coordinator) vacate(seat *launch.Seat, stage launch.Stage) {
	delete(c.seats, seat.Pod.Pod.UID)
	seat.Advance(stage)
	c.settle(c.owner(seat))
}

// owner returns the gang of a seat. A gang is kept for as long as its launch is.
func (c *Coordinator) owner(seat *launch.Seat) *progress {
	return c.gangs[seat.Launch.Tally.Declaration.Gang]
}

package lifecycle

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/pkg/gang"
)

// A wait that often passes by itself, as while a controller creates pods, is
// reported once the gang has been quiet for a while. A larger gang takes longer
// to create and costs more to write to, so it is given longer.
const (
	quietPeriod    = time.Second
	quietPerMember = 5 * time.Millisecond
)

// Status is what there is to tell a gang's user.
type Status struct {
	Tally gang.Tally
	// Wait, unless zero, says why the Pending members are.
	Wait    gang.Wait
	Pending []PendingMember
	// NotBefore holds back a wait that may well pass by itself.
	NotBefore time.Time
	// Start is the latest under this scheduler, if any.
	Start Start
}

// PendingMember is a member that waits for its gang, and why.
type PendingMember struct {
	*v1.Pod
	Wait gang.Wait
}

// Start is the moment when all members of an attempt were bound.
type Start struct {
	At time.Time
	// Placed is how many members the gang then had on nodes. Member is one of them, without the rest of its pod, which would stay in memory.
	Placed int
	Member metav1.ObjectMeta
	// Span is as in PlanFound.
	Span string
}

// Status returns false for a gang that is gone, or is not Muster's.
func (m *Machine) Status(id gang.ID) (Status, bool) {
	g, members := m.gangs[id], m.cluster.Gang(id)
	if g == nil || members == nil || !members.Ours() {
		return Status{}, false
	}
	tally := members.Tally()
	s := Status{Tally: tally, Start: g.start.last}
	// The scheduler itself writes to members that start one by one.
	pending := slices.DeleteFunc(members.Pending(), func(pod *v1.Pod) bool {
		_, surplus := tally.Surplus[pod.UID]
		_, inFlight := g.surplus.inFlight[pod.UID]
		return surplus || inFlight
	})
	if len(pending) == 0 {
		return s, true
	}
	var immediate bool
	s.Wait, s.NotBefore, immediate = m.waitOf(g, tally)
	if !immediate {
		s.NotBefore = s.NotBefore.Add(quietPeriod + quietPerMember*time.Duration(len(pending)))
	}

	var inGoal sets.Set[types.UID]
	if tally.Goal != nil {
		inGoal = sets.New(tally.Goal.AllMembers()...)
	}
	for _, pod := range pending {
		wait := s.Wait
		if inGoal != nil && !inGoal.Has(pod.UID) {
			wait = cmp.Or(tally.Stranded, wait)
		}
		s.Pending = append(s.Pending, PendingMember{pod, wait})
	}
	return s, true
}

// waitOf returns why a gang has pending members, since when, and whether that is to be told at once.
func (m *Machine) waitOf(g *gangState, tally gang.Tally) (_ gang.Wait, since time.Time, immediate bool) {
	switch failed := g.planning.lastFailed; {
	case g.start.attempt != nil:
		return g.attemptWait(), g.start.attempt.StageBegan, false
	case tally.Goal == nil:
		return cmp.Or(tally.Wait, tally.Stranded), g.changed, false
	case failed != nil:
		return failed.Wait, g.changed, failed.Wait.Reason.LacksRoom()
	case !g.start.lastFailure.IsZero():
		return g.start.lastFailure, g.changed, true
	}
	return g.planning.gates.wait, g.changed, false
}

// attemptWait says what holds up an attempt, if anything does.
func (g *gangState) attemptWait() gang.Wait {
	a := g.start.attempt
	if err := a.BindErr(); err != nil {
		// A gang that is refused again and again keeps one message, since each change is a write to every member.
		if !g.start.refusedSince.IsZero() && !g.start.lastFailure.IsZero() && !a.leavesPartial() {
			return g.start.lastFailure
		}
		return gang.Wait{Reason: gang.BindingFailed, Cause: err.Error()}
	}
	if a.Stage == attempt.Preparing {
		if names := a.notPrepared(); names != "" {
			return gang.Waitf(gang.Preparing, "its pods have room, but volumes or devices are not ready for %s", names)
		}
	}
	return gang.Wait{}
}

// Summary is a gang as the metrics count it.
type Summary struct {
	Phase  Phase
	Reason gang.Reason
	// Placed is set if it has members on nodes, and HasMinimum if those are enough.
	Placed, HasMinimum bool
}

// Summaries counts the gangs that have a member placed or pending.
func (m *Machine) Summaries() map[Summary]int {
	counts := map[Summary]int{}
	for id, g := range m.gangs {
		members := m.cluster.Gang(id)
		if members == nil || !members.Ours() {
			continue
		}
		tally := members.Tally()
		if tally.Placed == 0 && tally.Since.IsZero() {
			continue
		}
		summary := Summary{Phase: PhaseOf(members, m.activity(g)), Placed: tally.Placed > 0, HasMinimum: tally.HasMinimum}
		if !tally.HasMinimum {
			wait, _, _ := m.waitOf(g, tally)
			summary.Reason = wait.Reason
		}
		counts[summary]++
	}
	return counts
}

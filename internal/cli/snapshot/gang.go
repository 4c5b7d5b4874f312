package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Gang is a gang as the API shows it.
type Gang struct {
	gang.ID
	Pods []*v1.Pod
	// Plain is set for a pod without a gang.
	Plain bool
	// Unread are the resources that declare it, and that the caller may not read. If there are any, its tally is not reliable.
	Unread []string

	set     *GangSet
	members *gangindex.Gang
}

// State is how far a gang has come.
type State string

// The states of a gang.
const (
	Waiting    State = "Waiting"
	Reserving  State = "Reserving"
	Preempting State = "Preempting"
	// Partial gangs have members bound, but not their minimum.
	Partial     State = "Partial"
	Running     State = "Running"
	Terminating State = "Terminating"
	Finished    State = "Finished"
)

// Tally counts the gang.
func (g *Gang) Tally() gang.Tally { return g.members.Tally() }

// Lines returns the counts of the whole gang, and then those of each part.
func (g *Gang) Lines() []gang.Line { return gang.Breakdown(g.members.Members()) }

// Rank is the gang's place in the queue. The API does not show the order within a second, so that is taken from the published
// places. Gangs without one come next, and pods without a gang last.
func (g *Gang) Rank() gang.Rank {
	offset := time.Second / 2
	if place := g.set.Places[g.ID]; g.Plain {
		offset = time.Second
	} else if place > 0 {
		offset = time.Duration(place)
	}
	return g.set.Order.OfGang(g.ID, g.members, g.Tally().Since.Add(offset), time.Now())
}

// Run returns when the first of the gang's bound members started, and when the last will have ended. Each is zero if that is not known.
func (g *Gang) Run() (started, ends time.Time) {
	declared := true
	for _, pod := range g.members.PlacedPods() {
		if start := gangindex.StartTime(pod); started.IsZero() || start.Before(started) {
			started = start
		}
		end := gangindex.DeclaredEnd(pod, g.set.cluster.Resolve(pod).Lifespan)
		if declared = declared && !end.IsZero(); end.After(ends) {
			ends = end
		}
	}
	if !declared {
		return started, time.Time{}
	}
	return started, ends
}

// NoGangCause returns a clause on why a plain pod's owner is no gang, or "".
func (g *Gang) NoGangCause() string {
	if !g.Plain {
		return ""
	}
	if u, ok := g.set.cluster.chain.Ungrouped(g.Pods[0]); ok {
		return u.Cause()
	}
	return ""
}

// Pending returns the members that Muster can place.
func (g *Gang) Pending() []*v1.Pod { return g.members.Pending() }

// Goal returns the pending members that the next plan chooses from.
func (g *Gang) Goal() []*v1.Pod { return g.members.GoalPods() }

// Requester returns what decides which held room some members of the gang may use.
func (g *Gang) Requester(members []*v1.Pod) contention.Requester {
	s := contention.Requester{Gang: g.ID, Rank: g.Rank()}
	s.Ends, s.Queued = g.members.DeclaredEnd(members, time.Now())
	return s
}

// Ours reports whether any member asks for Muster.
func (g *Gang) Ours() bool { return g.members.Ours() }

// Created returns when the oldest member was created.
func (g *Gang) Created() time.Time {
	oldest := slices.MinFunc(g.Pods, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return oldest.CreationTimestamp.Time
}

// scheduledCondition returns the reason and the message on a member that waits, or "" if none has any.
func (g *Gang) scheduledCondition() (reason gang.Reason, message string) {
	for _, pod := range slices.Concat(g.Goal(), g.Pending(), g.Pods) {
		if _, c := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); c != nil && c.Status == v1.ConditionFalse && pod.DeletionTimestamp == nil {
			return gang.Reason(c.Reason), c.Message
		}
	}
	return "", ""
}

// Wait returns why members are pending: what the scheduler has written on them, or else what the tally shows.
func (g *Gang) Wait() (reason gang.Reason, message string) {
	reason, message = g.scheduledCondition()
	tally, state := g.Tally(), g.State()
	if wait := cmp.Or(tally.Wait, tally.Stranded); reason == "" && !wait.IsZero() && len(g.Unread) == 0 && (state == Waiting || state == Partial) {
		tally.Declaration.Gang = g.ID
		return wait.Reason, wait.MemberMessage(tally.Declaration)
	}
	return reason, message
}

// WaitsForRoom reports whether the gang lacks its minimum for want of room, or has yet to be planned.
func (g *Gang) WaitsForRoom() bool {
	reason, _ := g.scheduledCondition()
	return g.Tally().Goal != nil && !g.Tally().HasMinimum && (reason == "" || reason.LacksRoom())
}

// Members returns the gang as the scheduler's index has it.
func (g *Gang) Members() *gangindex.Gang { return g.members }

// Activity returns what the scheduler says that it is doing for the gang's pending members.
func (g *Gang) Activity() lifecycle.Phase {
	if g.Plain && g.Pods[0].Status.NominatedNodeName != "" {
		return lifecycle.Preempting
	}
	return lifecycle.ActivityShownBy(g.scheduledCondition())
}

// Phase returns the scheduler's phase of the gang, as far as the API shows it.
func (g *Gang) Phase() lifecycle.Phase {
	if len(g.Unread) > 0 && g.State() == Running {
		return lifecycle.Running // Its minimum is unknown, and all its pods have nodes.
	}
	return lifecycle.PhaseOf(g.members, g.Activity())
}

// State returns how far the gang has come.
func (g *Gang) State() State {
	states := map[gang.State]int{}
	for _, m := range g.members.Members() {
		states[m.State]++
	}
	tally, size := g.Tally(), g.members.Size()
	reason, message := g.scheduledCondition()
	switch unplaced := size - states[gang.Placed] - states[gang.Succeeded] - states[gang.Terminating]; {
	case states[gang.Succeeded] == size:
		return Finished
	case unplaced == 0 && tally.Placed == 0:
		return Terminating
	case tally.HasMinimum, unplaced == 0 && len(g.Unread) > 0 && g.Degradation().IsZero():
		return Running
	case reason == gang.Preempting, g.Plain && g.Pods[0].Status.NominatedNodeName != "":
		return Preempting
	case tally.Placed > 0:
		return Partial
	case lifecycle.SaysReserved(message):
		return Reserving
	}
	return Waiting
}

// Source returns the kind of object that declares the gang.
func (g *Gang) Source() string { return sourceOf(g.ID) }

// ShortName returns the gang's name as one word.
func (g *Gang) ShortName() string { return shortNameOf(g.ID) }

func sourceOf(id gang.ID) string { return cmp.Or(id.Kind, "Labels") }

func shortNameOf(id gang.ID) string {
	if id.Part == "" {
		return id.Name
	}
	return id.Name + ":" + strings.NewReplacer(", ", ":", " ", "-").Replace(id.Part)
}

// Mention returns a gang's name as the commands take it, with its namespace if that is not the given one.
func Mention(id gang.ID, namespace string) string {
	name := shortNameOf(id)
	if id.Kind != "" {
		name = strings.ToLower(id.Kind) + "/" + name
	}
	if id.Namespace != namespace {
		name += " in " + id.Namespace
	}
	return name
}

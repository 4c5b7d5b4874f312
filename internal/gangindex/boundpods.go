package gangindex

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// BoundPod is what is known of a pod that takes room on a node.
type BoundPod struct {
	// Ours is set if the pod asks for Muster, and Queued if a job queue such as Kueue has admitted it.
	Ours, Queued bool
	Lifespan     gang.Lifespan
	// Crew is the pod's gang, or nil if it has none. Margins say, for each part of
	// the gang that the pod is in, how many members it can lose and keep its minimum.
	Crew    *PlacedGang
	Margins []*contention.Allowance
}

// PlacedGang is the members of a gang that have a node.
type PlacedGang struct {
	contention.Gang
	ID gang.ID
	// Priority is the highest of the gang's and its members'.
	Priority int32
	Pods     []*v1.Pod
	// Started is when the first of them began to use its node.
	Started time.Time
	// Foreign is set when one of them belongs to another scheduler.
	Foreign bool
	// Starting is set while some members are on their way to their nodes.
	Starting bool
	// Short is set when the gang is partial: it has members placed, but not its minimum.
	Short bool

	// stages, unless nil, are the gangs that are only of use together, of which this is one. Size,
	// Priority, Pods and Foreign then cover them all.
	stages []*PlacedGang
	tally  *gang.Tally
	// margins are shared by the members, by the path of each part of the gang.
	margins map[string]*contention.Allowance
}

// Stages returns the gang and those that go with it, in the same order for each of them.
func (p *PlacedGang) Stages() []*PlacedGang {
	if p.stages == nil {
		return []*PlacedGang{p}
	}
	return p.stages
}

// BoundPods describes each of the pods. Members of one gang share a PlacedGang.
func (x *Index) BoundPods(pods []*v1.Pod, starting func(gang.ID) bool) []BoundPod {
	bound, gangs := make([]BoundPod, len(pods)), map[gang.ID]*PlacedGang{}
	links := stageLinks{index: x}
	for i, pod := range pods {
		e := x.pods[pod.UID]
		if e == nil {
			r := x.resolve(pod)
			bound[i] = BoundPod{Ours: r.Ours, Queued: r.Queued, Lifespan: r.Lifespan}
			continue
		}
		if bound[i] = (BoundPod{Ours: e.ours, Queued: e.queued, Lifespan: e.lifespan}); e.member == nil {
			continue
		}
		id := e.member.Declaration.Gang
		placed := gangs[id]
		if placed == nil {
			var stages []*PlacedGang
			for _, stage := range links.stagesOf(id) {
				gangs[stage] = x.gangs[stage].placedGang(stage)
				gangs[stage].Starting, stages = starting(stage), append(stages, gangs[stage])
			}
			joinStages(stages)
			placed = gangs[id]
		}
		// The pods may come from a snapshot that is older than the end of the gang's attempt.
		if _, surplus := placed.tally.Surplus[pod.UID]; e.member.State == gang.Pending && !surplus {
			placed.Starting = true
		}
		for level, margin := range placed.tally.Margins(&e.member.Declaration) {
			if placed.margins[level] == nil {
				placed.margins[level] = &contention.Allowance{Left: margin}
			}
			bound[i].Margins = append(bound[i].Margins, placed.margins[level])
		}
		bound[i].Crew = placed
	}
	return bound
}

func (g *Gang) placedGang(id gang.ID) *PlacedGang {
	c := &PlacedGang{ID: id, Priority: g.Tally().Priority, tally: g.tally, margins: map[string]*contention.Allowance{}}
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.member.State == gang.Placed {
			c.Pods, c.Priority = append(c.Pods, e.pod), max(c.Priority, e.member.Priority)
			c.Inseparable, c.Foreign = c.Inseparable || e.member.Declaration.Inseparable, c.Foreign || !e.ours
		}
	}
	c.Size, c.Short, c.Started = len(c.Pods), g.Partial(), g.firstStart()
	return c
}

// firstStart includes the members of a Job that have succeeded, so that those which follow them do not make it young again.
func (g *Gang) firstStart() (first time.Time) {
	for _, e := range g.members {
		if m := e.member; e.pod.Spec.NodeName != "" && (m.State == gang.Placed || m.State == gang.Succeeded && m.Declaration.Finite) {
			first = earlier(first, StartTime(e.pod))
		}
	}
	return first
}

// earlier ignores a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// ForRepair returns what the decision to repair the gang is based on.
func (g *Gang) ForRepair(history contention.History) contention.PartialGang {
	p := contention.PartialGang{Tally: g.Tally(), History: history}
	for _, uid := range g.ordered() {
		e := g.members[uid]
		// A controller of any kind, known or not, replaces a pod that is deleted.
		controlled := metav1.GetControllerOfNoCopy(e.pod) != nil
		p.Members = append(p.Members, contention.Member{Member: *e.member, Ours: e.ours, Controlled: controlled})
	}
	return p
}

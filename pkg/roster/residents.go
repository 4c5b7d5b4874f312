package roster

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// Resident is what is known of a pod that takes room on a node.
type Resident struct {
	Ours, Queued bool
	Lifespan     gang.Lifespan
	// Crew is nil for a pod without a gang, and Margins are as in a contention.Occupant.
	Crew    *Crew
	Margins []*contention.Allowance
}

// Crew is the placed members of a gang.
type Crew struct {
	contention.Gang
	ID gang.ID
	// Priority is the highest of the gang's and its members'.
	Priority int32
	Pods     []*v1.Pod
	// Foreign is set when one of them belongs to another scheduler.
	Foreign bool
	// Starting is set while some members are on their way to their nodes.
	Starting bool
	// Short is set when it has members placed, but not its minimum.
	Short bool

	margins map[string]*contention.Allowance
}

// Residents describes pods. Members of one gang share their Crew.
func (r *Roster) Residents(pods []*v1.Pod, starting func(gang.ID) bool) []Resident {
	residents, crews := make([]Resident, len(pods)), map[gang.ID]*Crew{}
	for i, pod := range pods {
		e := r.pods[pod.UID]
		if e == nil {
			residents[i] = resident(r.resolve(pod))
			continue
		}
		if residents[i] = resident(e.Resolution); !e.Member {
			continue
		}
		id := e.Declaration.Gang
		if crews[id] == nil {
			crews[id] = r.gangs[id].crew(id)
			crews[id].Starting = starting(id)
		}
		crew := crews[id]
		for level, margin := range r.gangs[id].Tally().Margins(&e.Declaration) {
			if crew.margins[level] == nil {
				crew.margins[level] = &contention.Allowance{Left: margin}
			}
			residents[i].Margins = append(residents[i].Margins, crew.margins[level])
		}
		residents[i].Crew = crew
	}
	return residents
}

func resident(r sources.Resolution) Resident {
	return Resident{Ours: r.Ours, Queued: r.Queued, Lifespan: r.Lifespan}
}

func (g *Gang) crew(id gang.ID) *Crew {
	c := &Crew{ID: id, Priority: g.Tally().Priority, margins: map[string]*contention.Allowance{}}
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.member.State == gang.Placed {
			c.Pods, c.Priority = append(c.Pods, e.pod), max(c.Priority, e.member.Priority)
			c.Inseparable, c.Foreign = c.Inseparable || e.Declaration.Inseparable, c.Foreign || !e.Ours
		}
	}
	c.Size, c.Short = len(c.Pods), len(c.Pods) > 0 && !g.Tally().HasMinimum
	return c
}

// Patient returns the members as repair sees them.
func (g *Gang) Patient(history contention.History) contention.Patient {
	p := contention.Patient{Tally: g.Tally(), History: history}
	for _, uid := range g.ordered() {
		e := g.members[uid]
		p.Members = append(p.Members, contention.Member{Member: e.member, Ours: e.Ours, Controlled: e.Declaration.Tenure.Known})
	}
	return p
}

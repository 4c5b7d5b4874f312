package lifecycle

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// An autoscaler sees three things of a gang: its placeholders, the reason in its members' conditions, and the
// nodes that are kept for it. All are derived from the gang's state.

// ask is empty unless the gang asks through placeholders. They go before it is bound, or they would get nodes of their own.
func (g *gangState) ask() provision.Ask {
	t := g.turn()
	if t == nil || !t.isSurveyed || g.start.attempt != nil || !g.asksThroughPlaceholders() {
		return provision.Ask{}
	}
	return provision.Ask{Demand: g.room.provisioning.demand, Domain: t.survey.Domain, Tried: t.tried}
}

// provisioningOutcome returns what the members say. Only the reason NoRoom makes an autoscaler add nodes for them.
func (g *gangState) provisioningOutcome() (_ gang.Reason, note string) {
	p := g.room.provisioning
	switch ask := g.ask(); {
	case len(g.room.startup.plan) > 0:
		return gang.NoRoom, noteStartup
	case p == nil:
		return gang.NoRoom, ""
	case p.pause != nil:
		return gang.ProvisioningDeferred, p.pause.note
	case p.behind != nil:
		return gang.ProvisioningDeferred, "it will ask for nodes after " + named([]gang.ID{p.behind.id}, g.id.Namespace, "gang ", "a gang") + ", which may need the same pool"
	case p.turn == nil:
		return gang.NoRoom, ""
	case ask.Demand == nil:
		return gang.NoRoom, notePrefixAsking + p.whyNoPlaceholders()
	case ask.Domain != "":
		return gang.Provisioning, fmt.Sprintf("%s in %s=%s", notePrefixAsking, p.demand.Label, ask.Domain)
	case p.demand.Label != "":
		return gang.Provisioning, notePrefixAsking + ", and the first to come decides its domain"
	}
	return gang.Provisioning, notePrefixAsking + ", also for the pods that are still to be made"
}

func (p *provisioningState) whyNoPlaceholders() string {
	const lead = " through its own pods, since "
	switch t, d := p.turn, p.demand; {
	case t.survey.Obstacle != "":
		return lead + "no placeholder can stand for a pod with " + t.survey.Obstacle
	case t.refusal != "":
		return lead + "its placeholders cannot be created: " + t.refusal
	case d.Unchoosable != "":
		return lead + "an autoscaler cannot choose the value of " + d.Unchoosable
	}
	return ""
}

// publishProvisioning tells the caller what the gang asks of the autoscaler, and which nodes that must not remove.
func (m *Machine) publishProvisioning(g *gangState) {
	if m.args.Autoscaling.Mode != config.Enabled {
		return
	}
	if ask := g.ask(); !ask.Equal(g.asked) {
		m.placeholders, g.asked = m.placeholders+ask.Size()-g.asked.Size(), ask
		m.emit(AskForNodes{g.id, ask})
	}
	if g.start.attempt != nil {
		return // What was kept stays so until the members are bound.
	}
	var held []*v1.Pod
	for _, set := range g.held {
		if set != nil && set.Terms.Purpose != contention.Start {
			held = append(held, set.Pods...)
		}
	}
	if nodes := provision.NodesOf(held); !slices.Equal(nodes, g.kept) {
		g.kept = nodes
		m.emit(KeepNodes{g.id, nodes})
	}
}

// asksThroughPlaceholders reports whether the gang has some, or will when its turn comes.
func (g *gangState) asksThroughPlaceholders() bool {
	p := g.room.provisioning
	return p != nil && p.demand.NeedsPlaceholders() && p.pause == nil && (p.turn == nil || p.turn.refusal == "" && p.turn.survey.Obstacle == "")
}

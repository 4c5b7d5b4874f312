package lifecycle

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// With autoscaling, a gang that finds neither room nor victims asks for nodes, when it is its turn (turns.go). It holds
// those that come. If they stop coming, it tries another domain, or lets them go and pauses.

const (
	minProvisioningPause, maxProvisioningPause = 15 * time.Minute, 24 * time.Hour
	// maxDomains is how many a gang tries before it pauses. Each may cost the rent of its nodes for a whole timeout.
	maxDomains = 3
)

// provisioningState is for a gang that needs nodes. It has a turn, a pause, or waits behind another gang.
type provisioningState struct {
	demand *provision.Demand
	turn   *provisioningTurn
	pause  *provisioningPause
	behind *gangState
}

type provisioningTurn struct {
	began time.Time
	// survey is the latest, once isSurveyed is set.
	survey     provision.Survey
	isSurveyed bool
	// tried are the domains that have not sent enough nodes.
	tried []string
	// mostArrived is the most members that have had a new node in this domain. Each new record moves the deadline.
	mostArrived int
	deadline    time.Time
	// overdue is the last deadline for which the gang was planned again.
	overdue time.Time
	// refusal, unless empty, says why placeholders cannot be had.
	refusal string
}

type provisioningPause struct {
	until time.Time
	// survey is the first of the pause, or nil. Later ones are compared with it.
	survey *provision.Survey
	// note says why the gang has given up.
	note string
	// released is set if it has let go of nodes that were rented for it. A reservation would keep them.
	released bool
}

func (m *Machine) seekNodes(g *gangState) {
	if g.pod != nil {
		m.seekReservation(g)
		return
	}
	if m.args.Autoscaling.Mode != config.Enabled {
		m.seekStartingNodes(g)
		return
	}
	r := &g.room
	if r.provisioning == nil {
		r.provisioning, m.provisioning = &provisioningState{}, append(m.provisioning, g)
	}
	p := r.provisioning
	if p.demand = provision.DemandOf(r.request.tally.Goal, r.request.pods); p.pause == nil && !m.takeTurn(g) {
		m.seekReservation(g)
		return
	}
	request := provision.Request{Ask: provision.Ask{Demand: p.demand}, Since: r.request.tally.Since, Now: m.now}
	if t := p.turn; t != nil {
		request.Domain, request.Tried, request.Kept, request.Began = t.survey.Domain, t.tried, provision.NodesOf(t.survey.Arrived), t.began
	}
	m.emit(SurveyNodes{g.id, request})
}

func (e NodesSurveyed) apply(m *Machine) {
	m.withSearch(e.Gang, e.Err, func(g *gangState) {
		p := g.room.provisioning
		switch {
		case p == nil || !e.Done:
		case p.pause != nil && p.pause.survey == nil:
			p.pause.survey = &e.Survey
		case p.pause != nil && p.pause.isOutdatedBy(e.Survey):
			p.pause = nil
			m.seekNodes(g)
			return
		case p.turn != nil:
			if m.recordSurvey(g, e.Survey); !m.now.Before(p.turn.deadline) {
				m.timeOut(g)
				m.seekNodes(g)
				return
			}
		}
		if p != nil && p.pause != nil && p.pause.released {
			m.endReservation(g)
			m.endSearch(g, nil)
			return
		}
		m.seekReservation(g)
	})
}

// isOutdatedBy reports whether the pool has changed: more of the gang fits, or other work has given up as many nodes as it lacked.
func (p *provisioningPause) isOutdatedBy(now provision.Survey) bool {
	then := p.survey
	lacked := len(then.Missing) // In nodes, if each takes as many members as those that came.
	if nodes := len(provision.NodesOf(then.Arrived)); nodes > 0 {
		lacked = (lacked*nodes + len(then.Arrived) - 1) / len(then.Arrived)
	}
	return len(now.Missing) < len(then.Missing) || lacked > 0 && now.Occupied <= then.Occupied-lacked
}

func (m *Machine) recordSurvey(g *gangState, survey provision.Survey) {
	t := g.room.provisioning.turn
	if survey.Domain != t.survey.Domain {
		m.replanBehind(g) // They may now ask in the same domain.
		for _, follower := range m.followersOf(g) {
			m.with(follower.id, m.replan)
		}
	}
	if t.survey, t.isSurveyed = survey, true; len(survey.Arrived) > t.mostArrived {
		t.mostArrived, t.deadline = len(survey.Arrived), m.now.Add(m.args.Autoscaling.Timeout)
		for _, follower := range m.followersOf(g) {
			follower.turn().deadline = t.deadline // The node may have come for them.
		}
	}
	if others := m.placeholders - g.asked.Size(); t.refusal == "" && others+g.ask().Size() > provision.MaxPlaceholders {
		t.refusal = fmt.Sprintf("no more than %d may exist", provision.MaxPlaceholders)
	}
}

// timeOut is for a gang whose nodes have stopped coming.
func (m *Machine) timeOut(g *gangState) {
	p, timeout := g.room.provisioning, m.args.Autoscaling.Timeout
	t := p.turn
	outcome := fmt.Sprintf("it has waited %s for a node: %s", timeout, p.describeShortfall())
	if g.ask().Domain != "" && !t.survey.Fixed && len(t.tried)+1 < maxDomains {
		m.announceProvisioning(g, ReasonTryingAnotherDomain, fmt.Sprintf("%s lets go of its nodes and tries another domain, since %s.", g.title(), outcome))
		p.turn = &provisioningTurn{began: m.now, tried: append(slices.Clone(t.tried), t.survey.Domain), deadline: m.now.Add(timeout)}
		return
	}
	m.pauseProvisioning(g, outcome)
}

// pauseProvisioning ends a gang's turn, for a reason that follows "since".
func (m *Machine) pauseProvisioning(g *gangState, outcome string) {
	p := g.room.provisioning
	until := m.now.Add(doubled(minProvisioningPause, g.room.provisioningPauses, maxProvisioningPause))
	g.room.provisioningPauses++
	note := fmt.Sprintf("%s, since %s. It asks again at %s, or when the pool changes", notePrefixGaveUp, outcome, until.UTC().Format(time.RFC3339))
	p.pause = &provisioningPause{until: until, note: note, released: p.turn.survey.Rented}
	m.announceProvisioning(g, ReasonProvisioningGaveUp, g.title()+" waits: "+note+".")
	m.endTurn(g)
}

func (p *provisioningState) describeShortfall() string {
	s := p.turn.survey
	text := "none came"
	if nodes := provision.NodesOf(s.Arrived); len(nodes) > 0 {
		text = gang.Quantify(len(nodes), "node") + " came"
	}
	if s.Domain != "" {
		text += fmt.Sprintf(" in %s=%s", p.demand.Label, s.Domain)
	}
	if len(s.Missing) > 0 {
		text += ", and room is missing for " + provision.Describe(s.Missing)
	} else {
		text += ", but they are not ready, or do not lie as the gang requires"
	}
	if tried := p.turn.tried; len(tried) > 0 {
		text += "; before that it tried " + gang.Abridge(tried)
	}
	return text
}

func (m *Machine) announceProvisioning(g *gangState, reason, message string) {
	m.emit(Announce{Gang: g.id, Member: g.room.member, Type: v1.EventTypeWarning, Reason: reason, Message: message})
}

// syncProvisioning has the gang planned again at the end of its pause, or when its nodes are overdue.
func (m *Machine) syncProvisioning(g *gangState) {
	switch p := g.room.provisioning; {
	case p == nil:
	case p.pause != nil && !m.waitUntil(g, p.pause.until):
		p.pause = nil
		m.replan(g)
	case p.turn == nil || g.start.attempt != nil || m.waitUntil(g, p.turn.deadline):
	case m.waitUntil(g, p.turn.deadline.Add(m.args.Autoscaling.Timeout)):
		if t := p.turn; !t.overdue.Equal(t.deadline) {
			t.overdue = t.deadline
			m.replan(g)
		}
	default:
		// No plan has failed in all that time. So the gang is gated, or has its nodes and fails to start on them.
		m.pauseProvisioning(g, "it has not been able to use those that came")
		m.replan(g)
	}
}

// endProvisioning is for a gang that needs no new nodes.
func (m *Machine) endProvisioning(g *gangState) {
	if g.room.provisioning != nil {
		m.endTurn(g)
		g.room.provisioning, m.provisioning = nil, without(m.provisioning, g)
	}
}

func (PoolsChanged) apply(m *Machine) {
	for _, g := range m.provisioning {
		if p := g.room.provisioning; p.pause != nil {
			p.pause = nil
			m.with(g.id, m.replan)
		}
	}
}

func (e PlaceholdersRefused) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		if t := g.turn(); t != nil {
			t.refusal = e.Err.Error()
			m.replan(g)
		}
	})
}

// turn returns nil unless the gang is asking for nodes.
func (g *gangState) turn() *provisioningTurn {
	if p := g.room.provisioning; p != nil {
		return p.turn
	}
	return nil
}

// arrived returns the members that have room on the nodes that have come.
func (g *gangState) arrived() []*v1.Pod {
	if t := g.turn(); t != nil {
		return t.survey.Arrived
	}
	return nil
}

// provisioningHolds are set aside during an attempt, which holds the room that the gang is taking.
func (m *Machine) provisioningHolds(g *gangState) contention.HoldSet {
	if g.start.attempt != nil {
		return contention.HoldSet{}
	}
	if s := g.room.startup; len(s.plan) > 0 {
		return m.holdUntil(g, contention.Provisioning, s.plan, s.heldUntil)
	}
	if g.room.reservation == nil {
		return g.hold(contention.Provisioning, g.arrived())
	}
	// The reservation has a hold for each member already, and a pod can be counted on only one node.
	var others []*v1.Pod
	reserved := sets.New(provision.NodesOf(g.room.reservation.Plan)...)
	for _, pod := range g.arrived() {
		if !reserved.Has(pod.Spec.NodeName) {
			standIn := placeholder.Replacing(pod)
			standIn.Spec.NodeName = pod.Spec.NodeName
			others = append(others, standIn)
		}
	}
	return g.hold(contention.Provisioning, others)
}

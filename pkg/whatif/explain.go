package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Blocked is the wait of a gang with a member that no node can help.
func Blocked(pod *v1.Pod, status *fwk.Status) gang.Wait {
	return gang.Waitf(gang.MemberBlocked, "%s cannot be scheduled: %s", claims.Describe(pod), status.Message())
}

// explain describes a failed search: how many members fit, and what stopped the rest.
func (m *model) explain(result placement.Result) Outcome {
	for _, step := range result.Steps {
		if !m.Fits(step.Lot.Shape, step.Node) {
			break
		}
		m.Place(step.Lot.Shape, step.Node)
	}

	outcome := Outcome{Verdict: result.Verdict, Rest: result.Rest, Refusers: m.unschedulablePlugins, ExpectedDevices: m.expectedDevices()}
	for _, s := range m.shapes {
		outcome.Shapes = append(outcome.Shapes, forPlugins(s.pods[0]))
		m.unlisted(s, func(refusal *fwk.Status, _ int) { m.record(refusal) })
	}
	short := result.Shortfall
	// The members that are left over lack room, or are blocked on every node.
	var lackRoom, blocked []placement.ShapeCount
	usable := 0
	for _, members := range short.Left {
		s := m.shapes[members.Shape]
		m.preFilter(s)
		if s.cycle.blocked.IsSuccess() {
			lackRoom = append(lackRoom, members)
			usable += members.Count
		} else {
			blocked = append(blocked, members)
		}
	}
	if len(blocked) > 0 && short.Fit+usable < m.goals[short.Group].Least() {
		s := m.shapes[blocked[0].Shape]
		outcome.Wait = Blocked(s.next(), s.cycle.blocked)
		m.undoAll()
		return outcome
	}
	alike := lackRoom[0]
	for _, members := range lackRoom[1:] {
		if members.Shape == alike.Shape {
			alike.Count += members.Count
		}
	}
	outcome.Wait = m.noRoom(result, alike)
	m.undoAll()
	outcome.Wait = outcome.Wait.Noting(m.describeHolds(m.shapes[lackRoom[0].Shape]))
	return outcome
}

func (m *model) undoAll() {
	for range len(m.trials) {
		m.Undo()
	}
}

func (m *model) noRoom(result placement.Result, members placement.ShapeCount) gang.Wait {
	short, s := result.Shortfall, m.shapes[members.Shape]
	goal, pod := m.goals[short.Group], s.next()
	var inUnits string
	if choice := m.choiceOfUnits(short.Group); choice != nil {
		// Which unit is the first without room changes with the cluster, and says nothing of how many are needed.
		kind := "units"
		if goal.OfSegment {
			kind = "segments"
		}
		inUnits = fmt.Sprintf(", in whole %s of %d", kind, goal.Have+goal.Need)
		goal, short.Fit = m.goals[choice], placedIn(choice, result.Steps)
		members.Count += countOf(members.Shape, short.Group) * ((goal.Least() - short.Fit - 1) / short.Group.Need)
	}
	need := goal.Least()
	of := ""
	if goal.Name != "" {
		of = " of " + goal.Name
	}

	what := gang.Quantify(goal.Have+need, "pod") + of + " at once"
	figures := fmt.Sprintf("%d of %d pods%s fit", goal.Have+short.Fit, goal.Have+need, of)
	var bound string
	if goal.Have > 0 {
		what, bound = gang.Quantify(need, "more pod")+of, fmt.Sprintf(", with %d of %d bound", goal.Have, goal.Have+need)
		figures += fmt.Sprintf(" (%d already bound)", goal.Have)
	}
	var advice string
	if short.Confined != nil {
		confined := m.goals[short.Confined]
		advice = gang.AdviceNodeSelector
		if ofSegments := inUnits != "" && confined.OfSegment; !ofSegments {
			what, figures = what+" in one domain of "+confined.Required, figures+m.bestDomain(short)
		} else if inUnits += ", each in one domain of " + confined.Required; short.Domain == placement.NoDomain {
			figures += m.bestDomain(short)
		} else {
			figures += fmt.Sprintf(", the last segment with only %d of %d%s", confined.Have+placedIn(short.Confined, result.Steps), confined.Have+confined.Need, m.bestDomain(short))
		}
	}
	if what += inUnits; len(namedClaims(pod)) > 0 {
		what += ", " + claims.Describe(pod) + " among them"
	}
	if what += bound; short.Confined != nil && short.Domain == placement.NoDomain {
		what += ", as no node has that label"
	}
	unlisted := len(m.all) - len(m.nodes)
	figures += "; " + theOthers(need-short.Fit, members.Count, pod.Name, needs(pod, s.demand))
	if nodes := len(short.Nodes) + unlisted; nodes > 0 {
		figures += ". " + gang.Quantify(nodes, "node")
	}

	cause := "there is no room for " + what
	if reasons, counted := m.refusals(members.Shape, short.Nodes); reasons != "" {
		cause, figures = cause+": "+reasons, figures+": "+counted
	}
	if result.Verdict == placement.GaveUp {
		cause = strings.Replace(cause, "there is no room", "no room was found", 1)
		advice += ". The search gave up, so a placement may exist; see searchBudget in MusterArgs"
	}
	return gang.Wait{Reason: gang.NoRoom, Cause: cause + advice, Figures: figures + advice + "."}
}

// bestDomain ends a sentence on how many members fit.
func (m *model) bestDomain(short placement.Shortfall) string {
	required := short.Confined.Required
	d, best := m.divisions[required], "the best domain"
	if short.Domain == placement.NoDomain {
		return ", as no node has the label " + d.Label
	}
	if len(required.Home) > 0 {
		best = "the domain of its bound pods"
	}
	return fmt.Sprintf(" in %s, %s", best, d.Describe(d.Nodes[short.Domain]))
}

// choiceOfUnits returns the group that needs some of several new units, if the given group is one of those.
func (m *model) choiceOfUnits(unit *placement.Group) *placement.Group {
	for group, goal := range m.goals {
		if goal.OfUnits && m.goals[unit].Have == 0 && slices.Contains(group.Parts, unit) {
			return group
		}
	}
	return nil
}

// placedIn counts the steps that place members of a group.
func placedIn(group *placement.Group, steps []placement.Step) (placed int) {
	own := sets.New(group.AllShapeCounts()...)
	for _, step := range steps {
		if own.Has(step.Lot) {
			placed++
		}
	}
	return placed
}

// countOf returns how many of a group's own members have a shape.
func countOf(shape int, group *placement.Group) (count int) {
	for _, members := range group.Lots {
		if members.Shape == shape {
			count += members.Count
		}
	}
	return count
}

// theOthers says what the members that do not fit need. Of those lacking, alike need the same as the named pod.
func theOthers(lacking, alike int, pod, needs string) string {
	switch {
	case lacking == 1:
		return fmt.Sprintf("the other, %s, needs %s", pod, needs)
	case alike >= lacking:
		return fmt.Sprintf("the other %d need %s each", lacking, needs)
	case alike == 1:
		return fmt.Sprintf("of the other %d, %s needs %s", lacking, pod, needs)
	}
	return fmt.Sprintf("of the other %d, %d need %s each", lacking, alike, needs)
}

// needs lists what a pod asks of a node, as in "cpu: 1, gpu.nvidia.com: 4, memory: 2Gi".
func needs(pod *v1.Pod, demand *devices.Demand) string {
	parts, classes := namedClaims(pod), demand.ByClass()
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		if classes[class] == 0 {
			parts = append(parts, "devices of "+class)
		}
	}
	if asked := gang.DescribeResources(devices.Requests(pod, demand)); asked != "" {
		parts = slices.Insert(parts, 0, asked)
	}
	return cmp.Or(strings.Join(parts, ", "), "a node")
}

// namedClaims leaves out the ResourceClaims that are made from templates, whose names tell a user nothing.
func namedClaims(pod *v1.Pod) []string {
	named := *pod
	named.Spec.ResourceClaims = slices.DeleteFunc(slices.Clone(pod.Spec.ResourceClaims), func(c v1.PodResourceClaim) bool { return c.ResourceClaimName == nil })
	return claims.Names(&named)
}

// refusals lists why nodes refuse a shape, twice: sorted by text, and with counts, the most frequent first.
func (m *model) refusals(shape int, nodes []int) (reasons, counted string) {
	s, counts := m.shapes[shape], map[string]int{}
	count := func(status *fwk.Status, nodes int) {
		if !status.IsSuccess() {
			for _, reason := range status.Reasons() {
				counts[reason] += nodes
			}
		}
	}
	examples, alike := m.refusedAlike(shape, nodes)
	for i, status := range m.filter(s, s.cycle, examples) {
		count(status, alike[i])
	}
	m.unlisted(s, count)
	var parts []string
	for _, reason := range mostFirst(counts) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	return strings.Join(slices.Sorted(maps.Keys(counts)), ", "), strings.Join(parts, ", ")
}

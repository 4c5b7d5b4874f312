package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Blocked is the wait of a gang with a member that no node can help.
func Blocked(pod *v1.Pod, status *fwk.Status) gang.Wait {
	return gang.Waitf(gang.MemberBlocked, "%s cannot be scheduled: %s", Describe(pod), status.Message())
}

// explain says how far the longest attempt came, and what stopped it there.
func (v *view) explain(tally gang.Tally, attempt placement.Result) Outcome {
	for _, step := range attempt.Steps {
		if !v.Fits(step.Shape, step.Node) {
			break
		}
		v.Place(step.Shape, step.Node)
	}
	fit := len(v.trials)
	defer func() {
		for range fit {
			v.Undo()
		}
	}()

	outcome := Outcome{Refusers: v.refusers}
	var roomless, blocked []*shape
	usable := 0
	for i, s := range v.shapes {
		outcome.Shapes = append(outcome.Shapes, s.next())
		usable += s.placed
		if s.placed == len(s.pods) {
			continue
		}
		if v.Survey(i); s.blocked.IsSuccess() {
			roomless = append(roomless, s)
			usable += len(s.pods) - s.placed
		} else {
			blocked = append(blocked, s)
		}
	}
	if usable < tally.Need {
		outcome.Wait = Blocked(blocked[0].next(), blocked[0].blocked)
	} else {
		outcome.Wait = noRoom(tally, fit, roomless, len(v.nodes))
	}
	return outcome
}

func noRoom(tally gang.Tally, fit int, roomless []*shape, nodes int) gang.Wait {
	s, short, total := roomless[0], tally.Need-fit, tally.Placed+tally.Need
	pod := s.next()

	figures := fmt.Sprintf("%d of %d pods fit", tally.Placed+fit, total)
	if tally.Placed > 0 {
		figures += fmt.Sprintf(" (%d already bound)", tally.Placed)
	}
	switch left := min(len(s.pods)-s.placed, short); {
	case short == 1:
		figures += fmt.Sprintf("; the other, %s, needs %s.", pod.Name, needs(pod))
	case left == short:
		figures += fmt.Sprintf("; the other %d need %s each.", short, needs(pod))
	case left == 1:
		figures += fmt.Sprintf("; of the other %d, %s needs %s.", short, pod.Name, needs(pod))
	default:
		figures += fmt.Sprintf("; of the other %d, %d need %s each.", short, left, needs(pod))
	}

	reasons := slices.Sorted(maps.Keys(s.refusals))
	cause := fmt.Sprintf("there is no room for %s at once", gang.Quantify(total, "pod"))
	if len(Claims(pod)) > 0 {
		cause += ", " + Describe(pod) + " among them"
	}
	if len(reasons) == 0 {
		return gang.Wait{Reason: gang.NoRoom, Cause: cause, Figures: fmt.Sprintf("%s %s.", figures, gang.Quantify(nodes, "node"))}
	}
	cause += ": " + strings.Join(reasons, ", ")

	slices.SortStableFunc(reasons, func(a, b string) int { return cmp.Compare(s.refusals[b], s.refusals[a]) })
	for i, reason := range reasons {
		reasons[i] = fmt.Sprintf("%d %s", s.refusals[reason], reason)
	}
	figures += fmt.Sprintf(" %s: %s.", gang.Quantify(nodes, "node"), strings.Join(reasons, ", "))
	return gang.Wait{Reason: gang.NoRoom, Cause: cause, Figures: figures}
}

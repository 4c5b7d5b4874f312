package lifecycle_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/simcluster"
	"muster.dev/muster/pkg/gang"
)

// printStep leaves out a step that only moves pods through the queue.
func (s *scenario) printStep(event lifecycle.Event, effects []lifecycle.Effect) {
	var lines []string
	for _, effect := range effects {
		if line := describeEffect(effect); line != "" {
			lines = append(lines, "    "+line+"\n")
		}
	}
	if len(lines) > 0 && !s.quiet {
		fmt.Fprintf(&s.out, "%v %s\n%s", s.Now().Sub(simcluster.Epoch).Truncate(time.Millisecond), describeEvent(event), strings.Join(lines, ""))
	}
}

// describeEvent names an event, and the gang or the member that it is about.
func describeEvent(event lifecycle.Event) string {
	value := reflect.ValueOf(event)
	subject := func(field string) any {
		if f := value.FieldByName(field); f.IsValid() {
			return f.Interface()
		}
		return nil
	}
	name := value.Type().Name()
	if id, ok := subject("Gang").(gang.ID); ok {
		return name + " " + id.Name
	}
	if member, ok := subject("Member").(*attempt.Member); ok {
		return name + " " + member.Pod.Name
	}
	if a, ok := subject("Attempt").(*attempt.Attempt); ok {
		return name + " " + a.Gang().Name
	}
	return name
}

func describeEffect(effect lifecycle.Effect) string {
	switch e := effect.(type) {
	case lifecycle.PhaseChanged:
		return fmt.Sprintf("%s: %s -> %s", e.Gang.Name, cmp.Or(e.From, "new"), cmp.Or(e.To, "gone"))
	case lifecycle.ChangeHolds:
		return describeHolds(e)
	case lifecycle.AskForNodes:
		return describeAsk(e)
	case lifecycle.KeepNodes:
		return fmt.Sprintf("keep for %s: %s", e.Gang.Name, cmp.Or(strings.Join(e.Nodes, ", "), "no node"))
	case lifecycle.Preempt:
		var victims []*v1.Pod
		for _, victim := range e.Victims {
			victims = append(victims, victim.Pod)
		}
		return "preempt " + placements(victims)
	case lifecycle.Repair:
		return "evict for repair " + placements(e.Pods)
	case lifecycle.StageChanged:
		if e.Attempt.Err != nil {
			return fmt.Sprintf("abort %s: %v", e.Attempt.Gang().Name, e.Attempt.Err)
		}
	case lifecycle.StopRetries:
		return "stop retrying the bindings of " + e.Attempt.Gang().Name
	case lifecycle.CancelSurplus:
		return "cancel " + string(e.Pod)
	case lifecycle.Announce:
		return fmt.Sprintf("event %s: %s", e.Reason, e.Message)
	}
	return ""
}

func describeAsk(e lifecycle.AskForNodes) string {
	text := fmt.Sprintf("placeholders for %s: %d", e.Gang.Name, e.Ask.Size())
	if e.Ask.Domain != "" {
		return text + " in zone " + e.Ask.Domain
	}
	if len(e.Ask.Tried) > 0 {
		return text + " outside zone " + strings.Join(e.Ask.Tried, " and ")
	}
	return text
}

func describeHolds(change lifecycle.ChangeHolds) string {
	var lines []string
	for _, set := range change.Release {
		lines = append(lines, fmt.Sprintf("release for %s: %s", set.Terms.Purpose, placements(set.Pods)))
	}
	for _, set := range change.Hold {
		against := ""
		if set.Terms.SparesEquals {
			against = ", against lower priorities only"
		}
		lines = append(lines, fmt.Sprintf("hold for %s%s: %s", set.Terms.Purpose, against, placements(set.Pods)))
	}
	return strings.Join(lines, "\n    ")
}

func placements(pods []*v1.Pod) string {
	var all []string
	for _, pod := range pods {
		all = append(all, pod.Name+" on "+pod.Spec.NodeName)
	}
	return strings.Join(all, ", ")
}

func (s *scenario) show() {
	for _, node := range s.Nodes() {
		var all []string
		for _, p := range node.Pods {
			switch {
			case p.IsPending():
				all = append(all, p.Name+" (assumed)")
			case p.DeletionTimestamp != nil:
				all = append(all, p.Name+" (terminating)")
			default:
				all = append(all, p.Name)
			}
		}
		for _, h := range s.Holds.Of(node.Name) {
			all = append(all, fmt.Sprintf("%s hold for %s", h.Purpose, h.Pod.Pod.Name))
		}
		fmt.Fprintf(&s.out, "%s has %s\n", node.Name, cmp.Or(strings.Join(all, ", "), "nothing"))
	}
	var waits []string
	for _, p := range s.Pods() {
		if !p.IsPending() || p.Node != nil {
			continue
		}
		wait := p.Name + " is pending"
		if status, _ := s.Machine().Status(p.Workload.Gang()); !status.Wait.IsZero() {
			wait = fmt.Sprintf("%s waits, %s: %s", p.Workload.Gang().Name, status.Wait.Reason, status.Wait.Cause)
		}
		if !slices.Contains(waits, wait) {
			waits = append(waits, wait)
			fmt.Fprintln(&s.out, wait)
		}
	}
}

package cli

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/gang"
)

// runWithoutPods tells from Events what has become of a workload, a gang or a pod. If there are none, it returns the error.
func (c *whyCommand) runWithoutPods(ctx context.Context, gangSet *snapshot.GangSet, missing notFound) error {
	events, err := c.listEvents(ctx, missing.namespace, fields.Set{"involvedObject.name": missing.name})
	if err != nil {
		return missing
	}
	events = slices.DeleteFunc(events, func(e v1.Event) bool {
		return missing.kind != "" && !strings.EqualFold(missing.kind, e.InvolvedObject.Kind)
	})
	id := gang.ID{Ref: gang.Ref{Namespace: missing.namespace, Name: missing.name}}
	if len(events) > 0 {
		// Earlier objects may have had the same name.
		last := events[len(events)-1].InvolvedObject
		id.Kind, events = last.Kind, slices.DeleteFunc(events, func(e v1.Event) bool { return e.InvolvedObject.UID != last.UID })
	}

	r := whyReport{Events: latestOfEachReason(events)}
	r.header, r.Status = newHeader("Gang", id.Namespace, id.Name), gangStatus{Source: (&snapshot.Gang{ID: id}).Source(), State: gone}
	if r.Preempted = c.lastPreemption(ctx, gangSet, id, r.Events); r.Preempted == nil && len(r.Events) == 0 {
		return missing
	}
	if c.printer != nil {
		return printOne(c.output, c.Out, r)
	}
	field(c.Out, "Name", snapshot.Mention(id, id.Namespace))
	field(c.Out, "State", "No pods. If it has a controller that still wants some, that may be waiting before it tries again.")
	field(c.Out, "Preempted", r.Preempted.summary())
	c.printEvents(slices.DeleteFunc(r.Events, func(e eventReport) bool { return gang.Reason(e.Reason).LacksRoom() }))
	return nil
}

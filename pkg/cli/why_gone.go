package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/gang"
)

// workloadReasons are those of Events that only a controller of pods records.
var workloadReasons = sets.New("SuccessfulCreate", "FailedCreate", "Suspended")

// runWithoutPods tells from Events what has become of a workload, a gang or a pod. If there are none, it returns the error.
func (c *whyCommand) runWithoutPods(ctx context.Context, cluster *snapshot.Cluster, gangSet *snapshot.GangSet, missing notFound) error {
	events, err := c.listEvents(ctx, missing.namespace, fields.Set{"involvedObject.name": missing.name})
	if err != nil {
		return fmt.Errorf("%w, and its Events could not be read: %w", missing, err)
	}
	// Objects of any kind may have the name.
	workloads := sets.New[types.UID]()
	for i := range events {
		e := &events[i]
		isOfKind := missing.kind == "" || strings.EqualFold(missing.kind, e.InvolvedObject.Kind)
		if isOfKind && (cluster.Rules.SchedulerNames.Has(e.ReportingController) || workloadReasons.Has(e.Reason)) {
			workloads.Insert(e.InvolvedObject.UID)
		}
	}
	events = slices.DeleteFunc(events, func(e v1.Event) bool { return !workloads.Has(e.InvolvedObject.UID) })
	id := gang.ID{Ref: gang.Ref{Namespace: missing.namespace, Name: missing.name}}
	if len(events) > 0 {
		// Earlier objects may have had the same name.
		last := events[len(events)-1].InvolvedObject
		id.Kind, events = last.Kind, slices.DeleteFunc(events, func(e v1.Event) bool { return e.InvolvedObject.UID != last.UID })
	}

	r := whyReport{Events: latestOfEachReason(events)}
	r.header, r.Status = newHeader("Gang", id.Namespace, id.Name), gangStatus{Source: (&snapshot.Gang{ID: id}).Source(), State: gone}
	if r.Preempted = lastPreemption(events, gangSet, id.Namespace); r.Preempted == nil && id.Kind == "" {
		r.Preempted = lastPreemption(c.losses(ctx, id), gangSet, id.Namespace)
	}
	if r.Preempted == nil && len(r.Events) == 0 {
		return missing
	}
	if c.printer != nil {
		return printOne(c.output, c.Out, r)
	}
	field(c.Out, "Name", snapshot.Mention(id, id.Namespace))
	field(c.Out, "State", "No pods that run or wait")
	field(c.Out, "Preempted", r.Preempted.summary())
	c.printEvents(slices.DeleteFunc(r.Events, func(e eventReport) bool { return gang.Reason(e.Reason).LacksRoom() }))
	return nil
}

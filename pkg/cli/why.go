package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/gang"
)

// whyReport is all that the why command prints.
type whyReport struct {
	gangReport `json:",inline"`
	Roles      []roleReport `json:"roles,omitempty"`
	// Explanation is nil unless the gang was planned.
	Explanation *explanation  `json:"outlook,omitempty"`
	Events      []eventReport `json:"events,omitempty"`
	// Preempted is the last time that it lost pods to a preemption.
	Preempted *eventReport `json:"preempted,omitempty"`
	// NoGang says why the owner of a plain pod is none.
	NoGang string `json:"noGang,omitempty"`
	// Span says what the nodes of a gang that has its minimum lie in.
	Span     string   `json:"span,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Share is set under fair sharing.
	Share string `json:"share,omitempty"`
	// Unread says what could not be read, and what the report lacks for that.
	Unread []string `json:"unread,omitempty"`
}

// roleReport counts a part of a gang, or without a name all of it.
type roleReport struct {
	Name    string `json:"name,omitempty"`
	Minimum int    `json:"minimum"`
	Bound   int    `json:"bound"`
	Pending int    `json:"pending"`
	// Missing are the members that it needs, and that do not exist or cannot be scheduled.
	Missing int `json:"missing"`
	// Requests has an entry for each size of pending member.
	Requests []string `json:"requests,omitempty"`
}

type whyCommand struct {
	*common
	*output
}

func newWhy(s *common) *cobra.Command {
	c := &whyCommand{common: s}
	cmd := &cobra.Command{
		Use:   "why (GANG | KIND/NAME)",
		Short: "Tell why a gang waits and what would make it start, where it runs, or who preempted it",
		Example: `  kubectl muster why train
  kubectl muster why job/train
  kubectl muster why pod/train-0-x7k2p`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`name one gang, such as "train", "job/train" or "pod/train-0"; "kubectl muster get" lists them`)
			}
			return nil
		},
		ValidArgsFunction: s.completeGang,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	c.output = addOutput(cmd)
	return cmd
}

func (c *whyCommand) run(ctx context.Context, name string) error {
	cluster, gangSet, namespace, err := c.openAll(ctx)
	if err != nil {
		return err
	}
	g, err := c.choose(gangSet, namespace, name)
	if missing, ok := errors.AsType[notFound](err); ok {
		return c.runWithoutPods(ctx, cluster, gangSet, missing)
	} else if err != nil {
		return err
	}
	r := whyReport{gangReport: reportOn(gangSet, g), NoGang: g.NoGangCause(), Roles: rolesOf(g, func(pod *v1.Pod) v1.ResourceList { return devices.Requests(pod, nil) })}
	if len(g.Unread) > 0 {
		r.Unread = append(r.Unread, "you may not list "+strings.Join(g.Unread, " or ")+", so the minimum is not known")
	}
	switch dryRun, err := c.dryRun(ctx, cluster, gangSet); {
	case errors.Is(err, dryrun.ErrForbidden):
		r.Unread = append(r.Unread, err.Error()+", so this has only what the scheduler wrote, and no plan")
	case err != nil:
		return err
	default:
		if err := c.addDryRun(ctx, &r, dryRun, gangSet, g); err != nil {
			return err
		}
	}
	if g.WaitsForRoom() {
		if outlook, found := c.published(ctx, namespace).of(g); found {
			r.lineReport = newLineReport(outlook)
		}
	}
	if r.Events, err = c.events(ctx, cluster, g); err != nil {
		r.Unread = append(r.Unread, "Events: "+err.Error())
	}
	r.Preempted = lastPreemption(c.preemptionsOf(ctx, g), gangSet, namespace)
	if c.printer != nil {
		return printOne(c.output, c.Out, r)
	}
	return c.print(r, g)
}

// addDryRun adds what takes the whole cluster to know.
func (c *whyCommand) addDryRun(ctx context.Context, r *whyReport, dryRun *dryrun.Scheduler, gangSet *snapshot.GangSet, g *snapshot.Gang) (err error) {
	r.Warnings = unknownTopologies(g, dryRun.Nodes())
	if g.Tally().Goal == nil {
		r.Span = dryRun.Span(ctx, g.Members().PlacedPods())
		return nil
	}
	outlook, _ := dryRun.Line(ctx).Of(g.ID)
	if r.lineReport, r.Roles = newLineReport(outlook), rolesOf(g, dryRun.Requests); gangSet.Order.IsFair() {
		r.Share = describeShare(&dryRun.Shares, g.Namespace)
	}
	if len(dryRun.Unread) > 0 {
		r.Unread = append(r.Unread, unreadByPlan(dryRun))
	}
	if c.assumedConfig != "" {
		r.Unread = append(r.Unread, c.assumedConfig)
	}
	r.Explanation, err = (&explainer{dryRun: dryRun, gangSet: gangSet}).explainInTurn(ctx, g)
	return err
}

func unreadByPlan(dryRun *dryrun.Scheduler) string {
	return "could not list " + gang.Abridge(dryRun.Unread) + ", so the plan takes them to be empty"
}

// choose returns one gang. If the name is that of a workload with several, it is the first in the queue.
func (c *whyCommand) choose(gangSet *snapshot.GangSet, namespace, name string) (*snapshot.Gang, error) {
	found, err := c.find(gangSet, namespace, name)
	if err != nil {
		return nil, err
	}
	var mentions []string
	for _, g := range found {
		mentions = append(mentions, strings.ToLower(g.Source())+"/"+g.ShortName())
	}
	if slices.ContainsFunc(found, func(g *snapshot.Gang) bool { return g.Source() != found[0].Source() }) {
		return nil, fmt.Errorf("%q may mean %s; name one of them", name, gang.Abridge(mentions))
	}
	candidates := slices.DeleteFunc(slices.Clone(found), func(g *snapshot.Gang) bool { return len(g.Pending()) == 0 })
	if len(candidates) == 0 {
		candidates = found
	}
	g := slices.MinFunc(candidates, snapshot.ByRank)
	if !g.Ours() {
		return nil, fmt.Errorf("%s is not Muster's: its schedulerName is %q", name, g.Pods[0].Spec.SchedulerName)
	}
	if len(found) > 1 {
		c.notef("%s stands for %s; this is %s", name, gang.Abridge(mentions), g.ShortName())
	}
	return g, nil
}

func rolesOf(g *snapshot.Gang, requests func(*v1.Pod) v1.ResourceList) (roles []roleReport) {
	pending := map[types.UID]*v1.Pod{}
	for _, pod := range g.Pending() {
		pending[pod.UID] = pod
	}
	for _, line := range g.Lines() {
		sizes := map[string]int{}
		for _, uid := range line.Members {
			if pod := pending[uid]; pod != nil {
				sizes[gang.DescribeResources(requests(pod))]++
			}
		}
		delete(sizes, "")
		roles = append(roles, roleReport{
			Name: line.Name, Minimum: line.Required, Bound: line.Placed, Pending: line.Pending,
			Missing: max(line.Required-line.Placed-line.Pending, 0), Requests: mostFirst(sizes),
		})
	}
	return roles
}

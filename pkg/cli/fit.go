package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/pkg/gang"
)

// fitReport says whether a gang of a manifest would start. The pods of one owner that have no gang share a report.
type fitReport struct {
	header     `json:",inline"`
	lineReport `json:",inline"`
	Source     string `json:"source"`
	Starts     bool   `json:"starts"`
	// Placed of the Pods would get a node. Minimum is zero for pods without a gang.
	Placed      int          `json:"placed"`
	Pods        int          `json:"pods"`
	Minimum     int          `json:"minimum,omitempty"`
	Reason      gang.Reason  `json:"reason,omitempty"`
	Explanation *explanation `json:"outlook"`
	// NoGang says why the pods are none.
	NoGang   string   `json:"noGang,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// These are for the text alone.
	ID       gang.ID   `json:"-"`
	Admitted []*v1.Pod `json:"-"`
	Victims  []*v1.Pod `json:"-"`
}

type fitCommand struct {
	*common
	*output
	files resource.FilenameOptions
}

func newFit(s *common) *cobra.Command {
	c := &fitCommand{common: s}
	cmd := &cobra.Command{
		Use:   "fit -f FILENAME",
		Short: "Tell whether a manifest would start now, without submitting it",
		Long: `Tell whether a manifest would start now and where, or what it is short of, without submitting it.

The exit code is 0 if it would start, 2 if any of it would wait, and 1 for an error.`,
		Example: `  kubectl muster fit -f job.yaml && kubectl apply -f job.yaml
  helm template train ./chart | kubectl muster fit -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("a manifest is given with -f, as in: kubectl muster fit -f %s", args[0])
			}
			return c.files.RequireFilenameOrKustomize()
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	c.output = addOutput(cmd)
	cmd.Flags().StringSliceVarP(&c.files.Filenames, "filename", "f", nil, "File, directory or URL of the manifest, or - for standard input.")
	cmd.Flags().StringVarP(&c.files.Kustomize, "kustomize", "k", "", "Process a kustomization directory.")
	cmd.Flags().BoolVarP(&c.files.Recursive, "recursive", "R", false, "Process the directory used in -f recursively.")
	return cmd
}

func (c *fitCommand) run(ctx context.Context) error {
	cluster, pods, err := c.openWithManifest(ctx)
	if err != nil {
		return err
	}
	gangSet := cluster.GangSet(slices.Concat(c.remainingPods(cluster, pods), pods))
	dryRun, err := c.dryRun(ctx, cluster, gangSet)
	if errors.Is(err, dryrun.ErrForbidden) {
		return fmt.Errorf("%w, so the room that is free is not known", err)
	} else if err != nil {
		return err
	}
	if len(dryRun.Unread) > 0 {
		c.notef("%s", unreadByPlan(dryRun))
	}
	if c.printer == nil {
		c.noteAssumedConfig()
	}
	reports, err := admitAll(ctx, dryRun, gangSet, pods)
	if err != nil {
		return err
	}
	if c.printer != nil {
		err = printList(c.output, c.Out, reports)
	} else {
		c.print(reports)
	}
	if err == nil && slices.ContainsFunc(reports, func(r *fitReport) bool { return !r.Starts }) {
		return errWouldWait
	}
	return err
}

// admitAll starts the gangs of some new pods, each in the room that those before it in the queue have left.
func admitAll(ctx context.Context, dryRun *dryrun.Scheduler, gangSet *snapshot.GangSet, pods []*v1.Pod) ([]*fitReport, error) {
	reports, reportOf, gangs, err := newReports(gangSet, pods, dryRun.Nodes())
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(gangs, snapshot.ByRank)
	dryRun.Line(ctx) // Places count the gangs that are about to start too.
	x, left := &explainer{dryRun: dryRun, gangSet: gangSet}, slices.Clone(gangs)
	for g := range dryRun.Turns(ctx) {
		if len(left) == 0 {
			break
		}
		if r := reportOf[g]; r != nil {
			left = slices.DeleteFunc(left, func(other *snapshot.Gang) bool { return other == g })
			err = r.admit(ctx, x, g)
		} else {
			_, err = dryRun.ServeAhead(ctx, g, left[0])
		}
		if err != nil {
			return nil, err
		}
	}
	// These have no turn, since they lack something other than room.
	for _, g := range left {
		if err := reportOf[g].admit(ctx, x, g); err != nil {
			return nil, err
		}
	}
	for _, g := range gangs {
		if err := reportOf[g].admitSurplus(ctx, dryRun, g); err != nil {
			return nil, err
		}
	}
	for _, r := range reports {
		r.Placed += len(r.Admitted)
		r.Explanation.Span = dryRun.Span(ctx, r.Admitted)
		r.Explanation.Nodes, r.Explanation.Preempts = nodesOf(r.Admitted), usersOf(gangSet, r.Victims, r.Namespace)
	}
	return reports, nil
}

// newReports returns the reports and the gangs in the order of the manifest. An owner's pods without a gang share a report.
func newReports(gangSet *snapshot.GangSet, pods []*v1.Pod, nodes []fwk.NodeInfo) (reports []*fitReport, reportOf map[*snapshot.Gang]*fitReport, gangs []*snapshot.Gang, err error) {
	reportOf = map[*snapshot.Gang]*fitReport{}
	byUser := map[gang.ID]*fitReport{}
	for _, pod := range pods {
		g := gangSet.Of(pod)
		if reportOf[g] != nil {
			continue
		}
		if len(g.Unread) > 0 {
			return nil, nil, nil, fmt.Errorf("you may not list %s, so the gang of pod %s is not known", g.Unread[0], pod.Name)
		}
		user := &snapshot.Gang{ID: gangSet.User(pod)}
		r := byUser[user.ID]
		if r == nil {
			r = &fitReport{header: newHeader("Fit", g.Namespace, user.ShortName()), Source: user.Source(), ID: user.ID, Starts: true, Explanation: &explanation{}}
			r.NoGang, r.Warnings = g.NoGangCause(), unknownTopologies(g, nodes)
			byUser[user.ID] = r
			reports = append(reports, r)
		}
		r.Pods += len(g.Pods)
		if !g.Plain {
			r.Minimum, r.Placed = g.Lines()[0].Required, g.Tally().Placed
		}
		reportOf[g] = r
		gangs = append(gangs, g)
	}
	return reports, reportOf, gangs, nil
}

func (r *fitReport) admit(ctx context.Context, x *explainer, g *snapshot.Gang) error {
	if !r.Starts {
		return nil // An owner's pods without a gang are alike.
	}
	a, err := x.dryRun.Admit(ctx, g)
	r.Admitted = append(r.Admitted, a.Placed...)
	r.Victims = append(r.Victims, a.Victims...)
	if err != nil || a.Wait.IsZero() {
		return err
	}
	r.Starts, r.Reason, r.Explanation.Blocked = false, a.Wait.Reason, describeWait(a.Wait)
	if g.Tally().Goal != nil && !g.Plain {
		if r.Explanation, err = x.explain(ctx, g); r.Reason == gang.NoRoom {
			r.lineReport = newLineReport(outlookAfterRefusal(x.dryRun.Line(ctx), g.ID))
		}
	}
	return err
}

// outlookAfterRefusal drops a start that is estimated for now. The estimate knows fewer rules than the plan that has just failed.
func outlookAfterRefusal(line estimate.Line, id gang.ID) estimate.Outlook {
	outlook, _ := line.Of(id)
	if !outlook.Start.IsZero() && !outlook.Start.After(time.Now()) {
		return outlook.Refused()
	}
	return outlook
}

func (r *fitReport) admitSurplus(ctx context.Context, dryRun *dryrun.Scheduler, g *snapshot.Gang) error {
	if !r.Starts || g.Plain {
		return nil
	}
	surplus, err := dryRun.AdmitSurplus(ctx, g)
	r.Admitted = append(r.Admitted, surplus...)
	if len(r.Admitted) == 0 {
		r.Starts, r.Reason, r.Explanation.Blocked = false, gang.NoRoom, "Its gang runs, and there is no room for more of its pods."
	}
	return err
}

func (c *fitCommand) print(reports []*fitReport) {
	for i, r := range reports {
		if i > 0 {
			fmt.Fprintln(c.Out)
		}
		verdict := "would start now"
		if len(r.Victims) > 0 {
			verdict = "would start by preemption"
		}
		switch pods := fmt.Sprintf("%d of %s", r.Placed, gang.Quantify(r.Pods, "pod")); {
		case r.Minimum == 0 && (r.Starts || r.Reason == gang.NoRoom):
			verdict = "is no gang: " + pods + " " + verdict
		case r.Starts:
			verdict += ", with " + pods
		default:
			verdict = "would wait: " + string(r.Reason)
		}
		fmt.Fprintln(c.Out, oneLine(snapshot.Mention(r.ID, reports[0].Namespace)+" "+verdict+"."))
		field(c.Out, "Warning", r.Warnings...)
		field(c.Out, "No gang", sentence(r.NoGang))
		field(c.Out, "In line", r.summary())
		r.Explanation.print(c.Out, c.list)
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"muster.dev/muster/pkg/cli/forecast"
	"muster.dev/muster/pkg/cli/survey"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// fitReport is how a gang of a manifest would fare, or the pods of an owner that have none.
type fitReport struct {
	header `json:",inline"`
	Source string `json:"source"`
	Starts bool   `json:"starts"`
	// Placed of the Pods would get a node. Minimum is zero for pods without a gang.
	Placed  int         `json:"placed"`
	Pods    int         `json:"pods"`
	Minimum int         `json:"minimum,omitempty"`
	Reason  gang.Reason `json:"reason,omitempty"`
	Outlook *outlook    `json:"outlook"`

	// These are for the text alone.
	ID       gang.ID   `json:"-"`
	Admitted []*v1.Pod `json:"-"`
	Victims  []*v1.Pod `json:"-"`
}

type fitCommand struct {
	*session
	*output
	files resource.FilenameOptions
}

func newFit(s *session) *cobra.Command {
	c := &fitCommand{session: s}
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
	cluster, pods, err := c.imagine(ctx)
	if err != nil {
		return err
	}
	census := cluster.Count(slices.Concat(c.survivors(cluster, pods), pods))
	f, err := forecast.New(ctx, cluster, census)
	if errors.Is(err, forecast.ErrUnseen) {
		return fmt.Errorf("%w, so the room that is free is not known", err)
	} else if err != nil {
		return err
	}
	if len(f.Unread) > 0 {
		c.notef("%s", unreadByPlan(f))
	}
	reports, err := admitAll(ctx, f, census, pods)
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

// admitAll starts the gangs of some pods in the order of the queue, so that each finds what those before it have left.
func admitAll(ctx context.Context, f *forecast.Forecast, census *survey.Census, pods []*v1.Pod) ([]*fitReport, error) {
	var gangs []*survey.Gang
	var reports []*fitReport
	byID, seen := map[gang.ID]*fitReport{}, sets.New[*survey.Gang]()
	reportOf := func(g *survey.Gang) *fitReport { return byID[census.User(g.Pods[0])] }
	for _, pod := range pods {
		g := census.Of(pod)
		if seen.Has(g) {
			continue
		}
		if len(g.Unread) > 0 {
			return nil, fmt.Errorf("you may not list %s, so the gang of pod %s is not known", g.Unread[0], pod.Name)
		}
		seen.Insert(g)
		if gangs = append(gangs, g); reportOf(g) == nil {
			user := &survey.Gang{ID: census.User(pod)}
			byID[user.ID] = &fitReport{header: newHeader("Fit", g.Namespace, user.Handle()), Source: user.Source(), ID: user.ID, Starts: true}
			reports = append(reports, byID[user.ID])
		}
		if reportOf(g).Pods += len(g.Pods); !g.Plain {
			reportOf(g).Minimum, reportOf(g).Placed = g.Lines()[0].Required, g.Tally().Placed
		}
	}
	slices.SortStableFunc(gangs, survey.ByRank)

	for _, g := range gangs {
		r := reportOf(g)
		if !r.Starts {
			continue // An owner's pods without a gang are alike.
		}
		a, err := f.Admit(ctx, g)
		if err != nil {
			return nil, err
		}
		if r.Admitted, r.Victims = append(r.Admitted, a.Placed...), append(r.Victims, a.Victims...); a.Wait.IsZero() {
			continue
		}
		r.Starts, r.Reason, r.Outlook = false, a.Wait.Reason, &outlook{Blocked: wording(a.Wait)}
		if g.Tally().Goal != nil && !g.Plain {
			if r.Outlook, err = lookAhead(ctx, f, census, g); err != nil {
				return nil, err
			}
		}
	}
	for _, g := range gangs {
		if r := reportOf(g); r.Starts && !g.Plain {
			surplus, err := f.AdmitSurplus(ctx, g)
			if err != nil {
				return nil, err
			}
			if r.Admitted = append(r.Admitted, surplus...); len(r.Admitted) == 0 {
				r.Starts, r.Reason, r.Outlook = false, gang.NoRoom, &outlook{Blocked: "Its gang runs, and there is no room for more of its pods."}
			}
		}
	}
	for _, r := range reports {
		if r.Placed += len(r.Admitted); r.Outlook == nil {
			r.Outlook = &outlook{}
		}
		r.Outlook.Nodes, r.Outlook.Preempts = nodesOf(r.Admitted), usersOf(census, r.Victims, r.Namespace)
	}
	return reports, nil
}

// survivors returns the pods that exist, less those that the manifest would replace.
func (c *fitCommand) survivors(cluster *survey.Cluster, imagined []*v1.Pod) []*v1.Pod {
	names, told := sets.New[string](), sets.New[gang.Ref]()
	for _, pod := range imagined {
		if len(pod.OwnerReferences) == 0 {
			names.Insert(pod.Namespace + "/" + pod.Name)
		}
	}
	return slices.DeleteFunc(cluster.Pods(), func(pod *v1.Pod) bool {
		old := sources.PodRef(pod)
		replaced := names.Has(pod.Namespace + "/" + pod.Name)
		for _, owner := range cluster.Controllers(pod) {
			if cluster.Lens.Replaced(owner.UID) {
				old, replaced = owner, true
			}
		}
		if replaced && !told.Has(old) {
			told.Insert(old)
			c.notef("%s exists; this is for once it has been deleted", survey.Mention(gang.ID{Ref: old}, old.Namespace))
		}
		return replaced
	})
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
		case r.Minimum == 0 && r.Reason == gang.NoRoom || r.Minimum == 0 && r.Starts:
			verdict = "is no gang: " + pods + " " + verdict
		case r.Starts:
			verdict += ", with " + pods
		default:
			verdict = "would wait: " + string(r.Reason)
		}
		fmt.Fprintln(c.Out, oneLine(survey.Mention(r.ID, reports[0].Namespace)+" "+verdict+"."))
		r.Outlook.print(c.Out, c.list)
	}
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/usage"
)

// shareReport is a namespace's use of the cluster.
type shareReport struct {
	header `json:",inline"`
	Weight float64 `json:"weight"`
	// Share is its weight as a fraction of those of all that are listed, and Used the fraction that it has of its dominant Resource.
	Share    float64 `json:"share"`
	Used     float64 `json:"used"`
	Resource string  `json:"resource,omitempty"`
	// Waiting counts its gangs and plain pods that wait for room.
	Waiting int `json:"waiting"`
}

type sharesCommand struct {
	*common
	*output
}

func newShares(s *common) *cobra.Command {
	c := &sharesCommand{common: s}
	cmd := &cobra.Command{
		Use: "shares", Short: "List what each namespace uses of the cluster, in the order in which fair sharing serves them",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	c.output = addOutput(cmd)
	c.addNoHeaders(cmd)
	return cmd
}

func (c *sharesCommand) run(ctx context.Context) error {
	cluster, gangSet, _, err := c.openAll(ctx)
	if err != nil {
		return err
	}
	dryRun, err := c.dryRun(ctx, cluster, gangSet)
	if err != nil {
		return err
	}
	reports := c.reports(ctx, cluster, dryRun)
	if c.printer != nil {
		return printList(c.output, c.Out, reports)
	}
	if c.noteAssumedConfig(); !gangSet.Order.IsFair() {
		c.notef("queue.fairShare is not Enabled, so these shares do not affect the order")
	}
	t := c.newTable(c.Out, []string{"Namespace", "Weight", "Share", "Used", "Resource", "Waiting"})
	for _, r := range reports {
		t.add(r.Name, strconv.FormatFloat(r.Weight, 'f', -1, 64), percent(r.Share), percent(r.Used), cmp.Or(r.Resource, "-"), strconv.Itoa(r.Waiting))
	}
	return t.flush()
}

// reports covers the namespaces that have a pod of Muster's, or a weight.
func (c *sharesCommand) reports(ctx context.Context, cluster *snapshot.Cluster, dryRun *dryrun.Scheduler) (reports []shareReport) {
	shares, waiting := &dryRun.Shares, map[string]int{}
	names := sets.KeySet(shares.Weights)
	for _, pod := range cluster.Pods() {
		if cluster.Ours(pod) {
			names.Insert(pod.Namespace)
		}
	}
	for w := range dryRun.Line(ctx).All {
		waiting[w.ID.Namespace]++
	}
	var weights float64
	for name := range names {
		weights += shares.Weight(name)
	}
	for _, name := range sets.List(names) {
		r := shareReport{header: newHeader("Share", "", name), Weight: shares.Weight(name), Share: shares.Weight(name) / weights, Waiting: waiting[name]}
		r.Resource, r.Used = shares.Dominant(name)
		reports = append(reports, r)
		if namespace, err := cluster.Informers.Core().V1().Namespaces().Lister().Get(name); err == nil {
			if _, err := usage.WeightOf(namespace); err != nil {
				c.notef("namespace %s has the weight 1, since %v", name, err)
			}
		}
	}
	slices.SortStableFunc(reports, func(a, b shareReport) int { return cmp.Compare(a.Used/a.Weight, b.Used/b.Weight) })
	return reports
}

func percent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }

// describeShare is for a gang's namespace.
func describeShare(shares *order.Shares, namespace string) string {
	resource, used := shares.Dominant(namespace)
	if resource == "" {
		return fmt.Sprintf("Namespace %s uses nothing, with the weight %g.", namespace, shares.Weight(namespace))
	}
	return fmt.Sprintf("Namespace %s uses %s of the cluster's %s, with the weight %g.", namespace, percent(used), resource, shares.Weight(namespace))
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/degraded"
	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/gang"
)

// gone is the last state of a gang in a watch.
const gone snapshot.State = "Gone"

// watchPause lets a burst of changes end in one line.
const watchPause = 250 * time.Millisecond

// gangReport is the summary of a gang that the get command prints.
type gangReport struct {
	header     `json:",inline"`
	lineReport `json:",inline"`
	runReport  `json:",inline"`
	Status     gangStatus `json:"status"`
}

type gangStatus struct {
	Source string         `json:"source"`
	State  snapshot.State `json:"state"`
	// Phase is empty for a gang that is gone.
	Phase lifecycle.Phase `json:"phase,omitempty"`
	Bound int             `json:"bound"`
	// Minimum is zero where it is not known, or nothing is left to run.
	Minimum  int         `json:"minimum,omitempty"`
	Members  int         `json:"members"`
	Priority int32       `json:"priority"`
	Reason   gang.Reason `json:"reason,omitempty"`
	Message  string      `json:"message,omitempty"`
	// Degraded is nil unless the gang is below its minimum against its user's will.
	Degraded *degradedStatus `json:"degraded,omitempty"`
}

type degradedStatus struct {
	Cause   degraded.Cause `json:"cause"`
	Message string         `json:"message"`
	// Since is nil if that is not known.
	Since            *metav1.Time        `json:"since,omitempty"`
	IdleAccelerators accelerator.Amounts `json:"idleAccelerators,omitempty"`
}

// summary is for a table, or a line of text.
func (d *degradedStatus) summary() string {
	if d == nil {
		return ""
	}
	text := "Degraded"
	if d.Since != nil {
		text += " for " + age(d.Since.Time)
	}
	return fmt.Sprintf("%s, with %s idle: %s", text, d.IdleAccelerators, d.Message)
}

func reportOn(gangSet *snapshot.GangSet, g *snapshot.Gang) gangReport {
	tally := g.Tally()
	r := gangReport{
		header: newHeader("Gang", g.Namespace, g.ShortName()), runReport: newRunReport(g),
		Status: gangStatus{Source: g.Source(), State: g.State(), Phase: g.Phase(), Bound: tally.Placed, Members: len(g.Pods)},
	}
	r.CreationTimestamp = metav1.NewTime(g.Created())
	r.Status.Reason, r.Status.Message = g.Wait()
	if r.Status.State != snapshot.Finished && r.Status.State != snapshot.Terminating {
		r.Status.Minimum, r.Status.Priority = g.Lines()[0].Required, tally.Priority
	}
	if record := g.Degradation(); !record.IsZero() {
		r.Status.Degraded = &degradedStatus{Cause: record.Cause, Message: record.Text, IdleAccelerators: gangSet.Accelerators(g), Since: timeOrNil(record.Since)}
	}
	return r
}

type getCommand struct {
	*common
	*output
	allNamespaces, watch bool
	table                *table
	// unread are the resources that the user has been told of.
	unread sets.Set[string]
}

func newGet(s *common) *cobra.Command {
	c := &getCommand{common: s, unread: sets.New[string]()}
	cmd := &cobra.Command{
		Use:   "get [GANG | KIND/NAME]...",
		Short: "List gangs: those that wait, in the order in which they are served, and then those that run",
		Example: `  kubectl muster get -A
  kubectl muster get train --watch`,
		ValidArgsFunction: s.completeGang,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	c.output = addOutput(cmd)
	c.addNoHeaders(cmd)
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "List the gangs of all namespaces.")
	cmd.Flags().BoolVarP(&c.watch, "watch", "w", false, "After the list, print each gang again when it changes.")
	return cmd
}

func (c *getCommand) run(ctx context.Context, names []string) error {
	namespace, err := c.namespace()
	if err != nil {
		return err
	}
	columns := []string{"Name", "Source", "Bound", "Min", "Members", "State", "Age", "Reason"}
	if c.allNamespaces {
		namespace, columns = "", slices.Insert(columns, 0, "Namespace")
	}
	if c.wide {
		columns = append(columns, "Priority", "Message", "Phase")
	}
	if !c.watch {
		columns = append(columns, "Place", "Start", "Time", "Left", "Nodes")
	}
	// It comes last in both forms, so that scripts find the other columns by their numbers.
	c.table = c.newTable(c.Out, append(columns, "Health"))
	cluster, err := c.open(ctx, readonly.Options{Namespace: namespace, Narrow: namespace != "", Follow: c.watch})
	if err != nil {
		return err
	}
	published := sync.OnceValue(func() published { return c.published(ctx, namespace) })
	reports, gangs, err := c.reports(cluster, namespace, names, published)
	if _, missing := errors.AsType[notFound](err); missing {
		return fmt.Errorf(`%w. A workload without pods has no gang; "kubectl muster why" tells what has happened to it`, err)
	} else if err != nil {
		return err
	}
	if c.watch {
		return c.follow(cluster, namespace, names, published)
	}
	c.addOutlooks(ctx, namespace, reports, gangs, published)
	// Ranks here know only priority and age. Places know any order, but are published with a delay.
	if isByAge := c.assumedConfig == "" && (order.Order{Queue: cluster.Rules.Args.Queue}).IsByAge(); len(names) == 0 && !isByAge {
		slices.SortStableFunc(reports, byPlace)
	}
	switch {
	case c.printer != nil && (len(names) != 1 || len(reports) != 1):
		return printList(c.output, c.Out, reports)
	case len(reports) == 0:
		fmt.Fprintf(c.ErrOut, "No gangs found in %s.\n", scope(namespace))
	}
	return c.print(reports)
}

// reports returns what it has found, with the gang of each report, even if a name is unknown.
func (c *getCommand) reports(cluster *snapshot.Cluster, namespace string, names []string, published func() published) (reports []gangReport, gangs []*snapshot.Gang, err error) {
	gangSet := cluster.GangSet(cluster.Pods())
	if len(names) == 0 {
		if len(gangSet.Queue()) > 1 {
			gangSet.Places = published().places(gangSet)
		}
		gangs = slices.SortedStableFunc(slices.Values(gangSet.Gangs), byProgress)
	}
	for _, name := range names {
		found, findErr := c.find(gangSet, namespace, name)
		gangs, err = append(gangs, found...), cmp.Or(err, findErr)
	}
	for _, g := range gangs {
		reports = append(reports, reportOn(gangSet, g))
		for _, resource := range g.Unread {
			if !c.unread.Has(resource) {
				c.unread.Insert(resource)
				c.notef("could not list %s, so the gangs that they declare have no minimum here", resource)
			}
		}
	}
	return reports, gangs, err
}

// byProgress puts first the gangs that wait for room, by their ranks. Those that wait for anything else follow, and then those that run or have run.
func byProgress(a, b *snapshot.Gang) int {
	if a.WaitsForRoom() && b.WaitsForRoom() {
		return snapshot.ByRank(a, b)
	}
	stage := func(g *snapshot.Gang) int {
		if g.WaitsForRoom() {
			return -1
		}
		return 1 + slices.Index([]snapshot.State{snapshot.Running, snapshot.Terminating, snapshot.Finished}, g.State())
	}
	return stage(a) - stage(b)
}

// byPlace puts first the gangs that have a place in line.
func byPlace(a, b gangReport) int {
	return cmp.Compare(cmp.Or(a.PlaceInLine, math.MaxInt), cmp.Or(b.PlaceInLine, math.MaxInt))
}

// addOutlooks takes what the scheduler has published. Only if that lacks a gang is the whole cluster read, for an estimate of its own.
func (c *getCommand) addOutlooks(ctx context.Context, namespace string, reports []gangReport, gangs []*snapshot.Gang, published func() published) {
	own := sync.OnceValue(func() map[gang.ID]estimate.Outlook { return c.ownOutlooks(ctx, namespace) })
	for i, g := range gangs {
		if !g.WaitsForRoom() {
			continue
		}
		outlook, found := published().of(g)
		if !found {
			outlook = own()[g.ID]
		}
		reports[i].lineReport = newLineReport(outlook)
	}
}

// ownOutlooks is empty for a caller who may not read the cluster.
func (c *getCommand) ownOutlooks(ctx context.Context, namespace string) map[gang.ID]estimate.Outlook {
	cluster, err := c.open(ctx, readonly.Options{Namespace: namespace})
	if err != nil {
		return nil
	}
	dryRun, err := c.dryRun(ctx, cluster, cluster.GangSet(cluster.Pods()))
	if err != nil {
		if _, unread := c.listEvents(ctx, namespace, fields.Set{"reason": estimate.EventReason}); unread != nil {
			c.notef("places in line are not known: Events cannot be read, and %v", err)
		}
		return nil
	}
	if c.printer == nil && !c.noHeaders {
		c.noteAssumedConfig()
	}
	outlooks := map[gang.ID]estimate.Outlook{}
	for w, outlook := range dryRun.Line(ctx).All {
		outlooks[w.ID] = outlook
	}
	return outlooks
}

func (c *getCommand) follow(cluster *snapshot.Cluster, namespace string, names []string, published func() published) error {
	last := map[gang.ID]gangReport{}
	for {
		reports, gangs, _ := c.reports(cluster, namespace, names, published) // A gang may go, and come back.
		var changed []gangReport
		current := map[gang.ID]gangReport{}
		for i, r := range reports {
			if current[gangs[i].ID] = r; !reflect.DeepEqual(r.Status, last[gangs[i].ID].Status) {
				changed = append(changed, r)
			}
		}
		for id, r := range last {
			if _, exists := current[id]; !exists {
				r.Status = gangStatus{Source: r.Status.Source, State: gone}
				changed = append(changed, r)
			}
		}
		if err := c.print(changed); err != nil {
			return err
		}
		if err := cluster.AwaitChange(); err != nil {
			return err
		}
		last = current
		time.Sleep(watchPause)
	}
}

func (c *getCommand) print(reports []gangReport) error {
	for _, r := range reports {
		if c.printer != nil {
			if err := printOne(c.output, c.Out, r); err != nil {
				return err
			}
			continue
		}
		s, minimum := r.Status, "-"
		if s.Minimum > 0 {
			minimum = strconv.Itoa(s.Minimum)
		}
		cells := []string{r.Name, s.Source, strconv.Itoa(s.Bound), minimum, strconv.Itoa(s.Members), string(s.State), age(r.CreationTimestamp.Time), cmp.Or(string(s.Reason), "-")}
		if c.wide {
			cells = append(cells, fmt.Sprint(s.Priority), cmp.Or(s.Message, "-"), cmp.Or(string(s.Phase), "-"))
		}
		if !c.watch {
			cells = slices.Concat(cells, r.cells(), r.runCells())
		}
		cells = append(cells, cmp.Or(s.Degraded.summary(), "-"))
		if c.allNamespaces {
			cells = slices.Insert(cells, 0, r.Namespace)
		}
		c.table.add(cells...)
	}
	return c.table.flush()
}

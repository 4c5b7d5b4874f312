package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/gang"
)

// topReport is the use of one kind of accelerator, whose name it has.
type topReport struct {
	header     `json:",inline"`
	Namespaces []*namespaceUse `json:"namespaces"`
	// Cluster is nil for a caller who may not read all of it.
	Cluster *clusterUse `json:"cluster,omitempty"`
}

// namespaceUse counts accelerators.
type namespaceUse struct {
	Name  string  `json:"name"`
	InUse float64 `json:"inUse"`
	// HeldIdle are held for a gang, or are those of a gang that lacks its minimum.
	HeldIdle float64 `json:"heldIdle"`
	// WaitedFor is what the Waiting gangs and plain pods need to start. The first of them has waited since WaitingSince.
	WaitedFor    float64      `json:"waitedFor"`
	Waiting      int          `json:"waiting"`
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`
}

// clusterUse is how many accelerators there are, and how the free ones lie.
type clusterUse struct {
	Nodes int     `json:"nodes"`
	Total float64 `json:"total"`
	// Closed are idle on nodes that are cordoned or not ready.
	Closed float64 `json:"closed"`
	Free   float64 `json:"free"`
	// Of the free ones, Fragmented are on the PartlyFreeNodes, and the others on the WhollyFreeNodes.
	Fragmented      float64 `json:"fragmented"`
	PartlyFreeNodes int     `json:"partlyFreeNodes"`
	WhollyFreeNodes int     `json:"whollyFreeNodes"`
	// Largest has, for each level of the network and then for nodes, the domain with the most that are free.
	Largest []freeDomain `json:"largest,omitempty"`
}

type freeDomain struct {
	// Level is a node label, and Kind what its domains are called, such as "rack".
	Level string  `json:"level"`
	Kind  string  `json:"kind"`
	Name  string  `json:"name"`
	Free  float64 `json:"free"`
}

func (r *topReport) namespace(name string) *namespaceUse {
	i := slices.IndexFunc(r.Namespaces, func(n *namespaceUse) bool { return n.Name == name })
	if i < 0 {
		i, r.Namespaces = len(r.Namespaces), append(r.Namespaces, &namespaceUse{Name: name})
	}
	return r.Namespaces[i]
}

// addWaiting counts what a gang needs to start: as many of its pending members as its goal takes, and the pods that its driver will make.
func (r *topReport) addWaiting(g *snapshot.Gang, amount func(*v1.Pod) int64) {
	pods, sum := g.Goal(), int64(0)
	for _, pod := range pods {
		sum += amount(pod)
	}
	sum = sum * int64(g.Tally().Goal.Least()) / int64(len(pods))
	for _, expected := range g.Tally().Declaration.Expected {
		sum += int64(expected.Count) * amount(&v1.Pod{ObjectMeta: pods[0].ObjectMeta, Spec: expected.Template.Spec})
	}
	if sum == 0 {
		return
	}
	n, since := r.namespace(g.Namespace), g.Tally().Since
	n.Waiting++
	n.WaitedFor += float64(sum)
	if n.WaitingSince == nil || since.Before(n.WaitingSince.Time) {
		n.WaitingSince = timeOrNil(since)
	}
}

type topCommand struct {
	*common
	*output
}

func newTop(s *common) *cobra.Command {
	c := &topCommand{common: s}
	cmd := &cobra.Command{
		Use: "top", Short: "Show the accelerators that each namespace uses, holds idle and waits for, and how fragmented the free ones are",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	c.output = addOutput(cmd)
	c.addNoHeaders(cmd)
	cmd.Flags().BoolP("all-namespaces", "A", true, "Has no effect, since all namespaces are shown.")
	cmd.Flags().Lookup("all-namespaces").Hidden = true
	return cmd
}

func (c *topCommand) run(ctx context.Context) error {
	cluster, gangSet, _, err := c.openAll(ctx)
	if err != nil {
		return err
	}
	var reports []*topReport
	switch dryRun, err := c.dryRun(ctx, cluster, gangSet); {
	case errors.Is(err, dryrun.ErrForbidden):
		c.notef("%v, so this counts only the pods that you may read, and shows neither holds nor free accelerators", err)
		reports = topOfPods(gangSet)
	case err != nil:
		return err
	default:
		if len(dryRun.Unread) > 0 {
			c.notef("%s", unreadByPlan(dryRun))
		}
		if reports, err = topOfCluster(ctx, dryRun, gangSet); err != nil {
			return err
		}
	}
	for _, r := range reports {
		slices.SortFunc(r.Namespaces, func(a, b *namespaceUse) int {
			return cmp.Or(cmp.Compare(b.InUse+b.HeldIdle, a.InUse+a.HeldIdle), cmp.Compare(b.WaitedFor, a.WaitedFor), cmp.Compare(a.Name, b.Name))
		})
	}
	if c.printer != nil {
		return printList(c.output, c.Out, reports)
	}
	return c.print(reports)
}

// waitingForRoom returns the gangs and the plain pods that do.
func waitingForRoom(gangSet *snapshot.GangSet) []*snapshot.Gang {
	return slices.DeleteFunc(gangSet.WithPending(), func(g *snapshot.Gang) bool { return !g.WaitsForRoom() })
}

// idlePods returns the bound members of the gangs that are degraded.
func idlePods(gangSet *snapshot.GangSet) map[types.UID]bool {
	idle := map[types.UID]bool{}
	for _, g := range gangSet.Gangs {
		if !g.Degradation().IsZero() {
			for _, pod := range g.Members().PlacedPods() {
				idle[pod.UID] = true
			}
		}
	}
	return idle
}

func topOfCluster(ctx context.Context, dryRun *dryrun.Scheduler, gangSet *snapshot.GangSet) (reports []*topReport, err error) {
	devices, err := dryRun.Devices(ctx)
	if err != nil {
		return nil, err
	}
	// No namespace has a slash in its name.
	const idleMark = "/idle"
	idle, waiting := idlePods(gangSet), waitingForRoom(gangSet)
	userOf := func(pod *v1.Pod) string {
		if idle[pod.UID] {
			return pod.Namespace + idleMark
		}
		return pod.Namespace
	}
	for _, name := range dryRun.Accelerators() {
		measured := gauge{v1.ResourceName(name), devices, &dryRun.Holds, userOf, func(id gang.ID) string { return id.Namespace }}.measureAll(dryRun.Nodes())
		if len(measured) == 0 {
			continue
		}
		sum := groupNodes(measured, func(*v1.Node) string { return "" })[0]
		r := &topReport{header: newHeader("Top", "", name), Cluster: newClusterUse(sum, dryRun.Tree(ctx))}
		for user, amount := range sum.Users {
			if namespace, isIdle := strings.CutSuffix(user, idleMark); isIdle {
				r.namespace(namespace).HeldIdle += amount
			} else {
				r.namespace(namespace).InUse += amount
			}
		}
		for namespace, amount := range sum.Holders {
			r.namespace(cmp.Or(namespace, "<daemons>")).HeldIdle += amount
		}
		for _, g := range waiting {
			r.addWaiting(g, func(pod *v1.Pod) int64 { return dryRun.Amounts(pod)[name] })
		}
		reports = append(reports, r)
	}
	return reports, nil
}

func newClusterUse(sum *nodeGroup, tree topology.Tree) *clusterUse {
	u := &clusterUse{Nodes: sum.Nodes, Total: sum.Total, Closed: sum.Closed, Free: sum.Free}
	for _, n := range sum.nodes {
		if n.room.Free == n.room.Total {
			u.WhollyFreeNodes++
		} else if n.room.Free > 0 {
			u.PartlyFreeNodes, u.Fragmented = u.PartlyFreeNodes+1, u.Fragmented+n.room.Free
		}
	}
	addLargest := func(level topology.Level, nodes []nodeRoom, nameOf func(*v1.Node) string) {
		if most := slices.MaxFunc(groupNodes(nodes, nameOf), func(a, b *nodeGroup) int { return cmp.Compare(a.Free, b.Free) }); most.Free > 0 {
			u.Largest = append(u.Largest, freeDomain{level.Label, level.Noun(), most.Name, most.Free})
		}
	}
	for _, level := range drawnLevels(tree, sum.nodes) {
		addLargest(level.Level, slices.DeleteFunc(slices.Clone(sum.nodes), func(n nodeRoom) bool { return n.node.Labels[level.Label] == "" }), level.Name)
	}
	addLargest(topology.Level{Label: v1.LabelHostname}, sum.nodes, (*v1.Node).GetName)
	return u
}

// topOfPods needs no nodes.
func topOfPods(gangSet *snapshot.GangSet) (reports []*topReport) {
	type use struct {
		namespace string
		idle      bool
	}
	set, claims := gangSet.AcceleratorSet()
	names, idle, bound := sets.New[string](), idlePods(gangSet), map[use][]*v1.Pod{}
	for _, pod := range gangSet.Pods {
		names.Insert(slices.Collect(maps.Keys(set.Wanted(pod, claims)))...)
		if key := (use{pod.Namespace, idle[pod.UID]}); pod.Spec.NodeName != "" && pod.Status.Phase != v1.PodSucceeded {
			bound[key] = append(bound[key], pod)
		}
	}
	waiting := waitingForRoom(gangSet)
	for _, name := range sets.List(names) {
		r := &topReport{header: newHeader("Top", "", name)}
		for key, pods := range bound {
			switch amount := float64(set.Count(pods, claims)[name]); {
			case amount == 0:
			case key.idle:
				r.namespace(key.namespace).HeldIdle += amount
			default:
				r.namespace(key.namespace).InUse += amount
			}
		}
		for _, g := range waiting {
			r.addWaiting(g, func(pod *v1.Pod) int64 { return set.Wanted(pod, claims)[name] })
		}
		reports = append(reports, r)
	}
	return reports
}

// Package dryrun asks the scheduler's own code what it would do. It builds a real
// scheduler on a snapshot of the cluster, and never runs it.
package dryrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/topology"
	"muster.dev/muster/internal/usage"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/plugins/muster"
	"muster.dev/muster/pkg/plugins/packing"
	"muster.dev/muster/pkg/whatif"
)

// ErrForbidden means that the caller may not read the nodes, or all that runs on them.
var ErrForbidden = errors.New("you may not list")

// Scheduler tries plans on its own copy of a cluster. It is not safe for concurrent use.
type Scheduler struct {
	// Holds are those that can be derived from what the API shows.
	Holds holds.Ledger
	// Unread are the resources that plans take to be empty.
	Unread []string
	// Shares is what each namespace uses.
	Shares order.Shares

	cluster *snapshot.Cluster
	gangSet *snapshot.GangSet
	cache   cache.Cache
	nodes   *cache.Snapshot
	planner whatif.Planner
	views   clusterview.Config
	devices *devices.Inventory
	meter   *usage.Meter
	line    *estimate.Line
	// tracker follows the shares through the dry run's changes.
	tracker usage.Tracker
	// held has the holds that were derived for each waiting gang.
	held map[gang.ID][]contention.HoldSet
	// lowestPriority is that of the least important pod on a node.
	lowestPriority int32
	// undo has the inverse of each change to the cache, the gangs and the holds, the oldest first.
	undo []func() error
	pretence
}

// New reads the nodes, and all else that the scheduler's plugins need. Bound pods that are not in the GangSet are taken off their nodes.
func New(ctx context.Context, cluster *snapshot.Cluster, gangSet *snapshot.GangSet) (*Scheduler, error) {
	before := cluster.Lens.Unreadable()
	rules := cluster.Rules
	noEvents := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	sched, err := scheduler.New(ctx, cluster.Client, cluster.Informers, nil, noEvents,
		scheduler.WithProfiles(rules.Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(runtime.Registry{packing.Name: packing.New}))
	if err != nil {
		return nil, err
	}
	s := &Scheduler{cluster: cluster, gangSet: gangSet, cache: sched.Cache, planner: whatif.Planner{}, held: map[gang.ID][]contention.HoldSet{}, lowestPriority: math.MaxInt32}
	for _, configured := range rules.Profiles {
		profile := sched.Profiles[configured.SchedulerName]
		s.planner[configured.SchedulerName] = whatif.NewProfile(profile, configured.PluginConfig, muster.Name)
		s.nodes = profile.SnapshotSharedLister().(*cache.Snapshot)
	}
	s.planner.Configure(rules.Args)
	s.devices, s.gone = s.planner.UseDevices(s.templates(ctx), s.amendDevices), sets.New[types.UID]()
	core := cluster.Informers.Core().V1()
	s.meter = &usage.Meter{Args: rules.Args, Devices: s.devices, Nodes: core.Nodes().Lister(), Namespaces: core.Namespaces().Lister()}
	s.views = clusterview.Config{
		Planner: s.planner, Holds: &s.Holds,
		Evictor:  &evict.Evictor{Lister: cluster.Informers.Policy().V1().PodDisruptionBudgets().Lister()},
		Describe: s.describe,
	}
	if err := cmp.Or(cluster.Sync(), checkReadable(cluster)); err != nil {
		return nil, err
	}
	if err := sched.WaitForHandlersSync(ctx); err != nil {
		return nil, err
	}
	for resource, unread := range cluster.Lens.Unreadable() {
		switch _, known := before[resource]; {
		case known:
		case unread.Elsewhere:
			s.Unread = append(s.Unread, resource.String()+" of other namespaces")
		default:
			s.Unread = append(s.Unread, resource.String())
		}
	}
	slices.Sort(s.Unread)

	counted := map[types.UID]bool{}
	for _, pod := range gangSet.Pods {
		if counted[pod.UID] = true; pod.Spec.NodeName != "" {
			s.lowestPriority = min(s.lowestPriority, corev1helpers.PodPriority(pod))
		}
	}
	gone := slices.DeleteFunc(cluster.Pods(), func(pod *v1.Pod) bool {
		return counted[pod.UID] || pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodSucceeded
	})
	if err := s.move(ctx, gone, nil); err != nil {
		return nil, err
	}
	s.useOrder(ctx)
	return s, s.deriveHolds(ctx)
}

func checkReadable(cluster *snapshot.Cluster) error {
	unreadable := cluster.Lens.Unreadable()
	_, nodes := unreadable[v1.Resource("nodes")]
	switch _, pods := unreadable[v1.Resource("pods")]; {
	case nodes && pods:
		return fmt.Errorf("%w nodes, or the pods of other namespaces", ErrForbidden)
	case nodes:
		return fmt.Errorf("%w nodes", ErrForbidden)
	case pods:
		return fmt.Errorf("%w the pods of other namespaces", ErrForbidden)
	}
	return nil
}

// Nodes returns the nodes with their pods.
func (s *Scheduler) Nodes() []fwk.NodeInfo {
	nodes, _ := s.nodes.List() // It cannot fail.
	return nodes
}

// Tree returns that of the network. It numbers the nodes as Nodes does.
func (s *Scheduler) Tree(ctx context.Context) topology.Tree { return s.planner.Network(ctx).Tree }

// Span says what the nodes of some pods lie in.
func (s *Scheduler) Span(ctx context.Context, pods []*v1.Pod) string {
	infos := make([]fwk.PodInfo, len(pods))
	for i, pod := range pods {
		infos[i] = &framework.PodInfo{Pod: pod}
	}
	return s.planner.Network(ctx).Span(infos)
}

// Accelerators returns the names of those that the nodes offer.
func (s *Scheduler) Accelerators() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Shares.Capacity)), func(name string) bool { return !s.meter.IsAccelerator(name) })
}

// Amounts returns what a pod takes on a node, by the names that Accelerators uses.
func (s *Scheduler) Amounts(pod *v1.Pod) order.Amounts { return s.meter.Requests(pod) }

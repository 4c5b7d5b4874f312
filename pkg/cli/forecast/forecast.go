// Package forecast asks the scheduler's planner and arbiter what they would do.
// It builds a real scheduler on a still picture of the cluster, and never runs it.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/cli/survey"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/plugins/muster"
	"muster.dev/muster/pkg/plugins/packing"
	"muster.dev/muster/pkg/whatif"
)

// ErrUnseen means that the caller may not read the nodes, or all that runs on them.
var ErrUnseen = errors.New("you may not list")

// Forecast is a cluster on which plans can be tried. It is not safe for concurrent use.
type Forecast struct {
	// Holds are those that can be derived from what the API shows.
	Holds holds.Ledger
	// Unread are the resources that plans take to be empty.
	Unread []string

	cluster  *survey.Cluster
	census   *survey.Census
	cache    cache.Cache
	snapshot *cache.Snapshot
	planner  whatif.Planner
	arbiter  *arbiter.Arbiter
}

// New reads the nodes, and all else that the scheduler's plugins need. Bound pods that are not in the census are taken off their nodes.
func New(ctx context.Context, cluster *survey.Cluster, census *survey.Census) (*Forecast, error) {
	before := cluster.Lens.Gaps()
	rules := cluster.Rules
	noEvents := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	sched, err := scheduler.New(ctx, cluster.Client, cluster.Informers, nil, noEvents,
		scheduler.WithProfiles(rules.Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(runtime.Registry{packing.Name: packing.New}))
	if err != nil {
		return nil, err
	}
	f := &Forecast{cluster: cluster, census: census, cache: sched.Cache, planner: whatif.Planner{}}
	for _, configured := range rules.Profiles {
		profile := sched.Profiles[configured.SchedulerName]
		f.planner[configured.SchedulerName] = whatif.NewProfile(profile, configured.PluginConfig, muster.Name)
		f.snapshot = profile.SnapshotSharedLister().(*cache.Snapshot)
	}
	f.arbiter = arbiter.New(ctx, arbiter.Config{
		Args: rules.Args, Planner: f.planner, Holds: &f.Holds, Scheduler: bystander{census},
		Evictor: &evict.Evictor{Lister: cluster.Informers.Policy().V1().PodDisruptionBudgets().Lister()},
	})
	if err := cmp.Or(cluster.Sync(), unseen(cluster)); err != nil {
		return nil, err
	}
	if err := sched.WaitForHandlersSync(ctx); err != nil {
		return nil, err
	}
	for resource, gap := range cluster.Lens.Gaps() {
		switch _, known := before[resource]; {
		case known:
		case gap.Elsewhere:
			f.Unread = append(f.Unread, resource.String()+" of other namespaces")
		default:
			f.Unread = append(f.Unread, resource.String())
		}
	}
	slices.Sort(f.Unread)

	counted := map[types.UID]bool{}
	for _, pod := range census.Pods {
		counted[pod.UID] = true
	}
	gone := slices.DeleteFunc(cluster.Pods(), func(pod *v1.Pod) bool {
		return counted[pod.UID] || pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodSucceeded
	})
	if err := f.move(ctx, gone, nil); err != nil {
		return nil, err
	}
	return f, f.deriveHolds(ctx)
}

func unseen(cluster *survey.Cluster) error {
	gaps := cluster.Lens.Gaps()
	_, nodes := gaps[v1.Resource("nodes")]
	switch _, pods := gaps[v1.Resource("pods")]; {
	case nodes && pods:
		return fmt.Errorf("%w nodes, or the pods of other namespaces", ErrUnseen)
	case nodes:
		return fmt.Errorf("%w nodes", ErrUnseen)
	case pods:
		return fmt.Errorf("%w the pods of other namespaces", ErrUnseen)
	}
	return nil
}

// bystander is an arbiter's scheduler when nothing is ever held or freed.
type bystander struct{ *survey.Census }

func (bystander) Wake(gang.ID, *v1.Pod) {}
func (bystander) RoomFreed(*v1.Pod)     {}

// Nodes returns the nodes with their pods.
func (f *Forecast) Nodes() []fwk.NodeInfo {
	nodes, _ := f.snapshot.List() // It cannot fail.
	return nodes
}

// move takes pods off their nodes, and puts others on theirs.
func (f *Forecast) move(ctx context.Context, leaving, coming []*v1.Pod) (err error) {
	logger := klog.FromContext(ctx)
	for _, pod := range leaving {
		err = errors.Join(err, f.cache.RemovePod(logger, pod))
	}
	for _, pod := range coming {
		err = errors.Join(err, f.cache.AddPod(logger, pod))
	}
	return errors.Join(err, f.cache.UpdateSnapshot(logger, f.snapshot))
}

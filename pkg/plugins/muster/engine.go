package muster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/daemons"
	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/diagnose"
	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/internal/gatedqueue"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/usage"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// Config is what an Engine is built from.
type Config struct {
	Args *config.MusterArgs
	// SchedulerNames are the profiles in which Muster places gangs.
	SchedulerNames sets.Set[string]
	Sources        []sources.Factory

	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Informers must have its pods behind package relist.
	Informers informers.SharedInformerFactory
	Recorder  events.EventRecorder
	// TakeOver returns once the informers show all that an earlier leader has done.
	TakeOver func(context.Context) error
}

// Engine is the part of Muster that all profiles share. Register NewPlugin with
// the scheduler, and call Attach before the scheduler runs.
type Engine struct {
	config      Config
	sources     *sources.Chain
	coordinator *coordinator.Coordinator
	evictor     *evict.Evictor
	status      *status.Writer
	owners      *diagnose.Owners
	scheduled   *status.ScheduledEvents
	quiet       status.QuietPeriod
	holds       holds.Ledger
	freeRoom    *freeroom.Table
	lowest      lowestPriority
	alike       alikeSurplus
	ranks       ranks
	// bindSlots are for the members of attempts. aloneSlots are for the pods that start alone, which must not wait behind a large gang.
	bindSlots, aloneSlots semaphore
	// pauseFor, unless nil, are the slots of the pods that the last cycle has let pass Permit. It belongs to the scheduling goroutine.
	pauseFor semaphore
	// nodeCame is set when a node has become usable that a gang may wait for, until the next cycle begins.
	nodeCame atomic.Bool
	// finished watches the pods that the scheduler's own informer hides.
	finished cache.SharedIndexInformer

	// hints are the queueing hints of all profiles. They are gathered while the scheduler is built.
	hints map[fwk.ClusterEvent][]pluginHint

	// staleMu keeps a cycle from beginning while claims are released off the scheduling loop. It is taken before any other lock.
	staleMu sync.Mutex
	// templates is nil without a dynamic client. It may be forbidden, under a role from an earlier release.
	templates *watch.Resource[resourcev1.ResourceClaimTemplate]
	// autoscaling is nil unless it is enabled.
	autoscaling *autoscaling

	// These are set by Attach. Like templates, daemonSets may be nil or forbidden.
	daemons    *daemons.Keeper
	daemonSets *watch.Resource[appsv1.DaemonSet]
	devices    *devices.Inventory
	meter      *usage.Meter
	order      order.Order
	queue      *gatedqueue.Queue
	planner    whatif.Planner
	scheduler  *scheduler.Scheduler
}

// NewEngine starts Muster's caches. It writes nothing before the scheduler leads.
func NewEngine(ctx context.Context, cfg Config) (*Engine, error) {
	e := &Engine{config: cfg, planner: whatif.Planner{}, hints: map[fwk.ClusterEvent][]pluginHint{}}
	e.bindSlots, e.aloneSlots = make(semaphore, maxConcurrentBindings), make(semaphore, maxConcurrentBindings)
	e.scheduled = status.NewScheduledEvents(cfg.Client, &e.quiet)
	resolve := func(pod *v1.Pod) sources.Resolution { return e.sources.Resolve(pod) }
	e.evictor = &evict.Evictor{Client: cfg.Client, Recorder: cfg.Recorder, Lister: cfg.Informers.Policy().V1().PodDisruptionBudgets().Lister()}
	e.freeRoom = freeroom.NewTable(e.readNode)
	shell := coordinator.Config{
		Args: cfg.Args, Resolve: resolve, Holds: &e.holds, Herald: status.Announcer{Recorder: cfg.Recorder}, Scheduler: adapter{ctx, e},
		Planner: e.planner, Evictor: e.evictor, FreeRoom: e.freeRoom, NoneBelow: e.lowest.noneBelow,
	}
	if e.autoscaling = e.newAutoscaling(); e.autoscaling != nil {
		shell.Autoscaler = e.autoscaling
	}
	e.coordinator = coordinator.New(shell)

	var err error
	env := sources.Env{Dynamic: cfg.Dynamic, Informers: cfg.Informers, Changed: e.coordinator.ObjectChanged}
	if e.sources, err = sources.NewChain(ctx, env, e.ours, cfg.Sources...); err != nil {
		return nil, err
	}
	if cfg.Dynamic != nil {
		templates := resourcev1.SchemeGroupVersion.WithResource("resourceclaimtemplates")
		e.templates = watch.Start[resourcev1.ResourceClaimTemplate](ctx, cfg.Dynamic, templates, func(key watch.Key) { e.templateChanged(ctx, key) })
	}
	reporter := sets.List(cfg.SchedulerNames)[0]
	refusals := diagnose.NewRefusals(diagnose.RefusalsConfig{
		Client: cfg.Client, Reporter: reporter, Members: e.coordinator.ExistingPods, NextPod: e.sources.NextPod,
		Changed: func(id gang.ID) { e.status.Changed(id) },
	})
	e.status = status.NewWriter(status.Config{
		Client:       cfg.Client,
		Recorder:     cfg.Recorder,
		Lull:         &e.quiet,
		Reporter:     reporter,
		Report:       e.coordinator.Report,
		SetCondition: e.sources.SetCondition,
		Explainer:    refusals,
	})
	e.owners = diagnose.NewOwners(diagnose.OwnersConfig{Client: cfg.Client, Dynamic: cfg.Dynamic, Ungrouped: e.sources.Ungrouped, Advise: e.status.AdviseGang})
	if e.finished, err = e.newFinishedInformer(); err != nil {
		return nil, err
	}
	go e.finished.RunWithContext(ctx)
	// Both are idle until the leader reports a wait or binds a pod.
	go refusals.Run(ctx)
	go e.owners.Run(ctx)
	return e, nil
}

func (e *Engine) ours(pod *v1.Pod) bool { return e.config.SchedulerNames.Has(pod.Spec.SchedulerName) }

// NewPlugin is the plugin factory. The arguments are the Engine's: the queue,
// which all profiles share, admits only one set.
func (e *Engine) NewPlugin(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	f, ok := handle.(framework.Framework)
	if !ok {
		return nil, fmt.Errorf("cannot run nested plugins on a handle of type %T", handle)
	}
	return &Plugin{Engine: e, framework: f}, nil
}

// Attach adds what no extension point offers: a start on the leader alone, the
// handling of a member's failure, an end to a PreBind that waits in vain, notice of
// a pod's end before its room is free, and holds that other profiles respect.
func (e *Engine) Attach(ctx context.Context, sched *scheduler.Scheduler, profiles []schedulerconfig.KubeSchedulerProfile) error {
	e.scheduler = sched
	for _, configured := range profiles {
		name := configured.SchedulerName
		profile := sched.Profiles[name]
		whatIf := whatif.NewProfile(profile, configured.PluginConfig, Name)
		if !e.config.SchedulerNames.Has(name) {
			sched.Profiles[name] = otherProfile{profile, whatIf, &e.holds}
			continue
		}
		if len(profile.ListPlugins().Bind.Enabled) < 2 {
			return fmt.Errorf("profile %q: %s needs a bind plugin after it; enable DefaultBinder", name, Name)
		}
		logSlowPath(klog.FromContext(ctx), whatIf)
		e.planner[name] = whatIf
		sched.Profiles[name] = frameworkWrapper{profile, e.scheduled.Recorder(name, profile.EventRecorder()), e}
	}
	e.planner.Configure(e.config.Args)
	e.devices = e.planner.UseDevices(e.findTemplate, nil)
	sched.Cache = cacheWrapper{roomCache{sched.Cache, e.freeRoom}, e}
	e.watchDaemonSets(ctx)
	e.queue = gatedqueue.New(sched.SchedulingQueue, gatekeeper{e})
	sched.SchedulingQueue = e.queue
	if err := errors.Join(e.attachOrder(ctx), e.watchBudgets()); err != nil {
		return err
	}
	sched.FailureHandler = e.handleFailure(sched.FailureHandler)

	// Only the leader takes pods from the queue.
	lead := sync.OnceValue(func() error {
		err := e.lead(ctx)
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot lead; exiting, so that another replica does")
			klog.FlushAndExit(klog.ExitFlushTimeout, 1)
		}
		return err
	})
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		if err := lead(); err != nil {
			return nil, err
		}
		e.coordinator.InCycle(false)
		defer e.coordinator.InCycle(true)
		if e.pauseFor != nil {
			e.pauseFor.pause()
			e.pauseFor = nil
		}
		return e.queue.Pop(logger)
	}
	return nil
}

func logSlowPath(logger klog.Logger, profile *whatif.Profile) {
	switch unknown := profile.UnknownPlugins(); {
	case len(unknown) > 0:
		logger.Info("Unknown plugins turn the fast path off, so plans take longer", "profile", profile.ProfileName(), "plugins", unknown)
	case !profile.ReusesResults():
		logger.Info("An extender or a default topology spread turns the fast path off, so plans take longer", "profile", profile.ProfileName())
	}
}

// Finish starts no more gangs, and waits for those that are being bound and then for their
// Events, each for at most the timeout. Call it before the scheduler is stopped.
func (e *Engine) Finish(ctx context.Context, timeout time.Duration) {
	klog.FromContext(ctx).Info("Finishing the gangs that are being bound", "gangs", e.coordinator.Close())
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		return e.coordinator.Close() == 0, nil // The next leader completes any that is left.
	})
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if e.autoscaling != nil {
		e.autoscaling.ReleaseAll(ctx)
		e.autoscaling.WithdrawAll(ctx)
	}
	e.scheduled.Flush(ctx)
}

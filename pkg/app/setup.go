package app

import (
	"context"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	schedulerapp "k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"muster.dev/muster/pkg/plugins/muster"
	"muster.dev/muster/pkg/plugins/packing"
)

// setup stands in for kube-scheduler's Setup, which would replace our
// configuration with its own defaults.
func setup(ctx context.Context, opts *options.Options, plugins []schedulerapp.Option) (*appconfig.CompletedConfig, *scheduler.Scheduler, *muster.Engine, error) {
	// The gates decide which plugins a profile has by default.
	if err := setOwnGates(klog.FromContext(ctx)); err != nil {
		return nil, nil, nil, err
	}
	loaded, err := loadConfig(opts.ConfigFile)
	if err != nil {
		return nil, nil, nil, err
	}
	opts.ConfigFile, opts.ComponentConfig = "", loaded.scheduler
	if opts.InformerName, err = cache.NewInformerName(DefaultName); err != nil {
		return nil, nil, nil, err
	}
	opts.ApplyDeprecated()
	opts.ApplyLeaderElectionTo(opts.ComponentConfig)
	if errs := opts.Validate(); len(errs) > 0 {
		return nil, nil, nil, utilerrors.NewAggregate(errs)
	}
	incomplete, err := opts.Config(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	mendPodInformer(incomplete, opts.InformerName)
	if err := trimNodes(incomplete); err != nil {
		return nil, nil, nil, err
	}
	if incomplete.LeaderElection != nil {
		if err := fenceClients(ctx, incomplete); err != nil {
			return nil, nil, nil, err
		}
	}
	config := incomplete.Complete()
	// Writing the configuration out needs no cluster.
	if opts.WriteConfigTo == "" {
		if err := setGatesFromDiscovery(ctx, config.Client.Discovery()); err != nil {
			return nil, nil, nil, err
		}
	}

	dynamicClient, err := dynamic.NewForConfig(config.KubeConfig)
	if err != nil {
		return nil, nil, nil, err
	}
	engine, err := muster.NewEngine(ctx, muster.Config{
		Args:           loaded.args,
		SchedulerNames: loaded.schedulerNames,
		Sources:        loaded.sources,
		Client:         config.Client,
		Dynamic:        dynamicClient,
		Informers:      config.InformerFactory,
		Recorder:       config.EventBroadcaster.NewRecorder(sets.List(loaded.schedulerNames)[0]),
		TakeOver:       takeOver(incomplete, loaded.schedulerNames),
	})
	if err != nil {
		return nil, nil, nil, err
	}
	registry := runtime.Registry{muster.Name: engine.NewPlugin, packing.Name: packing.New}
	for _, register := range plugins {
		if err := register(registry); err != nil {
			return nil, nil, nil, err
		}
	}
	sched, err := newScheduler(ctx, &config, registry, opts.WriteConfigTo)
	if err != nil {
		return nil, nil, nil, err
	}
	return &config, sched, engine, engine.Attach(ctx, sched, config.ComponentConfig.Profiles)
}

func newScheduler(ctx context.Context, config *appconfig.CompletedConfig, registry runtime.Registry, writeConfigTo string) (*scheduler.Scheduler, error) {
	component := &config.ComponentConfig
	var completed []schedulerconfig.KubeSchedulerProfile
	sched, err := scheduler.New(ctx, config.Client, config.InformerFactory, config.DynInformerFactory,
		profile.RecorderFactory(config.EventBroadcaster.NewRecorder),
		scheduler.WithComponentConfigVersion(component.APIVersion),
		scheduler.WithKubeConfig(config.KubeConfig),
		scheduler.WithProfiles(component.Profiles...),
		scheduler.WithExtenders(component.Extenders...),
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithParallelism(component.Parallelism),
		scheduler.WithPercentageOfNodesToScore(component.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(component.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(component.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(config.PodMaxInUnschedulablePodsDuration),
		scheduler.WithBuildFrameworkCapturer(func(p schedulerconfig.KubeSchedulerProfile) { completed = append(completed, p) }),
	)
	if err != nil {
		return nil, err
	}
	return sched, options.LogOrWriteConfig(klog.FromContext(ctx), writeConfigTo, component, completed)
}

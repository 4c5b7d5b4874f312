// Package app sets up kube-scheduler with Muster. A scheduler with plugins of
// its own imports this package in place of kube-scheduler's.
package app

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	schedulerapp "k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
)

// NewCommand returns the muster-scheduler command. Further plugins are given
// with kube-scheduler's WithPlugin.
func NewCommand(plugins ...schedulerapp.Option) *cobra.Command {
	opts := options.NewOptions()
	cmd := &cobra.Command{
		Use: "muster-scheduler",
		Long: `Muster is kube-scheduler with a plugin that starts a group of pods whole or not
at all. It runs beside the cluster's own scheduler, and places the pods that say
"schedulerName: muster". It needs no configuration file.`,
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			verflag.PrintAndExitIfRequested()
			if err := logsapi.ValidateAndApply(opts.Logs, utilfeature.DefaultFeatureGate); err != nil {
				return err
			}
			cliflag.PrintFlags(cmd.Flags())
			return run(server.SetupSignalContext(), opts, plugins)
		},
	}

	flags := opts.Flags
	verflag.AddFlags(flags.FlagSet("global"))
	globalflag.AddGlobalFlags(flags.FlagSet("global"), cmd.Name(), logs.SkipLoggingConfigurationFlags())
	for _, set := range flags.FlagSets {
		cmd.Flags().AddFlagSet(set)
	}
	describeOwnDefaults(cmd)
	columns, _, _ := term.TerminalSize(cmd.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(cmd, *flags, columns)
	return cmd
}

// describeOwnDefaults corrects the help of the flags that behave differently here.
func describeOwnDefaults(cmd *cobra.Command) {
	flag := cmd.Flags().Lookup
	flag("leader-elect-resource-name").DefValue = DefaultName
	flag("kube-api-qps").DefValue = fmt.Sprint(defaultQPS)
	flag("kube-api-burst").DefValue = fmt.Sprint(defaultBurst)
	for name, usage := range map[string]string{
		"kubeconfig":            "Path to a kubeconfig file. Not needed inside a cluster.",
		"kube-api-qps":          "Requests a second to the API server.",
		"kube-api-burst":        "Burst of requests to the API server.",
		"kube-api-content-type": "Content type of requests to the API server.",
		"profiling":             "Serve profiles at /debug/pprof/.",
		"contention-profiling":  "Profile blocking too, if profiling is enabled.",
	} {
		flag(name).Usage = usage + " Overrides the configuration file."
	}
}

// finishTimeout, taken twice, is within a pod's default grace period.
const finishTimeout = 10 * time.Second

func run(signalled context.Context, opts *options.Options, plugins []schedulerapp.Option) error {
	// The process exits as soon as the scheduler's context ends, so the bindings and Events that are still owed go first.
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	stopAtOnce := context.AfterFunc(signalled, stop)
	config, sched, engine, err := setup(ctx, opts, plugins)
	if err != nil {
		return err
	}
	stopAtOnce()
	context.AfterFunc(signalled, func() {
		defer stop()
		engine.Finish(ctx, finishTimeout)
	})
	utilfeature.DefaultMutableFeatureGate.AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()
	err = schedulerapp.Run(ctx, config, sched)
	if ctx.Err() != nil {
		return nil // Without leader election, Run takes a request to stop for an error.
	}
	return err
}

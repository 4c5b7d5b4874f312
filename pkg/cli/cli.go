// Package cli is kubectl muster: a file for each command. It only reads, with the caller's rights.
package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/version"
	"k8s.io/klog/v2"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/cli/snapshot"
)

// completer is the name under which kubectl asks the plugin for completions.
const completer = "kubectl_complete-muster"

// defaultRequestTimeout ends a command whose API server does not answer. It is as long as an API server gives a list.
const defaultRequestTimeout = time.Minute

// errWouldWait sets the exit code once "would wait" has been printed. It is not printed itself.
var errWouldWait = errors.New("the manifest would wait")

// Run carries out a command line, the program's name included, and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rawErrOut := streams.ErrOut
	streams.Out, streams.ErrOut = sanitized(streams.Out), sanitized(streams.ErrOut)
	root := newRoot(streams, rawErrOut)
	root.SetArgs(args[1:])
	if strings.TrimSuffix(filepath.Base(args[0]), ".exe") == completer {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	var status *apierrors.StatusError
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errWouldWait):
		return 2
	case errors.As(err, &status):
		fmt.Fprintf(streams.ErrOut, "Error from server (%s): %v\n", status.ErrStatus.Reason, err)
	default:
		fmt.Fprintln(streams.ErrOut, "error:", err)
	}
	return 1
}

// common holds the flags and streams that all commands share.
type common struct {
	genericiooptions.IOStreams
	// rawErrOut lets control characters through, so it is not for what others have written.
	rawErrOut                           io.Writer
	kube                                *genericclioptions.ConfigFlags
	schedulerConfig, schedulerNamespace string
	// assumedConfig, unless empty, says why the scheduler is taken to have the built-in configuration.
	assumedConfig string
	verbosity     int
}

func newRoot(streams genericiooptions.IOStreams, rawErrOut io.Writer) *cobra.Command {
	s := &common{IOStreams: streams, rawErrOut: rawErrOut, kube: genericclioptions.NewConfigFlags(true).WithDiscoveryBurst(300).WithDiscoveryQPS(50)}
	s.kube.WrapConfigFn = func(config *rest.Config) *rest.Config {
		// Some forty lists go out at once, and nobody asked for the deprecated ones among them.
		config.QPS, config.Burst, config.WarningHandler = 50, 300, rest.NoWarnings{}
		config.Timeout = cmp.Or(config.Timeout, defaultRequestTimeout)
		return config
	}
	root := &cobra.Command{
		Use:               "kubectl-muster",
		Short:             "Show Muster's gangs, and why they wait. Nothing is written to the cluster.",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl muster"},
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return s.setUpLogs() },
	}
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	s.kube.AddFlags(flags)
	flags.Lookup("request-timeout").Usage = "How long to wait for the API server, such as 10s or 5m. Zero stands for " + defaultRequestTimeout.String()
	flags.StringVar(&s.schedulerConfig, "scheduler-config", "", "A configuration file of the scheduler, to be used in the place of the installed one")
	flags.StringVar(&s.schedulerNamespace, "scheduler-namespace", "", "The namespace in which Muster is installed, if that is not "+defaultSchedulerNamespace)
	flags.IntVarP(&s.verbosity, "v", "v", 0, "Number for the log level verbosity")
	s.completeGlobalFlags(root)

	root.AddCommand(newGet(s), newWhy(s), newFit(s), newTop(s), newNodes(s), newShares(s), newReplay(s), &cobra.Command{
		Use: "version", Short: "Print the version of the plugin", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(s.Out, "kubectl-muster", version.Get().GitVersion) },
	})
	return root
}

// setUpLogs silences the scheduler's packages, which log as a server does.
func (s *common) setUpLogs() error {
	if s.verbosity == 0 {
		klog.SetLoggerWithOptions(klog.Logger{}, klog.ContextualLogger(true))
		return nil
	}
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	return flags.Set("v", fmt.Sprint(s.verbosity))
}

func (s *common) namespace() (string, error) {
	namespace, _, err := s.kube.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (s *common) client() (kubernetes.Interface, error) {
	config, err := s.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

func (s *common) open(ctx context.Context, options readonly.Options) (*snapshot.Cluster, error) {
	rules, err := s.rules(ctx)
	if err != nil {
		return nil, err
	}
	config, err := s.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	return snapshot.Open(ctx, config, rules, options)
}

// openAll reads as much of the cluster as the caller may, and sorts its pods into gangs. The namespace is the current one.
func (s *common) openAll(ctx context.Context) (cluster *snapshot.Cluster, gangSet *snapshot.GangSet, namespace string, err error) {
	if namespace, err = s.namespace(); err != nil {
		return nil, nil, "", err
	}
	if cluster, err = s.open(ctx, readonly.Options{Namespace: namespace}); err != nil {
		return nil, nil, "", err
	}
	return cluster, cluster.GangSet(cluster.Pods()), namespace, nil
}

// dryRun returns an error that wraps dryrun.ErrForbidden, and names the missing role, if the caller may not read the cluster.
func (s *common) dryRun(ctx context.Context, cluster *snapshot.Cluster, gangSet *snapshot.GangSet) (*dryrun.Scheduler, error) {
	if len(gangSet.Queue()) > 1 {
		gangSet.Places = s.published(ctx, metav1.NamespaceAll).places(gangSet)
	}
	dryRun, err := dryrun.New(ctx, cluster, gangSet)
	if errors.Is(err, dryrun.ErrForbidden) {
		err = fmt.Errorf("%w (the ClusterRole muster-viewer allows that)", err)
	}
	return dryRun, err
}

func (s *common) notef(format string, args ...any) {
	fmt.Fprintln(s.ErrOut, "Note:", oneLine(fmt.Sprintf(format, args...))+".")
}

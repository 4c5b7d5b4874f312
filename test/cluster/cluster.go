// Package cluster runs a real Kubernetes control plane on loopback, for tests,
// the benchmark, the demo and the playground. Its programs are built from the
// modules under tools/, so it needs only Go and make. It runs on Linux and macOS.
package cluster

import (
	"context"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options describes a cluster. The zero value is Kubernetes 1.37 with its
// default feature gates and no kubelets.
type Options struct {
	// Version is the release of the API server.
	Version Version
	// NativeGroups serves the PodGroups, CompositePodGroups and Workloads of scheduling.k8s.io, with topology.
	NativeGroups bool
	// FeatureGates are set on the API server and the controller manager, each
	// in the form "WorkloadWithJob=true".
	FeatureGates []string
	// APIServerFlags are passed last, so they override the defaults.
	APIServerFlags []string
	// Kubelets simulates a kubelet on every node: bound pods run, deleted pods
	// go, and pods with RunTimeAnnotation finish. Without it the caller acts
	// as the kubelet, and nothing else writes the status of a bound pod.
	Kubelets bool
	// NoControllers leaves out the controller manager, whose watches cost CPU
	// even when it has nothing to do. Then only bare pods work.
	NoControllers bool
	// MoreControllers are run beside those that most tests need.
	MoreControllers []string
	// UnreadySchedulers makes the start of a scheduler return as soon as it
	// serves requests, while it is still filling its caches.
	UnreadySchedulers bool
	// CopyOf is a cluster, stopped by Freeze, whose objects this one starts with. That is
	// much quicker than creating thousands of them again.
	CopyOf *Cluster
	// Progress is told about builds, which take minutes the first time. Nil is silent.
	Progress io.Writer
}

// Cluster is a running control plane. It has no nodes and no scheduler until
// the caller adds them. Its methods are safe for concurrent use.
type Cluster struct {
	// Config authenticates as an administrator, with no rate limit.
	Config *rest.Config
	// Client is made from Config.
	Client kubernetes.Interface
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// Dir holds the cluster's data and logs, and is removed with it.
	Dir string

	options     Options
	sandbox     *sandbox
	builder     builder
	credentials *credentials

	processesMu sync.Mutex
	processes   []*Process

	apiServer *Process
	restarted atomic.Bool

	musterMu         sync.Mutex
	musterKubeconfig string // Empty until the manifests have been applied.
}

// Start builds the programs that are not cached yet, starts them, and returns
// once they are ready. The context bounds only the start: the cluster runs
// until Stop, or until this process ends, however it ends.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	sandbox, err := newSandbox()
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Dir:     sandbox.dir,
		options: options,
		sandbox: sandbox,
		builder: newBuilder(sandbox, options.Progress),
	}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.credentials, err = writeCredentials(c.Dir); err != nil {
		return err
	}
	etcdURL, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, etcdURL); err != nil {
		return err
	}
	if !c.options.NoControllers {
		if err := c.startControllerManager(ctx); err != nil {
			return err
		}
	}
	if c.options.Kubelets {
		return c.startKubelets(ctx)
	}
	return nil
}

// Stop kills every process of the cluster, schedulers included, and removes
// Dir. It may be called more than once.
func (c *Cluster) Stop() {
	c.sandbox.close()
}

// Freeze kills every process of the cluster, but keeps its data until Stop, for Options.CopyOf.
func (c *Cluster) Freeze() {
	c.processesMu.Lock()
	defer c.processesMu.Unlock()
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
}

// Root returns the root directory of the repository.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..")
}

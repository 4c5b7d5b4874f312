package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const controlPlaneModule = "tools/controlplane"

// A program is a main package, pinned by one of the repository's Go modules.
type program struct {
	name   string
	module string // The module's directory, relative to Root.
	pkg    string
	stamp  bool // Whether it is stamped with the Kubernetes release that its module pins.
}

const stamped, unstamped = true, false

var (
	etcd              = program{"etcd", controlPlaneModule, "go.etcd.io/etcd/server/v3", stamped}
	controllerManager = program{"kube-controller-manager", controlPlaneModule, "k8s.io/kubernetes/cmd/kube-controller-manager", stamped}
	stockScheduler    = program{"kube-scheduler", controlPlaneModule, "k8s.io/kubernetes/cmd/kube-scheduler", stamped}
	kubectl           = program{"kubectl", controlPlaneModule, "k8s.io/kubernetes/cmd/kubectl", stamped}
	kwok              = program{"kwok", controlPlaneModule, "sigs.k8s.io/kwok/cmd/kwok", stamped}

	helm = program{"helm", "tools/helm", "helm.sh/helm/v4/cmd/helm", unstamped}

	kueueManager  = program{"kueue", "tools/kueue", "sigs.k8s.io/kueue/cmd/kueue", unstamped}
	jobSetManager = program{"jobset", "tools/jobset", "sigs.k8s.io/jobset", unstamped}
	lwsManager    = program{"lws", "tools/lws", "sigs.k8s.io/lws/cmd", unstamped}

	trainingOperator = program{"training-operator", "tools/training-operator", ".", unstamped}
	mpiOperator      = program{"mpi-operator", "tools/mpi-operator", ".", unstamped}
)

// Build fills the cache with every program that a cluster of this version can
// need. Start builds on demand too; Build keeps those minutes out of a timeout.
func Build(ctx context.Context, version Version, progress io.Writer) error {
	sandbox, err := newSandbox()
	if err != nil {
		return err
	}
	defer sandbox.close()

	builder := newBuilder(sandbox, progress)
	for _, p := range []program{etcd, version.apiServer(), controllerManager, stockScheduler, kubectl, kwok, helm} {
		if _, err := builder.binary(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// cachePath is where the program is kept between runs. The path changes with
// the module's pins, its own code and the linker flags, so an entry is never stale.
func (p program) cachePath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	code, err := fs.Glob(os.DirFS(filepath.Join(Root(), p.module)), "*.go")
	if err != nil {
		return "", err
	}
	inputs := []byte(ldflagsFormat)
	for _, name := range append([]string{"go.mod", "go.sum"}, code...) {
		content, err := os.ReadFile(filepath.Join(Root(), p.module, name))
		if err != nil {
			return "", err
		}
		inputs = append(inputs, content...)
	}
	key := sha256.Sum256(inputs)
	return filepath.Join(cache, "muster", fmt.Sprintf("%s-%x", filepath.Base(p.module), key[:8]), p.name), nil
}

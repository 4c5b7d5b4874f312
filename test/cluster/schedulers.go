package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Muster's identity in manifests/base.
const (
	musterNamespace      = "muster-system"
	musterServiceAccount = "muster-scheduler"
)

// tokenLifetime outlasts a playground that is left running.
const tokenLifetime = 365 * 24 * time.Hour

// StartMuster runs bin/muster-scheduler with only the permissions that
// manifests/base grants, and waits until it is ready. Being ready does not mean
// holding the lease. The arguments are passed last, so they override the defaults.
func (c *Cluster) StartMuster(ctx context.Context, args ...string) (*Process, error) {
	binary, err := c.musterBinary(ctx)
	if err != nil {
		return nil, err
	}
	return c.StartAsMuster(ctx, binary, args...)
}

// StartInstalledMuster is StartMuster with the ServiceAccount that someone has installed in a namespace.
func (c *Cluster) StartInstalledMuster(ctx context.Context, namespace string, args ...string) (*Process, error) {
	c.musterMu.Lock()
	err := c.useServiceAccountIn(ctx, namespace)
	c.musterMu.Unlock()
	if err != nil {
		return nil, err
	}
	return c.StartMuster(ctx, args...)
}

// StartMusterAsAdmin is StartMuster with the stock scheduler's credentials, and no manifests.
func (c *Cluster) StartMusterAsAdmin(ctx context.Context, args ...string) (*Process, error) {
	binary, err := c.musterBinary(ctx)
	if err != nil {
		return nil, err
	}
	return c.StartAsAdmin(ctx, binary, args...)
}

// StartAsAdmin is StartMusterAsAdmin for another build of Muster.
func (c *Cluster) StartAsAdmin(ctx context.Context, binary string, args ...string) (*Process, error) {
	return c.startScheduler(ctx, binary, c.Kubeconfig, args)
}

// StartAsMuster is StartMuster for another scheduler that is built on Muster.
func (c *Cluster) StartAsMuster(ctx context.Context, binary string, args ...string) (*Process, error) {
	kubeconfig, err := c.MusterKubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	return c.startScheduler(ctx, binary, kubeconfig, args)
}

// StartStockScheduler runs kube-scheduler as an administrator, and waits until
// it is ready. The arguments are passed last, so they override the defaults.
func (c *Cluster) StartStockScheduler(ctx context.Context, args ...string) (*Process, error) {
	binary, err := c.builder.binary(ctx, stockScheduler)
	if err != nil {
		return nil, err
	}
	return c.startScheduler(ctx, binary, c.Kubeconfig, append([]string{c.emulatedVersionFlag()}, args...))
}

func (c *Cluster) startScheduler(ctx context.Context, binary, kubeconfig string, args []string) (*Process, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	flags := append(c.credentials.servingFlags(port),
		"--kubeconfig="+kubeconfig,
		"--authentication-kubeconfig="+kubeconfig,
		"--authorization-kubeconfig="+kubeconfig,
		"--authentication-tolerate-lookup-failure=false", // Or a missing permission is only logged.
	)
	readyPath := "/readyz"
	if c.options.UnreadySchedulers {
		readyPath = "/livez"
	}
	return c.serve(ctx, exec.Command(binary, slices.Concat(flags, args)...), c.credentials.adminConfig(port), readyPath)
}

// MusterKubeconfig returns the path of a kubeconfig for Muster's ServiceAccount.
// The first call applies manifests/base, scaled to no replicas.
func (c *Cluster) MusterKubeconfig(ctx context.Context) (string, error) {
	c.musterMu.Lock()
	defer c.musterMu.Unlock()
	if c.musterKubeconfig != "" {
		return c.musterKubeconfig, nil
	}

	// A warning would be a deprecated field, or a breach of the namespace's Pod Security level.
	overlay := filepath.Join(Root(), "test", "cluster", "overlay")
	if _, err := c.Kubectl(ctx, "", "apply", "--server-side", "--warnings-as-errors", "--kustomize", overlay); err != nil {
		return "", err
	}
	err := c.useServiceAccountIn(ctx, musterNamespace)
	return c.musterKubeconfig, err
}

// useServiceAccountIn needs musterMu.
func (c *Cluster) useServiceAccountIn(ctx context.Context, namespace string) error {
	token, err := c.Token(ctx, namespace, musterServiceAccount)
	if err != nil {
		return err
	}
	path, err := c.writeKubeconfig(musterServiceAccount, token)
	if err == nil {
		c.musterKubeconfig = path
	}
	return err
}

// Token returns a token of a ServiceAccount.
func (c *Cluster) Token(ctx context.Context, namespace, name string) (string, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("requesting the token of %s: %w", name, err)
	}
	return token.Status.Token, nil
}

// musterBuild is shared by the clusters of a process, so that it builds Muster once.
var musterBuild struct {
	sync.Mutex
	done bool
}

func (c *Cluster) musterBinary(ctx context.Context) (string, error) {
	path := filepath.Join(Root(), "bin", "muster-scheduler")
	musterBuild.Lock()
	defer musterBuild.Unlock()
	if musterBuild.done {
		return path, nil
	}
	err := c.builder.exclusively(ctx, path, func() error {
		_, err := c.builder.run(ctx, ".", "make", "build")
		return err
	})
	musterBuild.done = err == nil
	return path, err
}

package cluster

import (
	"context"
	"os/exec"

	"k8s.io/client-go/rest"
)

// The module pins the release whose CRDs the other tests install.
var kubeRayOperator = program{"kuberay", "tools/kuberay", "github.com/ray-project/kuberay/ray-operator", unstamped}

// StartKubeRay installs KubeRay's CRDs, and runs its operator as an administrator. It needs no webhooks.
func (c *Cluster) StartKubeRay(ctx context.Context) (*Process, error) {
	binary, err := c.builder.binary(ctx, kubeRayOperator)
	if err != nil {
		return nil, err
	}
	if err := c.Install(ctx, RayCluster, RayJob, RayService); err != nil {
		return nil, err
	}
	health, err := reservePort()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "--kubeconfig="+c.Kubeconfig, "--enable-leader-election=false", "--metrics-addr=0",
		"--health-probe-bind-address="+health.address(), "--qps=5000", "--burst=10000")
	// The operator calls Ray in the head pod, which is only simulated. With its own listener as the proxy,
	// those calls fail at once and stay on loopback.
	cmd.Env = append(cmd.Environ(), "HTTP_PROXY="+health.url("http"), "http_proxy="+health.url("http"), "NO_PROXY=", "no_proxy=")
	return c.serve(ctx, cmd, &rest.Config{Host: health.url("http")}, "/readyz")
}

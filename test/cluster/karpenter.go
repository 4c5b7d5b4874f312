package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/rest"
)

const karpenterModule = "sigs.k8s.io/karpenter@v1.14.1"

var karpenter = program{"karpenter", "tools/karpenter", "sigs.k8s.io/karpenter/kwok", unstamped}

// StartKarpenter installs Karpenter's CRDs, and runs it as an administrator with its simulated cloud. That rents one
// type of node, with 8 GPUs, in the zones a, b and c. The cluster needs Options.Kubelets.
func (c *Cluster) StartKarpenter(ctx context.Context) (*Process, error) {
	binary, err := c.builder.binary(ctx, karpenter)
	if err != nil {
		return nil, err
	}
	if err := c.Install(ctx, CRD{karpenterModule, "pkg/apis/crds"}, CRD{karpenterModule, "kwok/apis/crds"}); err != nil {
		return nil, err
	}
	// Karpenter takes only ports, and listens on every address.
	health, healthErr := reservePort()
	metrics, metricsErr := reservePort()
	if err := errors.Join(healthErr, metricsErr); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "--disable-leader-election", fmt.Sprint("--health-probe-port=", health), fmt.Sprint("--metrics-port=", metrics), "--batch-max-duration=2s")
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig, "INSTANCE_TYPES_FILE_PATH="+filepath.Join(Root(), "test", "cluster", "instance-types.json"))
	return c.serve(ctx, cmd, &rest.Config{Host: health.url("http")}, "/readyz")
}

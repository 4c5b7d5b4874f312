package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// KubectlPath returns the path of a kubectl that suits the cluster.
func (c *Cluster) KubectlPath(ctx context.Context) (string, error) {
	return c.builder.binary(ctx, kubectl)
}

// Kubectl runs kubectl as an administrator and returns its standard output.
// If it fails, the error carries its standard error.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	binary, err := c.KubectlPath(ctx)
	if err != nil {
		return "", err
	}
	cmd := exec.Command(binary, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = append(cmd.Environ(),
		"KUBECONFIG="+c.Kubeconfig,
		// Neither write to the user's ~/.kube nor follow the preferences there.
		"KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"),
		"KUBERC=off",
	)
	output, err := c.sandbox.output(ctx, cmd)
	if err != nil {
		return output, fmt.Errorf("kubectl %s: %w", strings.Join(args, " "), err)
	}
	return output, nil
}

package cluster

import (
	"context"
	"encoding/json"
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

// InstallCoschedulingCRD installs the PodGroup of scheduling.x-k8s.io, from the
// version of scheduler-plugins that Muster is built with, and waits until it is served.
func (c *Cluster) InstallCoschedulingCRD(ctx context.Context) error {
	const modulePath = "sigs.k8s.io/scheduler-plugins"
	output, err := c.builder.run(ctx, ".", "go", "mod", "download", "-json", modulePath)
	if err != nil {
		return fmt.Errorf("downloading %s: %w: %s", modulePath, err, output)
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(output), &module); err != nil {
		return fmt.Errorf("locating %s: %w", modulePath, err)
	}

	crd := filepath.Join(module.Dir, "config", "crd", "bases", "scheduling.x-k8s.io_podgroups.yaml")
	if _, err := c.Kubectl(ctx, "", "apply", "--server-side", "--filename", crd); err != nil {
		return err
	}
	_, err = c.Kubectl(ctx, "", "wait", "--for=condition=Established", "--filename", crd)
	return err
}

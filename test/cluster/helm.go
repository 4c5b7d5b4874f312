package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Chart returns the directory of Muster's Helm chart.
func Chart() string { return filepath.Join(Root(), "manifests", "chart") }

// HelmPath returns the path of the program.
func (c *Cluster) HelmPath(ctx context.Context) (string, error) { return c.builder.binary(ctx, helm) }

// Helm runs helm as an administrator and returns its standard output.
// If it fails, the error carries its standard error.
func (c *Cluster) Helm(ctx context.Context, stdin string, args ...string) (string, error) {
	binary, err := c.HelmPath(ctx)
	if err != nil {
		return "", err
	}
	cmd := exec.Command(binary, args...)
	cmd.Stdin = strings.NewReader(stdin)
	// The user's settings could point it at another cluster.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "HELM_") })
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.Kubeconfig)
	for _, name := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"} {
		cmd.Env = append(cmd.Env, name+"="+filepath.Join(c.Dir, "helm"))
	}
	output, err := c.sandbox.output(ctx, cmd)
	if err != nil {
		return output, fmt.Errorf("helm %s: %w", strings.Join(args, " "), err)
	}
	return output, nil
}

// InstallChart installs or upgrades the release "muster", with values in YAML.
// StartMuster then uses its ServiceAccount, and does not apply manifests/base.
func (c *Cluster) InstallChart(ctx context.Context, namespace, values string) error {
	c.musterMu.Lock()
	defer c.musterMu.Unlock()
	if _, err := c.Helm(ctx, values, "upgrade", "--install", "muster", Chart(), "--namespace", namespace, "--values=-"); err != nil {
		return err
	}
	return c.useServiceAccountIn(ctx, namespace)
}

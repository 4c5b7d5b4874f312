package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
)

// Controller is the controller manager of another project, with its CRDs and
// its webhooks. A module of its own under tools/ pins its release.
type Controller struct {
	program
	project        string // The path of the project's Go module.
	crds, webhooks string // Paths in that module: the first is a list with spaces, the second a kustomization or empty.
	config         string // The part of its configuration file that is its own.
	// flags, if set, is for a controller without a configuration file. It returns the flags, and a path that answers once it is ready.
	flags func(*webhookServer) (flags []string, readyPath string)
	// prepare, if set, runs when the CRDs are served and before the controller does.
	prepare func(context.Context, *Cluster, *webhookServer) error
}

const noCertManagement = "internalCertManagement: {enable: false}\n"

// The controllers that a cluster can run.
var (
	JobSetController = Controller{
		program:  jobSetManager,
		project:  "sigs.k8s.io/jobset",
		crds:     "config/components/crd/bases",
		webhooks: "config/components/webhook",
		config:   "apiVersion: config.jobset.x-k8s.io/v1alpha1\n" + noCertManagement,
	}
	LeaderWorkerSetController = Controller{
		program:  lwsManager,
		project:  "sigs.k8s.io/lws",
		crds:     "config/crd/bases",
		webhooks: "config/webhook",
		config:   "apiVersion: config.lws.x-k8s.io/v1alpha1\n" + noCertManagement,
	}
	KueueController = Controller{
		program:  kueueManager,
		project:  "sigs.k8s.io/kueue",
		crds:     "config/components/crd/bases",
		webhooks: "config/components/webhook",
		config:   kueueConfig,
		prepare:  prepareKueue,
	}
)

// With returns the controller with more top-level keys in its configuration file.
func (c Controller) With(config string) Controller {
	c.config += config + "\n"
	return c
}

// controllerConfig leaves a controller one listener: that of its webhooks.
const controllerConfig = `kind: Configuration
leaderElection: {leaderElect: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
clientConnection: {qps: 5000, burst: 10000}
webhook: {host: %s, port: %d, certDir: %q}
`

// podWebhookPath is served by every controller with a configuration file, and is the last that it sets up.
const podWebhookPath = "/validate--v1-pod"

// StartController installs a controller's CRDs and webhooks, runs it as an
// administrator, and waits until its webhooks answer.
func (c *Cluster) StartController(ctx context.Context, controller Controller) (*Process, error) {
	binary, err := c.builder.binary(ctx, controller.program)
	if err != nil {
		return nil, err
	}
	server, err := newWebhookServer(filepath.Join(c.Dir, controller.name))
	if err != nil {
		return nil, err
	}
	if err := c.installController(ctx, controller, server); err != nil {
		return nil, fmt.Errorf("installing %s: %w", controller.name, err)
	}
	flags, readyPath, err := controller.configure(server)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, append(flags, "--kubeconfig="+c.Kubeconfig)...)
	client := &rest.Config{Host: server.port.url("https"), TLSClientConfig: rest.TLSClientConfig{CAData: server.certificate}}
	return c.serve(ctx, cmd, client, readyPath)
}

// configure returns the flags that make the controller listen at the server, and a path there that answers once it is ready.
func (c Controller) configure(server *webhookServer) (flags []string, readyPath string, _ error) {
	if c.flags != nil {
		flags, readyPath = c.flags(server)
		return flags, readyPath, nil
	}
	file := filepath.Join(server.dir, "config.yaml")
	config := c.config + fmt.Sprintf(controllerConfig, loopback, server.port, server.dir)
	return []string{"--config=" + file}, podWebhookPath, os.WriteFile(file, []byte(config), 0o600)
}

func (c *Cluster) installController(ctx context.Context, controller Controller, server *webhookServer) error {
	version, err := c.builder.run(ctx, controller.module, "go", "list", "-m", "-f", "{{.Version}}", controller.project)
	if err != nil {
		return err
	}
	var crds []CRD
	for _, path := range strings.Fields(controller.crds) {
		crds = append(crds, CRD{Module: controller.project + "@" + strings.TrimSpace(version), Path: path})
	}
	if err := c.Install(ctx, crds...); err != nil {
		return err
	}
	// Install has downloaded the module, so it has a directory now.
	dir, err := c.builder.run(ctx, controller.module, "go", "list", "-m", "-f", "{{.Dir}}", controller.project)
	if err != nil {
		return err
	}
	if controller.webhooks != "" {
		if err := c.installWebhooks(ctx, controller.name, filepath.Join(strings.TrimSpace(dir), controller.webhooks), server); err != nil {
			return err
		}
	}
	if controller.prepare == nil {
		return nil
	}
	return controller.prepare(ctx, c, server)
}

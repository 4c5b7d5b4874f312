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
	crds, webhooks string // Directories in that module; the second is a kustomization.
	config         string // The part of its configuration file that is its own.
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

// podWebhookPath is served by every controller, and is the last that it sets up.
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
	configFile := filepath.Join(server.dir, "config.yaml")
	config := controller.config + fmt.Sprintf(controllerConfig, loopback, server.port, server.dir)
	if err := os.WriteFile(configFile, []byte(config), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "--kubeconfig="+c.Kubeconfig, "--config="+configFile)
	client := &rest.Config{Host: server.port.url("https"), TLSClientConfig: rest.TLSClientConfig{CAData: server.certificate}}
	return c.serve(ctx, cmd, client, podWebhookPath)
}

func (c *Cluster) installController(ctx context.Context, controller Controller, server *webhookServer) error {
	version, err := c.builder.run(ctx, controller.module, "go", "list", "-m", "-f", "{{.Version}}", controller.project)
	if err != nil {
		return err
	}
	if err := c.Install(ctx, CRD{Module: controller.project + "@" + strings.TrimSpace(version), Path: controller.crds}); err != nil {
		return err
	}
	// Install has downloaded the module, so it has a directory now.
	dir, err := c.builder.run(ctx, controller.module, "go", "list", "-m", "-f", "{{.Dir}}", controller.project)
	if err != nil {
		return err
	}
	if err := c.installWebhooks(ctx, controller.name, filepath.Join(strings.TrimSpace(dir), controller.webhooks), server); err != nil {
		return err
	}
	if controller.prepare == nil {
		return nil
	}
	return controller.prepare(ctx, c, server)
}

package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// controllers leaves out those that watch over kubelets (node lifecycle, taint
// eviction, pod garbage collection): they would undo the writes of a caller that acts as one.
var controllers = []string{
	"daemonset-controller",
	"deployment-controller",
	"disruption-controller",
	"ephemeral-volume-controller",
	"garbage-collector-controller",
	"job-controller",
	"namespace-controller",
	"persistentvolume-binder-controller",
	"persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller",
	"podgroup-protection-controller",
	"replicaset-controller",
	"resourceclaim-controller",
	"serviceaccount-controller",
	"statefulset-controller",
}

func (c *Cluster) startEtcd(ctx context.Context) (url string, err error) {
	binary, err := c.builder.binary(ctx, etcd)
	if err != nil {
		return "", err
	}
	clientPort, err := reservePort()
	if err != nil {
		return "", err
	}
	if original := c.options.CopyOf; original != nil {
		if err := os.CopyFS(c.etcdDir(), os.DirFS(original.etcdDir())); err != nil {
			return "", err
		}
	}
	url = clientPort.url("http")
	cmd := exec.Command(binary,
		"--data-dir="+c.etcdDir(),
		"--listen-client-urls="+url,
		"--advertise-client-urls="+url,
		"--listen-peer-urls="+port(0).url("http"), // It has no peers.
		"--unsafe-no-fsync",
		// A single member still waits for an election timeout before it serves.
		"--heartbeat-interval=10",
		"--election-timeout=100",
		"--log-level=warn",
	)
	_, err = c.serve(ctx, cmd, &rest.Config{Host: url}, "/readyz")
	return url, err
}

func (c *Cluster) etcdDir() string { return filepath.Join(c.Dir, "etcd") }

func (c *Cluster) startAPIServer(ctx context.Context, etcdURL string) error {
	binary, err := c.builder.binary(ctx, c.options.Version.apiServer())
	if err != nil {
		return err
	}
	port, err := reservePort()
	if err != nil {
		return err
	}
	c.Config = c.credentials.adminConfig(port)
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.writeKubeconfig("admin", c.Config.BearerToken); err != nil {
		return err
	}

	flags := append(c.credentials.servingFlags(port),
		"--etcd-servers="+etcdURL,
		"--authorization-mode=RBAC",
		"--token-auth-file="+c.credentials.tokenFile,
		// No client has a certificate, but schedulers log errors until these are published.
		"--client-ca-file="+c.credentials.certFile,
		"--requestheader-client-ca-file="+c.credentials.certFile,
		"--requestheader-allowed-names=front-proxy",
		"--service-account-issuer="+c.Config.Host,
		"--service-account-key-file="+c.credentials.serviceAccountKeyFile,
		"--service-account-signing-key-file="+c.credentials.serviceAccountKeyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		// A loopback address cannot be an endpoint of the kubernetes Service.
		"--advertise-address="+loopback,
		"--endpoint-reconciler-type=none",
		// With these on, a new namespace or node is unusable until a controller has seen it.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		c.featureGatesFlag(),
	)
	if c.options.NativeGroups {
		flags = append(flags, "--runtime-config=scheduling.k8s.io/v1beta1=true,scheduling.k8s.io/v1alpha3=true")
	}
	c.apiServer, err = c.serve(ctx, exec.Command(binary, slices.Concat(flags, c.options.APIServerFlags)...), c.Config, "/readyz")
	return err
}

// RestartAPIServer kills the API server, and returns once another is ready at
// its address. One call at a time is allowed.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.restarted.Store(true)
	c.apiServer.Kill()
	args := c.apiServer.cmd.Args
	restarted, err := c.serve(ctx, exec.Command(args[0], args[1:]...), c.Config, "/readyz")
	if err == nil {
		c.apiServer = restarted
	}
	return err
}

func (c *Cluster) startControllerManager(ctx context.Context) error {
	binary, err := c.builder.binary(ctx, controllerManager)
	if err != nil {
		return err
	}
	port, err := reservePort()
	if err != nil {
		return err
	}
	cmd := exec.Command(binary, append(c.credentials.servingFlags(port),
		"--kubeconfig="+c.Kubeconfig,
		"--controllers="+strings.Join(slices.Concat(controllers, c.options.MoreControllers), ","),
		"--leader-elect=false",
		"--pvclaimbinder-sync-period=1s", // A claim that it sees before its volume waits this long.
		"--kube-api-qps=5000",
		"--kube-api-burst=10000",
		c.emulatedVersionFlag(),
		c.featureGatesFlag(),
	)...)
	process, err := c.serve(ctx, cmd, c.credentials.adminConfig(port), "/healthz")
	if err != nil {
		return err
	}
	// It is healthy before its controllers run, so wait for the work of one.
	return process.waitUntil(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) featureGatesFlag() string {
	gates := c.options.FeatureGates
	if c.options.NativeGroups {
		gates = slices.Concat([]string{"GenericWorkload=true", "TopologyAwareWorkloadScheduling=true", "CompositePodGroup=true"}, gates)
	}
	return "--feature-gates=" + strings.Join(gates, ",")
}

// emulatedVersionFlag keeps a component from waiting for resources that an
// older API server does not serve.
func (c *Cluster) emulatedVersionFlag() string {
	return "--emulated-version=" + c.options.Version.String()
}

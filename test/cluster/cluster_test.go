package cluster

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

func TestStart(t *testing.T) {
	version, err := ParseVersion(os.Getenv("MUSTER_TEST_KUBERNETES"))
	must(t, err)
	c := start(t, Options{Version: version, Kubelets: true})
	_, err = c.Client.CoreV1().Nodes().Create(t.Context(), Node("node", nil), metav1.CreateOptions{})
	must(t, err)
	scheduler, err := c.StartStockScheduler(t.Context())
	must(t, err)

	t.Run("the API server reports its release", func(t *testing.T) {
		info, err := c.Client.Discovery().ServerVersion()
		must(t, err)
		if want := "v" + version.String() + "."; !strings.HasPrefix(info.GitVersion, want) {
			t.Errorf("version = %s, want %sx", info.GitVersion, want)
		}
	})

	t.Run("a Job with a run time completes", func(t *testing.T) {
		mustKubectl(t, c, `
apiVersion: batch/v1
kind: Job
metadata: {name: brief}
spec:
  template:
    metadata:
      annotations: {`+RunTimeAnnotation+`: 100ms}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: app}]
`, "create", "--filename=-")
		mustKubectl(t, c, "", "wait", "--for=condition=Complete", "job/brief")
	})

	t.Run("any other pod runs until it is deleted", func(t *testing.T) {
		mustKubectl(t, c, "", "run", "endless", "--image=app")
		mustKubectl(t, c, "", "wait", "--for=condition=Ready", "--for=condition=PodScheduled", "pod/endless")
		pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
		must(t, pods.Delete(t.Context(), "endless", metav1.DeleteOptions{}))
		eventually(t, "the pod is gone", func() bool {
			_, err := pods.Get(t.Context(), "endless", metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		})
	})

	t.Run("the coscheduling CRD installs", func(t *testing.T) {
		must(t, c.Install(t.Context(), Coscheduling))
		mustKubectl(t, c, "", "get", "podgroups.scheduling.x-k8s.io")
	})

	t.Run("Muster's identity has the shipped permissions and no more", func(t *testing.T) {
		kubeconfig, err := c.MusterKubeconfig(t.Context())
		must(t, err)
		mustKubectl(t, c, "", "--kubeconfig", kubeconfig, "get", "jobs", "--all-namespaces")
		_, err = c.Kubectl(t.Context(), "", "--kubeconfig", kubeconfig, "get", "secrets")
		wantError(t, err, "Forbidden")
	})

	t.Run("a process that fails to start says why", func(t *testing.T) {
		_, err := c.StartStockScheduler(t.Context(), "--no-such-flag")
		wantError(t, err, "unknown flag: --no-such-flag")
	})

	t.Run("a process serves until it is stopped", func(t *testing.T) {
		_, err := scheduler.Get(t.Context(), "/metrics")
		must(t, err)
		scheduler.Stop()
		if !scheduler.Exited() {
			t.Error("the scheduler is running after Stop")
		}
	})
}

func TestNativeGroups(t *testing.T) {
	c := start(t, Options{NativeGroups: true, NoControllers: true})
	mustKubectl(t, c, "", "get", "podgroups.v1beta1.scheduling.k8s.io,workloads.v1beta1.scheduling.k8s.io")
}

func TestNodeKeepsItsPodLimit(t *testing.T) {
	if got := Node("node", corev1.ResourceList{corev1.ResourcePods: {}}).Status.Allocatable.Pods(); !got.IsZero() {
		t.Errorf("pods = %s, want 0", got)
	}
}

func start(t *testing.T, options Options) *Cluster {
	t.Helper()
	options.Progress = t.Output()
	c, err := Start(t.Context(), options)
	must(t, err)
	t.Cleanup(c.Stop)
	return c
}

func mustKubectl(t *testing.T, c *Cluster, stdin string, args ...string) {
	t.Helper()
	_, err := c.Kubectl(t.Context(), stdin, args...)
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one that contains %q", err, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), pollInterval, 30*time.Second, true, func(context.Context) (bool, error) {
		return holds(), nil
	})
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

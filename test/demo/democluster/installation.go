package democluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"muster.dev/muster/test/cluster"
)

const followInterval = 250 * time.Millisecond

// builtInConfig tells kubectl muster that the defaults apply until Muster is installed. The chart needs none of these names.
const builtInConfig = `
{apiVersion: v1, kind: Namespace, metadata: {name: muster-system}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: muster-scheduler-built-in, namespace: muster-system, labels: {app.kubernetes.io/name: muster}}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
`

// installation runs Muster as a process, since simulated kubelets run no container. Once someone has installed Muster's
// Deployment, the process has its configuration, flags and ServiceAccount. Until then it has the defaults.
type installation struct {
	cluster *cluster.Cluster
	log     io.Writer
	current deployed
	// process is nil if the Deployment has no replicas, or Muster has refused to start.
	process       *cluster.Process
	stopFollowing func()
}

// deployed is what Muster's Deployment would run. It is zero if there is none.
type deployed struct {
	namespace, config string
	// flags has one on each line.
	flags   string
	stopped bool
}

func startMuster(ctx context.Context, c *cluster.Cluster, log io.Writer) (*installation, error) {
	if _, err := c.Kubectl(ctx, "---"+builtInConfig, "apply", "--filename=-"); err != nil {
		return nil, err
	}
	i := &installation{cluster: c, log: log}
	if err := i.restart(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var following wait.Group
	following.Start(func() { wait.UntilWithContext(ctx, i.follow, followInterval) })
	i.stopFollowing = func() {
		cancel()
		following.Wait()
	}
	return i, nil
}

func (i *installation) follow(ctx context.Context) {
	wanted, err := i.read(ctx)
	if err != nil || wanted == i.current {
		return // An installation may be half done.
	}
	i.current = wanted
	switch err := i.restart(ctx); {
	case ctx.Err() != nil:
	case err != nil:
		fmt.Fprintln(i.log, "Muster does not run:", err)
	case wanted.stopped:
		fmt.Fprintln(i.log, "Muster has stopped, since its Deployment has no replicas.")
	case wanted.namespace == "":
		fmt.Fprintln(i.log, "Muster is no longer installed, and runs with its defaults again.")
	default:
		fmt.Fprintf(i.log, "Muster now runs as it is installed in namespace %s.\n", wanted.namespace)
	}
}

func (i *installation) read(ctx context.Context) (deployed, error) {
	list, err := i.cluster.Client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=muster-scheduler"})
	if err != nil || len(list.Items) == 0 {
		return deployed{}, err
	}
	deployment := &list.Items[0]
	pod := &deployment.Spec.Template.Spec
	flags := slices.DeleteFunc(pod.Containers[0].Args, func(flag string) bool { return strings.HasPrefix(flag, "--config=") })
	found := deployed{namespace: deployment.Namespace, flags: strings.Join(flags, "\n"), stopped: *deployment.Spec.Replicas == 0}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			config, err := i.cluster.Client.CoreV1().ConfigMaps(found.namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
			if err != nil {
				return deployed{}, err
			}
			found.config += config.Data["config.yaml"]
		}
	}
	return found, nil
}

func (i *installation) restart(ctx context.Context) (err error) {
	if i.process != nil {
		i.process.Stop()
	}
	flags := append(strings.FieldsFunc(i.current.flags, func(r rune) bool { return r == '\n' }),
		// There is only ever one process, so none has to wait for a lease.
		"--leader-elect=false",
		// A streamed list comes in a random order. With the nodes sorted, the choice among equal ones is that which the manual shows.
		"--feature-gates=WatchListClient=false")
	switch path := filepath.Join(i.cluster.Dir, "installed-config.yaml"); {
	case i.current.stopped:
		i.process = nil
	case i.current.namespace == "":
		i.process, err = i.cluster.StartMusterAsAdmin(ctx, flags...)
	default:
		if err = os.WriteFile(path, []byte(i.current.config), 0o600); err == nil {
			i.process, err = i.cluster.StartInstalledMuster(ctx, i.current.namespace, append(flags, "--config="+path)...)
		}
	}
	return err
}

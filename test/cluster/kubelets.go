package cluster

import (
	"context"
	"maps"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunTimeAnnotation makes a pod on a simulated kubelet succeed after running
// for the given Go duration. A pod without it runs until it is deleted.
const RunTimeAnnotation = "simulation.muster.dev/run-time"

// SlowStopAnnotation keeps a deleted pod on a simulated kubelet terminating, until it is deleted without a grace period.
const SlowStopAnnotation = "simulation.muster.dev/slow-stop"

// Node returns a node that takes pods as soon as it is created, with or without
// Options.Kubelets. It has room for 110 pods unless allocatable says otherwise.
func Node(name string, allocatable corev1.ResourceList) *corev1.Node {
	resources := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	maps.Copy(resources, allocatable)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{corev1.LabelHostname: name},
		},
		Status: corev1.NodeStatus{
			Capacity:    resources.DeepCopy(),
			Allocatable: resources.DeepCopy(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// startKubelets runs kwok, which applies the stages in kubelets.yaml to every node.
func (c *Cluster) startKubelets(ctx context.Context) error {
	binary, err := c.builder.binary(ctx, kwok)
	if err != nil {
		return err
	}
	port, err := reservePort()
	if err != nil {
		return err
	}
	cmd := exec.Command(binary,
		"--kubeconfig="+c.Kubeconfig,
		"--config="+filepath.Join(Root(), "test", "cluster", "kubelets.yaml"),
		"--manage-all-nodes",
		"--server-address="+port.address(),
		"--tls-cert-file="+c.credentials.certFile,
		"--tls-private-key-file="+c.credentials.keyFile,
	)
	cmd.Env = append(cmd.Environ(), "KWOK_WORKDIR="+c.Dir) // Or it would load ~/.kwok too.
	_, err = c.serve(ctx, cmd, c.credentials.adminConfig(port), "/healthz")
	return err
}

// Package democluster starts the cluster of the demo and the playground: a few
// simulated GPU nodes, with Muster beside the stock scheduler.
package democluster

import (
	"context"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

// GPU is the resource that the nodes offer.
const GPU corev1.ResourceName = "nvidia.com/gpu"

// gpuDriver is also the name of its DeviceClass.
const gpuDriver = "gpu.nvidia.com"

const nodeCount, gpusPerNode = 4, 4

var nodeSize = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("32"),
	corev1.ResourceMemory: resource.MustParse("256Gi"),
	GPU:                   *resource.NewQuantity(gpusPerNode, resource.DecimalSI),
}

// Start returns a cluster that serves every API for declaring a gang. With dra, the
// nodes publish their GPUs as devices, and do not count them. The caller must stop it.
func Start(ctx context.Context, progress io.Writer, dra bool) (*cluster.Cluster, error) {
	c, err := cluster.Start(ctx, cluster.Options{NativeGroups: true, Kubelets: true, Progress: progress})
	if err != nil {
		return nil, err
	}
	if err := populate(ctx, c, dra); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func populate(ctx context.Context, c *cluster.Cluster, dra bool) error {
	if dra {
		if _, err := c.Client.ResourceV1().DeviceClasses().Create(ctx, cluster.DeviceClass(gpuDriver, string(GPU)), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for i := range nodeCount {
		node := cluster.Node(fmt.Sprintf("gpu-%d", i+1), nodeSize)
		if dra {
			delete(node.Status.Capacity, GPU)
			delete(node.Status.Allocatable, GPU)
			if _, err := c.Client.ResourceV1().ResourceSlices().Create(ctx, cluster.ResourceSlice(gpuDriver, node.Name, gpusPerNode), metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		rack := fmt.Sprint("rack-", i/2+1)
		// Muster finds GKE's labels by itself. The examples name the other.
		node.Labels["cloud.google.com/gce-topology-block"], node.Labels["cloud.google.com/gce-topology-subblock"] = "block-1", rack
		node.Labels["example.com/rack"] = rack
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if err := c.Install(ctx, cluster.Coscheduling); err != nil {
		return err
	}
	if _, err := c.StartStockScheduler(ctx); err != nil {
		return err
	}
	_, err := c.StartMuster(ctx)
	return err
}

// Describe sums up the cluster in one sentence.
func Describe(c *cluster.Cluster) (string, error) {
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Kubernetes %s, with %d GPUs on %d simulated nodes.", version.GitVersion, nodeCount*gpusPerNode, nodeCount), nil
}

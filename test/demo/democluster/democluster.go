// Package democluster starts the cluster of the demo, the playground and the manual: simulated GPU nodes, with Muster beside the stock scheduler.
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

const nodesPerRack, racksPerBlock = 2, 2

// Options choose a variant of the cluster.
type Options struct {
	// Fleet makes it larger, and gives it two teams with running work.
	Fleet bool
	// DRA has the nodes publish their GPUs as devices, and not count them.
	DRA bool
	// Operators installs the kinds of the operators in the recipes, without their controllers.
	Operators bool
	Progress  io.Writer
}

func (o Options) size() (nodes, gpusPerNode int) {
	if o.Fleet {
		return 8, 8
	}
	return 4, 4
}

// Cluster is one that serves every API for declaring a gang.
type Cluster struct {
	*cluster.Cluster
	options Options
	muster  *installation
}

// Start returns once Muster runs. The caller must stop the cluster.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	started, err := cluster.Start(ctx, cluster.Options{
		NativeGroups: true, Kubelets: true, Progress: options.Progress,
		MoreControllers: []string{"clusterrole-aggregation-controller", "resourcequota-controller"},
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Cluster: started, options: options}
	if err := c.populate(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop ends all its processes.
func (c *Cluster) Stop() {
	if c.muster != nil {
		c.muster.stopFollowing()
	}
	c.Cluster.Stop()
}

func (c *Cluster) populate(ctx context.Context) (err error) {
	if err := c.addNodes(ctx); err != nil {
		return err
	}
	crds := []cluster.CRD{cluster.Coscheduling}
	if c.options.Operators {
		crds = append(crds, cluster.Volcano, cluster.JobSet, cluster.LeaderWorkerSet, cluster.MPIJob, cluster.PyTorchJob, cluster.TFJob, cluster.TrainJob,
			cluster.RayCluster, cluster.RayJob, cluster.RayService, cluster.SparkApplication)
	}
	if err := c.Install(ctx, crds...); err != nil {
		return err
	}
	if _, err := c.StartStockScheduler(ctx); err != nil {
		return err
	}
	if c.muster, err = startMuster(ctx, c.Cluster, c.options.Progress); err != nil || !c.options.Fleet {
		return err
	}
	return c.startFleetWork(ctx)
}

func (c *Cluster) addNodes(ctx context.Context) error {
	if c.options.DRA {
		if _, err := c.Client.ResourceV1().DeviceClasses().Create(ctx, cluster.DeviceClass(gpuDriver, string(GPU)), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	nodes, gpus := c.options.size()
	for i := range nodes {
		name := fmt.Sprint("gpu-", i+1)
		size := corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(int64(8*gpus), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(int64(gpus)*64<<30, resource.BinarySI),
		}
		if !c.options.DRA {
			size[GPU] = *resource.NewQuantity(int64(gpus), resource.DecimalSI)
		} else if _, err := c.Client.ResourceV1().ResourceSlices().Create(ctx, cluster.ResourceSlice(gpuDriver, name, gpus), metav1.CreateOptions{}); err != nil {
			return err
		}
		node := cluster.Node(name, size)
		block, rack := fmt.Sprint("block-", i/nodesPerRack/racksPerBlock+1), fmt.Sprint("rack-", i/nodesPerRack+1)
		// Muster finds GKE's labels by itself. The examples name the others.
		node.Labels["cloud.google.com/gce-topology-block"], node.Labels["cloud.google.com/gce-topology-subblock"] = block, rack
		node.Labels["example.com/block"], node.Labels["example.com/rack"], node.Labels[corev1.LabelOSStable] = block, rack, "linux"
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// Describe sums up the cluster in one sentence.
func (c *Cluster) Describe() (string, error) {
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	nodes, gpus := c.options.size()
	return fmt.Sprintf("Kubernetes %s, with %d GPUs on %d simulated nodes.", version.GitVersion, nodes*gpus, nodes), nil
}

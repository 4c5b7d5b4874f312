// Package integration tests the real binary against a real control plane.
//
// Tests run one after the other. Each has a namespace, nodes and a Muster
// process of its own, and acts as the kubelet itself. Those whose names start with
// TestNative need the PodGroups of Kubernetes 1.37.
package integration

import (
	"context"
	"fmt"
	"os"
	"testing"

	"muster.dev/muster/test/cluster"
)

var version cluster.Version

// controlPlane is started by the first test that needs it.
type controlPlane struct {
	options cluster.Options
	crds    []cluster.CRD
	*cluster.Cluster
}

var (
	// stock has no feature gate turned on.
	stock = &controlPlane{}
	// operators has the CRDs of other projects, but not their controllers.
	operators = &controlPlane{crds: []cluster.CRD{
		cluster.Volcano, cluster.JobSet, cluster.TrainJob, cluster.LeaderWorkerSet, cluster.MPIJob, cluster.PyTorchJob, cluster.RayCluster, cluster.RayJob,
		cluster.KueueWorkload,
	}}
	// native serves PodGroups and Workloads.
	native = &controlPlane{options: cluster.Options{NativeGroups: true, FeatureGates: []string{"DRAWorkloadResourceClaims=true"}}}
)

func TestMain(m *testing.M) {
	var err error
	if version, err = cluster.ParseVersion(os.Getenv("MUSTER_TEST_KUBERNETES")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	stock.options.Version, operators.options.Version = version, version
	m.Run()
	for _, shared := range []*controlPlane{stock, operators, native} {
		if shared.Cluster != nil {
			shared.Stop()
		}
	}
}

func (c *controlPlane) start(ctx context.Context) (err error) {
	if c.Cluster != nil {
		return nil
	}
	c.options.Progress = os.Stderr
	if c.Cluster, err = cluster.Start(ctx, c.options); err != nil {
		return err
	}
	return c.Install(ctx, append(c.crds, cluster.Coscheduling)...)
}

// privatePlane starts a control plane, without any CRD, for one test alone.
func privatePlane(t testing.TB, options cluster.Options) *controlPlane {
	t.Helper()
	c, err := cluster.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return &controlPlane{Cluster: c}
}

// Package integration tests the real binary against a real control plane.
//
// Each test has a namespace, nodes and a Muster process of its own, and acts as
// the kubelet itself. Nodes belong to no namespace, so a test also has its control
// plane to itself, which it borrows from a pool.
//
// Tests run in parallel, as many at once as the pools have control planes. Creating
// a fixture calls t.Parallel, so only a test that leaves that to its subtests calls
// it itself. The time that "go test" reports includes the wait for a control plane;
// the log of each test says how long it used one.
//
// Tests whose names start with TestNative need the PodGroups of Kubernetes 1.37.
package integration

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"muster.dev/muster/test/cluster"
)

var version cluster.Version

func TestMain(m *testing.M) {
	var err error
	if version, err = cluster.ParseVersion(os.Getenv("MUSTER_TEST_KUBERNETES")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	stock.options.Version, operators.options.Version, allDeviceFeatures.options.Version = version, version, version

	// The pools limit how many tests run. Under Go's own limit, the tests that wait for
	// one pool would keep those of the others from running. The command line overrides this.
	if err := flag.Set("test.parallel", "10000"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	m.Run()
	for _, p := range []*pool{stock, operators, native, allDeviceFeatures} {
		p.stop()
	}
}

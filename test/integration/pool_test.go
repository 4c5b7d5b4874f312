package integration

import (
	"os"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"muster.dev/muster/test/cluster"
)

// Tests mostly wait, so these sizes keep two cores busy. Larger ones would only slow each test down.
var (
	// stock has no feature gate turned on.
	stock = newPool(4, cluster.Options{})
	// operators has the CRDs of other projects, but not their controllers.
	operators = newPool(1, cluster.Options{},
		cluster.Volcano, cluster.JobSet, cluster.TrainJob, cluster.LeaderWorkerSet, cluster.MPIJob, cluster.PyTorchJob, cluster.RayCluster, cluster.RayJob,
		cluster.RayService, cluster.TFJob, cluster.JAXJob, cluster.XGBoostJob, cluster.PaddleJob, cluster.SparkApplication,
		cluster.KueueWorkload)
	// native serves PodGroups and Workloads.
	native = newPool(1, cluster.Options{NativeGroups: true, FeatureGates: []string{"DRAWorkloadResourceClaims=true"}})
	// allDeviceFeatures has the parts of DRA that 1.37 has by default, and 1.34 only behind a gate.
	allDeviceFeatures = newPool(1, cluster.Options{FeatureGates: []string{
		"DRAExtendedResource=true", "DRADeviceTaints=true", "DRAPartitionableDevices=true", "DRAConsumableCapacity=true",
	}})

	// privatePlanes limits how many control planes of privatePlane run at once.
	privatePlanes = make(semaphore, 1)
)

// A planeSource gives a test a control plane, until the test ends.
type planeSource interface {
	acquire(t testing.TB) *controlPlane
}

// controlPlane is a cluster, with clients for objects of any kind.
type controlPlane struct {
	*cluster.Cluster
	dynamic dynamic.Interface
	mapper  *restmapper.DeferredDiscoveryRESTMapper
}

// startPlane starts a control plane, which the caller must stop.
func startPlane(t testing.TB, options cluster.Options, crds ...cluster.CRD) *controlPlane {
	t.Helper()
	options.Progress = os.Stderr
	c, err := cluster.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if len(crds) > 0 {
		if err := c.Install(t.Context(), crds...); err != nil {
			c.Stop()
			t.Fatal(err)
		}
	}
	return &controlPlane{
		Cluster: c,
		dynamic: dynamic.NewForConfigOrDie(c.Config),
		mapper:  restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery())),
	}
}

// acquire lets a fixture use a control plane that the test has already.
func (c *controlPlane) acquire(testing.TB) *controlPlane { return c }

// privatePlane makes the test parallel, and starts a control plane without any CRD for it alone.
func privatePlane(t testing.TB, options cluster.Options) *controlPlane {
	t.Helper()
	runInParallel(t)
	privatePlanes.holdDuring(t)
	plane := startPlane(t, options)
	t.Cleanup(plane.Stop)
	return plane
}

func runInParallel(t testing.TB) {
	if t, isTest := t.(*testing.T); isTest {
		t.Parallel()
	}
}

type semaphore chan struct{}

// holdDuring waits for a free place, and keeps it until the test ends.
func (s semaphore) holdDuring(t testing.TB) {
	s <- struct{}{}
	began := time.Now()
	t.Cleanup(func() {
		<-s
		if _, isTest := t.(*testing.T); isTest { // A benchmark would print this among its results.
			t.Logf("used a control plane for %.1fs", time.Since(began).Seconds())
		}
	})
}

// pool lends each of its control planes to one test at a time. It starts them as they are needed.
type pool struct {
	options cluster.Options
	crds    []cluster.CRD
	lent    semaphore

	mu   sync.Mutex
	idle []*controlPlane
}

// newPool returns a pool of control planes that have the coscheduling CRD, and any others that are given.
func newPool(size int, options cluster.Options, crds ...cluster.CRD) *pool {
	return &pool{options: options, crds: append(crds, cluster.Coscheduling), lent: make(semaphore, size)}
}

// acquire makes the test parallel, and waits for a control plane.
func (p *pool) acquire(t testing.TB) *controlPlane {
	t.Helper()
	runInParallel(t)
	return p.alone(t)
}

// alone returns a control plane without making the test parallel, so that no other test runs beside it.
// That is for a top-level test that needs much CPU, or must act within a short time.
func (p *pool) alone(t testing.TB) *controlPlane {
	t.Helper()
	p.lent.holdDuring(t)
	plane := p.takeIdle()
	if plane == nil {
		plane = startPlane(t, p.options, p.crds...)
	}
	t.Cleanup(func() {
		if t.Failed() { // It may have left objects that would fail the next test too.
			plane.Stop()
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, plane)
	})
	return plane
}

// takeIdle returns nil if no running control plane is free.
func (p *pool) takeIdle() (plane *controlPlane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 {
		plane, p.idle = p.idle[0], p.idle[1:]
	}
	return plane
}

// stop is called when all tests have ended.
func (p *pool) stop() {
	for _, plane := range p.idle {
		plane.Stop()
	}
}

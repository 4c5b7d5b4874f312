//go:build ecosystem

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

// These tests run real Spark, and only under "make test-spark".

const (
	// piFile is a job of two tasks.
	piFile = "local:///opt/spark/examples/src/main/python/pi.py"
	// sparkTimeout lets several JVMs start on a busy machine.
	sparkTimeout = 5 * time.Minute
	roomyNode    = "cpu=64 memory=256Gi gpu=8"
)

type sparkFixture struct {
	*fixture
	spark  *cluster.Spark
	driver *cluster.Process
	// executors are the pods of the driver.
	executors *podSet
}

func startSparkFixture(t *testing.T) *sparkFixture {
	t.Helper()
	f := newFixture(t, privatePlane(t, cluster.Options{Version: version, Kubelets: true}))
	f.timeout = sparkTimeout
	f.must(f.Install(f.ctx, cluster.SparkApplication))
	f.configure(musterProfile("driverTimeout: 1h")) // No test may pass because a hold has ended.
	f.startMuster()
	spark, err := f.NewSpark(f.namespace)
	f.must(err)
	return &sparkFixture{fixture: f, spark: spark, executors: &podSet{fixture: f, name: "executors"}}
}

// submit starts an application of piFile, and its driver.
func (f *sparkFixture) submit(properties ...string) *v1.Pod {
	f.t.Helper()
	f.must(f.spark.Submit(f.ctx, piFile, append(properties, "spark.kubernetes.container.image=spark", "spark.kubernetes.scheduler.name=muster")...))
	return f.startDriver()
}

func (f *sparkFixture) submitExample(name string) {
	f.t.Helper()
	f.must(f.spark.RunScript(f.ctx, sparkScript(name)))
	f.startDriver()
}

func (f *sparkFixture) startDriver() (pod *v1.Pod) {
	f.t.Helper()
	f.eventually(func() error {
		pods, err := f.Client.CoreV1().Pods(f.namespace).List(f.ctx, metav1.ListOptions{LabelSelector: "spark-role=driver", FieldSelector: "spec.nodeName!="})
		if f.must(err); len(pods.Items) != 1 {
			return fmt.Errorf("%d drivers are bound", len(pods.Items))
		}
		pod = &pods.Items[0]
		return nil
	})
	driver, err := f.spark.StartDriver(f.ctx, pod, "spark.kubernetes.executor.label."+setLabel+"="+f.executors.name)
	f.must(err)
	f.driver = driver
	f.t.Cleanup(func() {
		if driver.Kill(); f.t.Failed() {
			f.t.Logf("The driver's log ends:\n%s", driver.LogTail())
		}
	})
	return pod
}

// finishes runs the executors that are bound, and waits for the job's result.
func (f *sparkFixture) finishes() {
	f.t.Helper()
	bound, _ := f.executors.list()
	for i := range bound {
		executor, err := f.spark.StartExecutor(&bound[i])
		f.must(err)
		f.t.Cleanup(func() {
			if executor.Kill(); f.t.Failed() {
				f.t.Logf("An executor's log ends:\n%s", executor.LogTail())
			}
		})
	}
	f.eventually(func() error {
		if !f.driver.Exited() {
			return fmt.Errorf("the driver of %d executors still runs", len(bound))
		}
		return nil
	})
	if !strings.Contains(f.driver.Log(), "Pi is roughly 3.") {
		f.t.Error("the job has no result")
	}
}

func executorGang(minimum int) []string {
	const prefix = "spark.kubernetes.executor.label.muster.dev/"
	return []string{prefix + "gang=pi", fmt.Sprint(prefix, "min-count=", minimum)}
}

func TestRealSparkWithStaticAllocation(t *testing.T) {
	f := startSparkFixture(t)
	f.nodes(1, "cpu=4 memory=64Gi")
	f.submitExample("spark-submit")
	f.executors.waits(4, "Unschedulable", "no room for 4 pods")
	f.nodes(1, "cpu=1 memory=64Gi")
	f.executors.runs(4)
	f.finishes()
}

func TestRealSparkWithDynamicAllocation(t *testing.T) {
	f := startSparkFixture(t)
	f.nodes(1, roomyNode)
	f.submitExample("spark-submit-dynamic")
	f.executors.runs(4)
	f.finishes()
}

func TestRealSparkMakesOnlyTheExecutorsThatItsTasksNeed(t *testing.T) {
	f := startSparkFixture(t)
	f.nodes(1, roomyNode)
	f.submit(append(executorGang(4), "spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.shuffleTracking.enabled=true")...)
	f.executors.waits(2, "MembersMissing", "only 2 of 4", "spark.dynamicAllocation.minExecutors")
	f.staysIncomplete(2)
}

// staysIncomplete waits until the driver gives up on getting more executors.
func (f *sparkFixture) staysIncomplete(count int) {
	f.t.Helper()
	f.eventually(func() error {
		if !strings.Contains(f.driver.Log(), "Initial job has not accepted any resources") {
			return fmt.Errorf("the driver has not yet complained that it has none of its %d executors", count)
		}
		return nil
	})
	f.executors.waits(count, "MembersMissing")
}

func TestRealSparkMakesTheNextBatchWhileTheLastIsPending(t *testing.T) {
	f := startSparkFixture(t)
	f.nodes(1, roomyNode)
	f.submit(append(executorGang(24), "spark.executor.instances=24", "spark.kubernetes.allocation.batch.size=10")...)
	f.executors.runs(24)
}

func TestRealSparkStopsAtMaxPendingPods(t *testing.T) {
	f := startSparkFixture(t)
	f.nodes(1, roomyNode)
	f.submit(append(executorGang(24), "spark.executor.instances=24", "spark.kubernetes.allocation.maxPendingPods=12", "spark.scheduler.maxRegisteredResourcesWaitingTime=1s")...)
	f.executors.waits(12, "MembersMissing", "only 12 of 24", "spark.kubernetes.allocation.maxPendingPods")
	f.staysIncomplete(12)
}

// The test plays spark-operator, which passes sparkConf on, labels the pods, and gives the driver its owner in a pod template.
func TestRealSparkMakesThePodsThatItsApplicationWasReadAs(t *testing.T) {
	f := startSparkFixture(t)
	conf := map[string]string{
		"spark.kubernetes.scheduler.name": "muster", "spark.executor.instances": "3",
		"spark.driver.memory": "1100", "spark.executor.memory": "4G", "spark.executor.pyspark.memory": "300m",
		"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "100000000",
		"spark.executor.cores": "2", "spark.kubernetes.executor.request.cores": "1500m",
		"spark.executor.resource.gpu.amount": "2", "spark.executor.resource.gpu.vendor": "nvidia.com",
	}
	sparkConf, err := json.Marshal(conf)
	f.must(err)
	manifest := fmt.Sprintf(`{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: pi},
  spec: {type: Python, sparkVersion: 4.1.0, mainApplicationFile: %q, driver: {}, executor: {}, sparkConf: %s}}`, piFile, sparkConf)
	f.apply("%s", manifest)

	template, err := json.Marshal(v1.PodTemplateSpec{
		ObjectMeta: f.owner("sparkapplication/pi").of(""), Spec: v1.PodSpec{Containers: []v1.Container{{Name: "spark-kubernetes-driver"}}},
	})
	f.must(err)
	templateFile := filepath.Join(t.TempDir(), "driver.json")
	f.must(os.WriteFile(templateFile, template, 0o600))
	properties := []string{"spark.kubernetes.driver.podTemplateFile=" + templateFile, "spark.kubernetes.executor.label.sparkoperator.k8s.io/app-name=pi"}
	for key, value := range conf {
		properties = append(properties, key+"="+value)
	}

	// The executors can only start in the room that is held for them.
	f.nodes(1, "cpu=64 memory=256Gi gpu=6")
	driver := f.submit(properties...)
	f.executors.runs(3)
	f.event("SparkApplication/pi", "GangStarted", "executors")
	executors, _ := f.executors.list()
	var cpu, memory int64
	for _, pod := range append(executors, *driver) {
		requested := pod.Spec.Containers[0].Resources.Requests
		cpu, memory = cpu+requested.Cpu().MilliValue(), memory+requested.Memory().Value()
	}

	// A second such application fits on a node of exactly that size, and on none that is smaller.
	another := f.plugin().reading(strings.Replace(manifest, "name: pi", "name: another", 1))
	f.kubectl("cordon", "n1")
	for _, short := range []struct{ cpu, memory, gpu int64 }{{cpu: 1}, {memory: 1}, {gpu: 1}} {
		node := f.nodes(1, fmt.Sprintf("cpu=%dm memory=%d gpu=%d", cpu-short.cpu, memory-short.memory, 6-short.gpu))
		another.says("fit -f -", 2, "would wait")
		f.kubectl("cordon", node)
	}
	f.nodes(1, fmt.Sprintf("cpu=%dm memory=%d gpu=6", cpu, memory))
	another.says("fit -f -", 0, "would start now")
}

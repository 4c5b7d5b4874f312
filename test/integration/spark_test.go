package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

// sparkApplication makes the group and the driver of a Spark application of three executors.
func (f *fixture) sparkApplication(name string) (driver *podSet) {
	f.t.Helper()
	f.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %s}, spec: {minMember: 1, minResources: {cpu: 4}}}`, name)
	return f.pods(name, 1, inCoschedulingGroup(name))
}

func (f *fixture) executors(app string, count int) *podSet {
	f.t.Helper()
	return f.pods(app+"-exec", count, inCoschedulingGroup(app))
}

func TestDriversThatWouldFillTheClusterStartOnlyWithRoomForTheirExecutors(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=5")
	var drivers []*podSet
	for i := range 10 {
		drivers = append(drivers, f.sparkApplication(fmt.Sprint("app", i)))
	}
	drivers[0].runs(1)
	drivers[1].runs(1)
	for _, driver := range drivers[2:] {
		driver.waits(1, "Unschedulable", "no room for its minResources (cpu: 4)")
	}
	others := f.pods("others", 3)
	others.waitsPartlyBound(2, 1, "Unschedulable", "room held for gang")

	// The executors come in batches, and later shrink.
	executors := f.executors("app0", 2)
	executors.runs(2)
	executors.add(1)
	executors.runs(3)
	f.executors("app1", 3).runs(3)
	f.remove("app0-exec-2")
	others.runs(3)
}

func TestRoomForExecutorsThatNeverComeIsGivenUp(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("driverTimeout: 5s"))
	f.startMuster()
	f.nodes(1, "cpu=4")
	f.example("spark")
	f.event("PodGroup/pi-pg", "GangStarted")
	others := f.pods("others", 3)
	f.event("Pod/others-0", "FailedScheduling", "room held for gang")
	others.runs(3)
}

func sparkScript(name string) string {
	return filepath.Join(cluster.Root(), "manifests", "examples", "operators", name+".sh")
}

// submittedBy returns the labels that Spark gives the executors of an example script.
func (f *fixture) submittedBy(name string) []podOption {
	f.t.Helper()
	script, err := os.ReadFile(sparkScript(name))
	f.must(err)
	labels := []podOption{label("spark-role", "executor")}
	for _, match := range regexp.MustCompile(`executor\.label\.(\S+)="?(\w+)`).FindAllStringSubmatch(string(script), -1) {
		labels = append(labels, label(match[1], match[2]))
	}
	return labels
}

func TestExecutorsOfPlainSparkSubmitAreAGangWithoutTheirDriver(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=5")
	f.pods("driver", 1).runs(1)
	executors := f.pods("executors", 2, append(f.submittedBy("spark-submit"), f.owner("pod/driver-0").owns)...)
	executors.waits(2, "MembersMissing", "only 2 of 4")
	executors.add(2)
	executors.runs(4)
	f.remove("executors-2", "executors-3")
	executors.runs(2)
}

func TestSparkExecutorsThatAreTooFewAreToldOfDynamicAllocation(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=5")
	executors := f.pods("executors", 2, f.submittedBy("spark-submit-dynamic")...)
	executors.waits(2, "MembersMissing", "only 2 of 4", "with dynamic allocation, spark.dynamicAllocation.minExecutors", "docs/recipes/spark.md")
	if _, err := os.Stat(filepath.Join(cluster.Root(), "docs", "recipes", "spark.md")); err != nil {
		t.Error(err)
	}
	executors.add(2)
	executors.runs(4)
	executors.add(1)
	executors.runs(5)

	f.pods("driver", 1, label("spark-role", "driver"), inGang("whole", 5)).waits(1, "MembersMissing", "put only the executors in the gang")
}

func TestSparkExecutorsMayComeInBatchesSmallerThanTheirMinimum(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=24")
	executors := f.pods("executors", 10, label("spark-role", "executor"), inGang("pi", 24))
	executors.waits(10, "MembersMissing", "only 10 of 24", "spark.kubernetes.allocation.maxPendingPods")
	executors.add(10)
	executors.add(4)
	executors.runs(24)
}

func TestKubectlKnowsThatAnOverdueDriverMayStartAlone(t *testing.T) {
	f := newFixture(t)
	f.startMuster().Kill() // That has built kubectl muster. The driver stays pending.
	f.nodes(1, "cpu=2")
	f.sparkApplication("app")
	f.plugin().says("why app", 0, "no room for its minResources (cpu: 4). After 2m0s, its first pod may start without the rest")

	f.configure(musterProfile("driverTimeout: 1s"))
	config := strings.Replace(f.flags[len(f.flags)-1], "--config", "--scheduler-config", 1)
	f.eventually(func() error {
		_, err := f.plugin(config).check("why app", 0, "Fits on: n1")
		return err
	})
}

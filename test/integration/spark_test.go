package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"muster.dev/muster/test/cluster"
)

// application makes the group and the driver of a Spark application of three executors.
func (s *story) application(name string) (driver *crew) {
	s.t.Helper()
	s.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %s}, spec: {minMember: 1, minResources: {cpu: 4}}}`, name)
	return s.pods(name, 1, inCoschedulingGroup(name))
}

func (s *story) executors(application string, count int) *crew {
	s.t.Helper()
	return s.pods(application+"-exec", count, inCoschedulingGroup(application))
}

func TestDriversThatWouldFillTheClusterStartOnlyWithRoomForTheirExecutors(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=5")
	var drivers []*crew
	for i := range 10 {
		drivers = append(drivers, s.application(fmt.Sprint("app", i)))
	}
	drivers[0].runs(1)
	drivers[1].runs(1)
	for _, driver := range drivers[2:] {
		driver.waits(1, "Unschedulable", "no room for its minResources (cpu: 4)")
	}
	others := s.pods("others", 3)
	others.waitsBeside(2, 1, "Unschedulable", "room held for gang")

	// The executors come in batches, and later shrink.
	executors := s.executors("app0", 2)
	executors.runs(2)
	executors.add(1)
	executors.runs(3)
	s.executors("app1", 3).runs(3)
	s.remove("app0-exec-2")
	others.runs(3)
}

func TestRoomForExecutorsThatNeverComeIsGivenUp(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("driverTimeout: 5s"))
	s.startMuster()
	s.nodes(1, "cpu=4")
	s.example("spark")
	s.event("PodGroup/pi-pg", "GangStarted")
	others := s.pods("others", 3)
	s.event("Pod/others-0", "FailedScheduling", "room held for gang")
	others.runs(3)
}

func TestOverdueDriversGoOneAtATimeSoThatAnAutoscalerSeesExecutors(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("driverTimeout: 3s"))
	s.startMuster()
	s.nodes(1, "cpu=3")
	first, second := s.application("first"), s.application("second")
	first.runs(1)
	executors := s.executors("first", 3)
	executors.waitsBeside(2, 1, "Unschedulable")

	// The second driver would fit here, but the first application still lacks room.
	s.nodes(1, "cpu=500m")
	s.remove("second-0")
	second.add(1, asks("cpu=500m"))
	for _, name := range []string{"proof1", "proof2", "proof3", "proof4"} {
		s.pods(name, 1, inGang(name, 2)).waits(1, "MembersMissing") // Each takes a second.
	}
	second.waits(1, "Unschedulable")

	s.nodes(1, "cpu=1")
	executors.runs(3)
	second.runs(1)
}

func TestExecutorsOfPlainSparkSubmitAreAGangWithoutTheirDriver(t *testing.T) {
	script, err := os.ReadFile(filepath.Join(cluster.Root(), "manifests", "examples", "operators", "spark-submit.sh"))
	if err != nil {
		t.Fatal(err)
	}
	var labels []podOption
	for _, match := range regexp.MustCompile(`executor\.label\.(\S+)="?(\w+)`).FindAllStringSubmatch(string(script), -1) {
		labels = append(labels, label(match[1], match[2]))
	}
	s := begin(t)
	s.nodes(1, "cpu=5")
	s.pods("driver", 1).runs(1)
	executors := s.pods("executors", 2, append(labels, s.owner("pod/driver-0").owns)...)
	executors.waits(2, "MembersMissing", "only 2 of 4")
	executors.add(2)
	executors.runs(4)
	s.remove("executors-2", "executors-3")
	executors.runs(2)
}

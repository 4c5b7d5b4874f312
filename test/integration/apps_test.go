package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

func serving(name string, options []podOption) v1.PodTemplateSpec {
	t := template(name, options)
	t.Spec.RestartPolicy = v1.RestartPolicyAlways
	return t
}

func (s *story) statefulSet(meta metav1.ObjectMeta, replicas int32, policy appsv1.PodManagementPolicyType, options ...podOption) *crew {
	s.t.Helper()
	_, err := s.Client.AppsV1().StatefulSets(s.namespace).Create(s.ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, PodManagementPolicy: policy, Selector: crewSelector(meta.Name), Template: serving(meta.Name, options),
	}}, metav1.CreateOptions{})
	s.must(err)
	return &crew{story: s, name: meta.Name}
}

func (s *story) deployment(name string, replicas int32, keys map[string]string, options ...podOption) *crew {
	s.t.Helper()
	_, err := s.Client.AppsV1().Deployments(s.namespace).Create(s.ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: keys},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: crewSelector(name), Template: serving(name, options)},
	}, metav1.CreateOptions{})
	s.must(err)
	return &crew{story: s, name: name}
}

// becomes plays the kubelet until the crew has so many pods, all ready and asking for that CPU.
func (c *crew) becomes(count int, cpu string) {
	c.t.Helper()
	c.eventually(func() error {
		pods, err := c.Client.CoreV1().Pods(c.namespace).List(c.ctx, metav1.ListOptions{LabelSelector: crewLabel + "=" + c.name})
		c.must(err)
		done := 0
		for _, pod := range pods.Items {
			switch {
			case pod.DeletionTimestamp != nil:
				_ = c.Client.CoreV1().Pods(c.namespace).Delete(c.ctx, pod.Name, metav1.DeleteOptions{
					GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
				})
			case pod.Spec.NodeName != "" && !podutil.IsPodReady(&pod):
				pod.Status.Phase = v1.PodRunning
				podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
				_, _ = c.Client.CoreV1().Pods(c.namespace).UpdateStatus(c.ctx, &pod, metav1.UpdateOptions{}) // The next round repeats what conflicts.
			case pod.Spec.NodeName != "" && pod.Spec.Containers[0].Resources.Limits.Cpu().String() == cpu:
				done++
			}
		}
		if done != count || len(pods.Items) != count {
			return fmt.Errorf("%d of %d pods are ready with cpu %s, want %d: %q", done, len(pods.Items), cpu, count, conditions(pods.Items))
		}
		return nil
	})
}

func TestParallelStatefulSetOutlivesItsPodsAndFollowsItsSize(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	db := s.statefulSet(metav1.ObjectMeta{Name: "db"}, 3, appsv1.ParallelPodManagement)
	db.waits(3, "Unschedulable", `Gang "db" (StatefulSet)`, "label the StatefulSet muster.dev/min-count=1")
	s.nodes(1, "cpu=1")
	db.runs(3)

	s.kubectl("cordon", "n3")
	for _, pod := range []string{"db-0", "db-1", "db-2"} {
		s.terminate(pod)
	}
	s.remove("db-0", "db-1", "db-2")
	db.waits(3, "Unschedulable")
	s.kubectl("uncordon", "n3")
	db.runs(3)

	s.kubectl("scale", "statefulset", "db", "--replicas=0")
	db.becomes(0, "1")
	s.kubectl("scale", "statefulset", "db", "--replicas=5")
	db.waits(5, "Unschedulable")
	s.nodes(1, "cpu=2")
	db.runs(5)
}

func TestOrderedStatefulSetIsNoGangAndIsToldWhy(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	const why = "only once the one before is ready; give it podManagementPolicy: Parallel"
	s.statefulSet(metav1.ObjectMeta{Name: "plain"}, 3, appsv1.OrderedReadyPodManagement).becomes(3, "1")
	s.statefulSet(metav1.ObjectMeta{Name: "asks", Labels: minCount("all")}, 3, appsv1.OrderedReadyPodManagement).waits(1, "InvalidValue", why)
	s.statefulSet(metav1.ObjectMeta{Name: "joins"}, 3, appsv1.OrderedReadyPodManagement, inGang("db", 3)).waits(1, "MembersMissing", why)
}

func TestDeploymentIsAGangOnlyIfItAsks(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=2")
	s.deployment("asks", 3, minCount("all")).waits(3, "Unschedulable", `Gang "asks" (Deployment)`)
	s.deployment("plain", 3, nil).runs(2)
}

func TestRollingUpdateGetsThrough(t *testing.T) {
	for kind, create := range map[string]func(s *story, options ...podOption) *crew{
		"statefulset": func(s *story, options ...podOption) *crew {
			s.kubectl("create", "configmap", "operator")
			return s.statefulSet(s.owner("configmap/operator").of("app"), 4, appsv1.ParallelPodManagement, options...)
		},
		"deployment": func(s *story, options ...podOption) *crew { return s.deployment("app", 4, minCount("all"), options...) },
	} {
		t.Run(kind+" that runs", func(t *testing.T) {
			s := begin(t)
			s.nodes(4, "cpu=2")
			app := create(s, asks("cpu=2"))
			app.becomes(4, "2")
			s.kubectl("set", "resources", kind, "app", "--limits=cpu=1500m")
			app.becomes(4, "1500m")
		})
		t.Run(kind+" whose template turns the gang on", func(t *testing.T) {
			s := begin(t)
			s.nodes(4, "cpu=2")
			app := create(s, asks("cpu=2"), label("muster.dev/min-count", "1"))
			app.becomes(4, "2")
			s.kubectl("patch", kind, "app", `--patch={"spec": {"template": {"metadata": {"labels": {"muster.dev/min-count": null}},
			  "spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "1500m"}}}]}}}}`)
			app.becomes(4, "1500m")
		})
		t.Run(kind+" whose old pods fit nowhere", func(t *testing.T) {
			s := begin(t)
			s.nodes(4, "cpu=2")
			app := create(s, asks("cpu=99"))
			app.waits(4, "Unschedulable")
			s.kubectl("set", "resources", kind, "app", "--limits=cpu=2")
			app.becomes(4, "2")
		})
	}
}

func TestKeyThatIsRemovedFromADeploymentIsGone(t *testing.T) {
	s := prepare(t)
	s.nodes(1, "cpu=2")
	web := s.deployment("web", 3, nil)
	s.kubectl("annotate", "deployment", "web", "muster.dev/min-count=all")
	s.settled(1, "replicasets", `.metadata.annotations.muster\.dev/min-count`)
	s.startMuster()
	web.waits(3, "Unschedulable", `Gang "web"`)
	s.kubectl("annotate", "deployment", "web", "muster.dev/min-count-")
	web.runs(2)
}

func TestNativeWorkloadLetsTheRolloutOfADeploymentThrough(t *testing.T) {
	s := begin(t, native)
	s.nodes(4, "cpu=2")
	s.workload("four", "{name: pods, "+gangPolicy(4)+"}")
	web := s.deployment("web", 4, map[string]string{"muster.dev/workload": "four"}, asks("cpu=2"))
	web.becomes(4, "2")
	s.kubectl("set", "resources", "deployment", "web", "--limits=cpu=1500m")
	web.becomes(4, "1500m")
}

func TestRunsOfACronJobAreSeparateGangs(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=3")
	s.apply(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "@daily", jobTemplate: {spec: {parallelism: 2, completions: 2, template: {
	  metadata: {labels: {crew: nightly}},
	  spec: {schedulerName: muster, restartPolicy: Never, containers: [{name: main, image: busybox, resources: {limits: {cpu: 1}}}]}}}}}}`)
	nightly := s.pods("nightly", 0)
	s.kubectl("create", "job", "monday", "--from=cronjob/nightly")
	nightly.runs(2)
	s.kubectl("create", "job", "tuesday", "--from=cronjob/nightly")
	nightly.waitsBeside(2, 2, "Unschedulable", `Gang "tuesday" (Job)`)
}

func TestSourceThatIsTurnedOffDeclaresNothing(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("disabledSources: [statefulset]"))
	s.startMuster()
	s.nodes(1, "cpu=2")
	s.job("job", 3, 3, nil).waits(3, "Unschedulable")
	s.statefulSet(metav1.ObjectMeta{Name: "db"}, 3, appsv1.ParallelPodManagement).runs(2)
}

package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

func serviceTemplate(name string, options []podOption) v1.PodTemplateSpec {
	t := template(name, options)
	t.Spec.RestartPolicy = v1.RestartPolicyAlways
	return t
}

func (f *fixture) statefulSet(meta metav1.ObjectMeta, replicas int32, policy appsv1.PodManagementPolicyType, options ...podOption) *podSet {
	f.t.Helper()
	_, err := f.Client.AppsV1().StatefulSets(f.namespace).Create(f.ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, PodManagementPolicy: policy, Selector: setSelector(meta.Name), Template: serviceTemplate(meta.Name, options),
	}}, metav1.CreateOptions{})
	f.must(err)
	return &podSet{fixture: f, name: meta.Name}
}

func (f *fixture) deployment(name string, replicas int32, keys map[string]string, options ...podOption) *podSet {
	f.t.Helper()
	_, err := f.Client.AppsV1().Deployments(f.namespace).Create(f.ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: keys},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: setSelector(name), Template: serviceTemplate(name, options)},
	}, metav1.CreateOptions{})
	f.must(err)
	return &podSet{fixture: f, name: name}
}

// becomesReady acts as the kubelet until the set has count pods, all ready and with that CPU limit.
func (p *podSet) becomesReady(count int, cpu string) {
	p.t.Helper()
	p.eventually(func() error {
		pods, err := p.Client.CoreV1().Pods(p.namespace).List(p.ctx, metav1.ListOptions{LabelSelector: setLabel + "=" + p.name})
		p.must(err)
		done := 0
		for _, pod := range pods.Items {
			switch {
			case pod.DeletionTimestamp != nil:
				_ = p.Client.CoreV1().Pods(p.namespace).Delete(p.ctx, pod.Name, metav1.DeleteOptions{
					GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
				})
			case pod.Spec.NodeName != "" && !podutil.IsPodReady(&pod):
				pod.Status.Phase = v1.PodRunning
				podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
				_, _ = p.Client.CoreV1().Pods(p.namespace).UpdateStatus(p.ctx, &pod, metav1.UpdateOptions{}) // After a conflict, the next poll tries again.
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
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	db := f.statefulSet(metav1.ObjectMeta{Name: "db"}, 3, appsv1.ParallelPodManagement)
	db.waits(3, "Unschedulable", `Gang "db" (StatefulSet)`, "label the StatefulSet muster.dev/min-count=1")
	f.nodes(1, "cpu=1")
	db.runs(3)

	f.kubectl("cordon", "n3")
	for _, pod := range []string{"db-0", "db-1", "db-2"} {
		f.terminate(pod)
	}
	f.remove("db-0", "db-1", "db-2")
	db.waits(3, "Unschedulable")
	f.kubectl("uncordon", "n3")
	db.runs(3)

	f.kubectl("scale", "statefulset", "db", "--replicas=0")
	db.becomesReady(0, "1")
	f.kubectl("scale", "statefulset", "db", "--replicas=5")
	db.waits(5, "Unschedulable")
	f.nodes(1, "cpu=2")
	db.runs(5)
}

func TestOrderedStatefulSetIsNoGangAndIsToldWhy(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	const why = "only once the one before is ready; give it podManagementPolicy: Parallel"
	f.statefulSet(metav1.ObjectMeta{Name: "plain"}, 3, appsv1.OrderedReadyPodManagement).becomesReady(3, "1")
	f.statefulSet(metav1.ObjectMeta{Name: "asks", Labels: minCount("all")}, 3, appsv1.OrderedReadyPodManagement).waits(1, "InvalidValue", why)
	f.statefulSet(metav1.ObjectMeta{Name: "joins"}, 3, appsv1.OrderedReadyPodManagement, inGang("db", 3)).waits(1, "MembersMissing", why)
}

func TestDeploymentIsAGangOnlyIfItAsks(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	f.deployment("asks", 3, minCount("all")).waits(3, "Unschedulable", `Gang "asks" (Deployment)`)
	f.deployment("plain", 3, nil).runs(2)
}

func TestRollingUpdateGetsThrough(t *testing.T) {
	t.Parallel()
	for kind, create := range map[string]func(f *fixture, options ...podOption) *podSet{
		"statefulset": func(f *fixture, options ...podOption) *podSet {
			f.kubectl("create", "configmap", "operator")
			return f.statefulSet(f.owner("configmap/operator").of("app"), 4, appsv1.ParallelPodManagement, options...)
		},
		"deployment": func(f *fixture, options ...podOption) *podSet {
			return f.deployment("app", 4, minCount("all"), options...)
		},
	} {
		t.Run(kind+" that runs", func(t *testing.T) {
			f := startFixture(t)
			f.nodes(4, "cpu=2")
			app := create(f, requests("cpu=2"))
			app.becomesReady(4, "2")
			f.kubectl("set", "resources", kind, "app", "--limits=cpu=1500m")
			app.becomesReady(4, "1500m")
		})
		t.Run(kind+" whose template turns the gang on", func(t *testing.T) {
			f := startFixture(t)
			f.nodes(4, "cpu=2")
			app := create(f, requests("cpu=2"), label("muster.dev/min-count", "1"))
			app.becomesReady(4, "2")
			f.kubectl("patch", kind, "app", `--patch={"spec": {"template": {"metadata": {"labels": {"muster.dev/min-count": null}},
			  "spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "1500m"}}}]}}}}`)
			app.becomesReady(4, "1500m")
		})
		t.Run(kind+" whose old pods fit nowhere", func(t *testing.T) {
			f := startFixture(t)
			f.nodes(4, "cpu=2")
			app := create(f, requests("cpu=99"))
			app.waits(4, "Unschedulable")
			f.kubectl("set", "resources", kind, "app", "--limits=cpu=2")
			app.becomesReady(4, "2")
		})
	}
}

func TestKeyThatIsRemovedFromADeploymentIsGone(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=2")
	web := f.deployment("web", 3, nil)
	f.kubectl("annotate", "deployment", "web", "muster.dev/min-count=all")
	f.fieldIsSet(1, "replicasets", `.metadata.annotations.muster\.dev/min-count`)
	f.startMuster()
	web.waits(3, "Unschedulable", `Gang "web"`)
	f.kubectl("annotate", "deployment", "web", "muster.dev/min-count-")
	web.runs(2)
}

func TestNativeWorkloadLetsTheRolloutOfADeploymentThrough(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(4, "cpu=2")
	f.workload("four", "{name: pods, "+gangPolicy(4)+"}")
	web := f.deployment("web", 4, map[string]string{"muster.dev/workload": "four"}, requests("cpu=2"))
	web.becomesReady(4, "2")
	f.kubectl("set", "resources", "deployment", "web", "--limits=cpu=1500m")
	web.becomesReady(4, "1500m")
}

func TestRunsOfACronJobAreSeparateGangs(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=3")
	f.apply(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "@daily", jobTemplate: {spec: {parallelism: 2, completions: 2, template: {
	  metadata: {labels: {set: nightly}},
	  spec: {schedulerName: muster, restartPolicy: Never, containers: [{name: main, image: busybox, resources: {limits: {cpu: 1}}}]}}}}}}`)
	nightly := f.pods("nightly", 0)
	f.kubectl("create", "job", "monday", "--from=cronjob/nightly")
	nightly.runs(2)
	f.kubectl("create", "job", "tuesday", "--from=cronjob/nightly")
	nightly.waitsPartlyBound(2, 2, "Unschedulable", `Gang "tuesday" (Job)`)
}

func TestSourceThatIsTurnedOffDeclaresNothing(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("disabledSources: [statefulset]"))
	f.startMuster()
	f.nodes(1, "cpu=2")
	f.job("job", 3, 3, nil).waits(3, "Unschedulable")
	f.statefulSet(metav1.ObjectMeta{Name: "db"}, 3, appsv1.ParallelPodManagement).runs(2)
}

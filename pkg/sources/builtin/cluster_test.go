package builtin

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

const namespace = "team"

var epoch = time.Unix(1_700_000_000, 0)

type object interface {
	runtime.Object
	metav1.Object
}

type objects = []object

// watched are the kinds that are read through the dynamic client.
var watched = map[string][]string{
	"scheduling.k8s.io/v1":          {"PriorityClass"},
	"scheduling.k8s.io/v1beta1":     {"PodGroup", "Workload"},
	"scheduling.k8s.io/v1alpha3":    {"CompositePodGroup"},
	"scheduling.x-k8s.io/v1alpha1":  {"PodGroup"},
	"scheduling.volcano.sh/v1beta1": {"PodGroup"},
	"kueue.x-k8s.io/v1beta2":        {"Workload"},
	"jobset.x-k8s.io/v1alpha2":      {"JobSet"},
	"trainer.kubeflow.org/v1alpha1": {"TrainJob"},
	"leaderworkerset.x-k8s.io/v1":   {"LeaderWorkerSet"},
	"kubeflow.org/v2beta1":          {"MPIJob"},
	"kubeflow.org/v1":               {"PyTorchJob", "TFJob", "JAXJob", "XGBoostJob", "PaddleJob", "MPIJob"},
	"sparkoperator.k8s.io/v1beta2":  {"SparkApplication"},
	"ray.io/v1":                     {"RayCluster", "RayJob", "RayService"},
}

// cluster is the built-in sources on fake clients.
type cluster struct {
	*sources.Chain
	t         testing.TB
	informers informers.SharedInformerFactory
	client    *fake.Clientset
	dynamic   *dynamicfake.FakeDynamicClient

	mu      sync.Mutex
	changed []watch.Key
}

// start returns a cluster whose caches are filled. It needs a synctest bubble.
func start(t *testing.T, existing ...object) *cluster {
	t.Helper()
	c := newCluster(t, existing...)
	if synctest.Wait(); c.HasSynced() {
		t.Fatal("synced before any Job was read")
	}
	c.informers.Start(t.Context().Done())
	if synctest.Wait(); !c.HasSynced() {
		t.Fatal("not synced")
	}
	return c
}

func newCluster(t testing.TB, existing ...object) *cluster {
	t.Helper()
	lists := map[schema.GroupVersionResource]string{}
	for apiVersion, kinds := range watched {
		for _, kind := range kinds {
			resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
			lists[resource] = kind + "List"
		}
	}
	c := &cluster{t: t, client: fake.NewSimpleClientset(), dynamic: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)}
	for _, o := range existing {
		c.store(o)
	}
	c.informers = informers.NewSharedInformerFactory(c.client, 0)
	env := sources.Env{Dynamic: c.dynamic, Informers: c.informers, Changed: func(key watch.Key) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.changed = append(c.changed, key)
	}}
	factories, err := Sources()
	must(t, err)
	c.Chain, err = sources.NewChain(klog.NewContext(t.Context(), klog.Logger{}), env, func(p *v1.Pod) bool { return p.Spec.SchedulerName == "muster" }, factories...)
	must(t, err)
	return c
}

// put creates or updates an object, and returns once the caches have it.
func (c *cluster) put(o object) {
	c.t.Helper()
	c.store(o)
	synctest.Wait()
}

func (c *cluster) store(o object) {
	c.t.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(o.GetObjectKind().GroupVersionKind())
	tracker := c.client.Tracker()
	if watched[o.GetObjectKind().GroupVersionKind().GroupVersion().String()] != nil {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		must(c.t, err)
		tracker, o = c.dynamic.Tracker(), &unstructured.Unstructured{Object: content}
	}
	if tracker.Update(resource, o, o.GetNamespace()) != nil {
		must(c.t, tracker.Create(resource, o, o.GetNamespace()))
	}
}

// wakes puts an object, and reports whether the pod would be resolved anew.
func (c *cluster) wakes(p *v1.Pod, o object) bool {
	dependencies := c.Resolve(p).Dependencies
	c.mu.Lock()
	c.changed = nil
	c.mu.Unlock()
	c.put(o)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.changed, func(key watch.Key) bool { return slices.Contains(dependencies, key) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An edit changes an object from its default.
type edit func(object)

// build gives an object its identity. Its UID is its name.
func build[T object](o T, apiVersion, kind, name string, edits []edit) T {
	o.GetObjectKind().SetGroupVersionKind((&metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}).GroupVersionKind())
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetUID(types.UID(name))
	o.SetCreationTimestamp(metav1.NewTime(epoch))
	for _, apply := range edits {
		apply(o)
	}
	return o
}

func pod(edits ...edit) *v1.Pod {
	return build(&v1.Pod{Spec: v1.PodSpec{SchedulerName: "muster"}}, "v1", "Pod", "pod", edits)
}

// trainJob has no completions if they are zero.
func trainJob(parallelism, completions int32, edits ...edit) *batchv1.Job {
	job := &batchv1.Job{Spec: batchv1.JobSpec{Parallelism: &parallelism}}
	if completions > 0 {
		job.Spec.Completions = &completions
	}
	return build(job, "batch/v1", "Job", "train", edits)
}

// policy is basic for a minimum of zero.
func policy(minimum int32) scheduling.PodGroupSchedulingPolicy {
	if minimum == 0 {
		return scheduling.PodGroupSchedulingPolicy{Basic: &scheduling.BasicSchedulingPolicy{}}
	}
	return scheduling.PodGroupSchedulingPolicy{Gang: &scheduling.GangSchedulingPolicy{MinCount: minimum}}
}

func nativeGroup(minimum int32, edits ...edit) *scheduling.PodGroup {
	group := &scheduling.PodGroup{Spec: scheduling.PodGroupSpec{SchedulingPolicy: policy(minimum), Priority: new(int32(0))}}
	return build(group, "scheduling.k8s.io/v1beta1", "PodGroup", "native", edits)
}

func sigGroup(minimum int32, edits ...edit) *v1alpha1.PodGroup {
	return build(&v1alpha1.PodGroup{Spec: v1alpha1.PodGroupSpec{MinMember: minimum}}, "scheduling.x-k8s.io/v1alpha1", "PodGroup", "sig", edits)
}

func template(name string, minimum int32) scheduling.PodGroupTemplate {
	return scheduling.PodGroupTemplate{Name: name, SchedulingPolicy: policy(minimum)}
}

func newWorkload(templates ...scheduling.PodGroupTemplate) *scheduling.Workload {
	return build(&scheduling.Workload{Spec: scheduling.WorkloadSpec{PodGroupTemplates: templates}}, "scheduling.k8s.io/v1beta1", "Workload", "pattern", nil)
}

func urgentWorkload() *scheduling.Workload {
	return newWorkload(scheduling.PodGroupTemplate{Name: "workers", SchedulingPolicy: policy(3), PriorityClassName: "urgent"})
}

func urgentClass() *schedulingv1.PriorityClass {
	return build(&schedulingv1.PriorityClass{Value: 100}, "scheduling.k8s.io/v1", "PriorityClass", "urgent", []edit{inNamespace("")})
}

func label(key, value string) edit {
	return func(o object) {
		if o.GetLabels() == nil {
			o.SetLabels(map[string]string{})
		}
		o.GetLabels()[key] = value
	}
}

func ownedBy(owner object) edit {
	return func(o object) {
		o.SetOwnerReferences(append(o.GetOwnerReferences(), *metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())))
	}
}

func boundAt(when time.Time) edit {
	return func(o object) {
		p := o.(*v1.Pod)
		p.Spec.NodeName = "node"
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(when)}}
	}
}

func inNamespace(name string) edit { return func(o object) { o.SetNamespace(name) } }
func minCount(value string) edit   { return label("muster.dev/min-count", value) }
func remade(o object)              { o.SetUID(o.GetUID() + "-2") }
func deleting(o object)            { o.SetDeletionTimestamp(new(metav1.NewTime(epoch))) }
func suspended(o object)           { o.(*batchv1.Job).Spec.Suspend = new(true) }

func inNative(o object) {
	o.(*v1.Pod).Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: new("native")}
}

var (
	inSig     = label("scheduling.x-k8s.io/pod-group", "sig")
	inPattern = label("muster.dev/workload", "pattern")
	inRing    = label("muster.dev/gang", "ring")
	ofTrain   = ownedBy(trainJob(1, 1))
)

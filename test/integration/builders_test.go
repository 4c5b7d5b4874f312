package integration

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

// setLabel is the label whose value names the podSet that a pod belongs to.
const setLabel = "set"

// resources parses "cpu=2 gpu=4".
func resources(list string) v1.ResourceList {
	parsed := v1.ResourceList{}
	for item := range strings.FieldsSeq(list) {
		name, quantity, _ := strings.Cut(item, "=")
		if name == "gpu" {
			name = "nvidia.com/gpu"
		}
		parsed[v1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return parsed
}

type nodeOption func(*v1.Node)

func nodeLabel(key, value string) nodeOption {
	return func(n *v1.Node) { n.Labels[key] = value }
}

func tainted(n *v1.Node) {
	n.Spec.Taints = []v1.Taint{{Key: "reserved", Effect: v1.TaintEffectNoSchedule}}
}

// nodes adds nodes, named n1, n2 and so on, and returns the name of the last.
// If Muster runs, it has seen them on return.
func (f *fixture) nodes(count int, size string, options ...nodeOption) (name string) {
	f.t.Helper()
	for range count {
		f.nodeCount++
		name = fmt.Sprintf("n%d", f.nodeCount)
		node := cluster.Node(name, resources(size))
		for _, option := range options {
			option(node)
		}
		_, err := f.Client.CoreV1().Nodes().Create(f.ctx, node, metav1.CreateOptions{})
		f.must(err)
	}
	if f.muster != nil && !f.muster.Exited() {
		f.metricReaches(`scheduler_event_handling_duration_seconds_count{event="NodeAdd"}`, float64(f.nodeCount))
	}
	return name
}

// A podOption changes the default pod, which asks Muster for one CPU.
type podOption func(*v1.PodTemplateSpec)

func template(set string, options []podOption) v1.PodTemplateSpec {
	t := v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{setLabel: set}, Annotations: map[string]string{}},
		Spec: v1.PodSpec{
			SchedulerName: "muster",
			RestartPolicy: v1.RestartPolicyNever,
			Containers:    []v1.Container{{Name: "main", Image: "busybox"}},
		},
	}
	for _, option := range append([]podOption{requests("cpu=1")}, options...) {
		option(&t)
	}
	return t
}

func requests(list string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources = v1.ResourceRequirements{Limits: resources(list)}
	}
}

func label(key, value string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Labels[key] = value }
}

func annotation(key, value string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Annotations[key] = value }
}

func inGang(name string, minimum int) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Labels["muster.dev/gang"], t.Labels["muster.dev/min-count"] = name, fmt.Sprint(minimum)
	}
}

func inPodGroup(name string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: &name} }
}

func inCoschedulingGroup(name string) podOption { return label("scheduling.x-k8s.io/pod-group", name) }

func scheduledBy(name string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Spec.SchedulerName = name }
}

// boundTo creates the pod on a node, as if another scheduler had placed it.
func boundTo(node string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Spec.SchedulerName, t.Spec.NodeName = "another", node }
}

// runningOn creates the pod on a node, as if Muster had placed it.
func runningOn(node string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Spec.NodeName = node }
}

func selecting(key, value string) podOption {
	return func(t *v1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{key: value} }
}

func schedulingGated(t *v1.PodTemplateSpec) {
	t.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/wait"}}
}

func tolerant(t *v1.PodTemplateSpec) {
	t.Spec.Tolerations = []v1.Toleration{{Key: "reserved", Operator: v1.TolerationOpExists}}
}

func hostPort(t *v1.PodTemplateSpec) {
	t.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
}

func mounting(claim string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.Volumes = append(t.Spec.Volumes, v1.Volume{Name: claim, VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
}

func setSelector(set string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{setLabel: set}}
}

func affinityTo(set, topology string) podOption {
	return func(t *v1.PodTemplateSpec) {
		affinity(t).PodAffinity = &v1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{LabelSelector: setSelector(set), TopologyKey: topology}},
		}
	}
}

func antiAffinityTo(set string) podOption { return antiAffinityIn(set, v1.LabelHostname) }

func antiAffinityIn(set, topology string) podOption {
	return func(t *v1.PodTemplateSpec) {
		affinity(t).PodAntiAffinity = &v1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{LabelSelector: setSelector(set), TopologyKey: topology}},
		}
	}
}

func affinity(t *v1.PodTemplateSpec) *v1.Affinity {
	if t.Spec.Affinity == nil {
		t.Spec.Affinity = &v1.Affinity{}
	}
	return t.Spec.Affinity
}

func spreadOver(topology string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: topology, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: setSelector(t.Labels[setLabel])},
		}
	}
}

func (f *fixture) urgent() podOption { return f.priority("urgent", 1000, v1.PreemptLowerPriority) }

// priority creates a PriorityClass, and returns the option that uses it. The class outlasts
// the test, so all tests must give a name the same value and policy.
func (f *fixture) priority(name string, value int, policy v1.PreemptionPolicy) podOption {
	f.apply(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d, preemptionPolicy: %s}`, name, value, policy)
	// Admission reads classes from a cache.
	f.eventually(func() error {
		probe := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: template("probe", nil).Spec}
		probe.Spec.PriorityClassName = name
		_, err := f.Client.CoreV1().Pods(f.namespace).Create(f.ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	return func(t *v1.PodTemplateSpec) { t.Spec.PriorityClassName = name }
}

// pods creates bare pods named name-0, name-1 and so on.
func (f *fixture) pods(name string, count int, options ...podOption) *podSet {
	f.t.Helper()
	p := &podSet{fixture: f, name: name, options: options}
	p.add(count)
	return p
}

// gang creates bare pods that must all start together.
func (f *fixture) gang(name string, count int, options ...podOption) *podSet {
	f.t.Helper()
	return f.pods(name, count, append([]podOption{inGang(name, count)}, options...)...)
}

// job creates an Indexed Job. Its keys go on the Job itself.
func (f *fixture) job(name string, parallelism, completions int32, keys map[string]string, options ...podOption) *podSet {
	f.t.Helper()
	_, err := f.Client.BatchV1().Jobs(f.namespace).Create(f.ctx, &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: keys},
		Spec: batchv1.JobSpec{
			Parallelism:    &parallelism,
			Completions:    &completions,
			CompletionMode: new(batchv1.IndexedCompletion),
			Template:       template(name, options),
		},
	}, metav1.CreateOptions{})
	f.must(err)
	return &podSet{fixture: f, name: name}
}

func minCount(value string) map[string]string {
	return map[string]string{"muster.dev/min-count": value}
}

func (f *fixture) podGroup(name, spec string) {
	f.t.Helper()
	f.apply(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

func gangPolicy(minimum int) string {
	return fmt.Sprintf("schedulingPolicy: {gang: {minCount: %d}}", minimum)
}

func (f *fixture) coschedulingGroup(name string, minimum int) {
	f.t.Helper()
	f.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %s}, spec: {minMember: %d}}`, name, minimum)
}

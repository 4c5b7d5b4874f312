package whatif

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

var seeds = flag.Int("seeds", 400, "how many random clusters to hold against the oracle")

const zone = v1.LabelTopologyZone

// bench is a scheduler with the in-tree plugins and no API server. Pods reach
// its snapshot through the cache, as real ones do, and not as trials do.
type bench struct {
	t       testing.TB
	ctx     context.Context
	cache   cache.Cache
	profile *Profile
}

func newBench(t testing.TB) *bench {
	t.Helper()
	client := fake.NewClientset()
	sched, err := scheduler.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} })
	if err != nil {
		t.Fatal(err)
	}
	return &bench{t, t.Context(), sched.Cache, NewProfile(sched.Profiles[v1.DefaultSchedulerName], nil, "Muster")}
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) snapshot() *cache.Snapshot {
	snapshot := b.profile.SnapshotSharedLister().(*cache.Snapshot)
	b.must(b.cache.UpdateSnapshot(klog.Background(), snapshot))
	return snapshot
}

// bind adds a pod that has a node, and returns what removes it.
func (b *bench) bind(pod *v1.Pod) (undo func()) {
	b.must(b.cache.AddPod(klog.Background(), pod))
	return func() { b.must(b.cache.RemovePod(klog.Background(), pod)) }
}

// feasible returns the nodes that a real cycle would accept for a pod.
func (b *bench) feasible(pod *v1.Pod) (nodes []*v1.Node) {
	infos, err := b.snapshot().List()
	b.must(err)
	state := framework.NewCycleState()
	if _, status, _ := b.profile.RunPreFilterPlugins(b.ctx, state, pod); !status.IsSuccess() {
		return nil
	}
	for _, info := range infos {
		if b.profile.RunFilterPlugins(b.ctx, state, pod, info).IsSuccess() {
			nodes = append(nodes, info.Node())
		}
	}
	return nodes
}

// world is a cluster, and a gang that needs some of its members to start.
type world struct {
	nodes                  []*v1.Node
	running, held, members []*v1.Pod
	need                   int
	required, preferred    string
}

func (b *bench) enter(w *world) (leave func()) {
	for _, node := range w.nodes {
		b.cache.AddNode(klog.Background(), node)
	}
	var undos []func()
	for _, pod := range w.running {
		undos = append(undos, b.bind(pod))
	}
	return func() {
		for _, undo := range undos {
			undo()
		}
		for _, node := range w.nodes {
			b.must(b.cache.RemoveNode(klog.Background(), node))
		}
		b.snapshot()
	}
}

func (w *world) request(budget int) Request {
	goal := &gang.Goal{Need: w.need, Anchor: gang.Anchor{Topology: gang.Topology{Required: w.required, Preferred: w.preferred}}}
	for _, pod := range w.members {
		goal.Members = append(goal.Members, pod.UID)
	}
	req := Request{Tally: gang.Tally{Goal: goal}, Pending: w.members, Budget: budget}
	for _, pod := range w.held {
		req.Held = append(req.Held, holds.Hold{Pod: onNode(pod, pod.Spec.NodeName), Claim: &contention.HoldTerms{}})
	}
	return req
}

func (b *bench) planner() Planner { return Planner{v1.DefaultSchedulerName: b.profile} }

func (b *bench) plan(w *world, budget int) Outcome {
	b.snapshot()
	outcome, err := b.planner().Plan(b.ctx, w.request(budget))
	b.must(err)
	return outcome
}

// options returns the nodes on which a member may start after others have.
func (b *bench) options(w *world, pod *v1.Pod, taken []*v1.Node) []*v1.Node {
	return slices.DeleteFunc(b.feasible(pod), func(node *v1.Node) bool {
		value, has := node.Labels[w.required]
		return w.required != "" && (!has || len(taken) > 0 && value != taken[0].Labels[w.required])
	})
}

// bruteForce tries every member on every node in every order, and returns a plan or nil.
func (b *bench) bruteForce(w *world) []string {
	seen, at := map[string]bool{}, make([]string, len(w.members))
	var from func(taken []*v1.Node) []string
	from = func(taken []*v1.Node) []string {
		if len(taken) == w.need {
			return []string{}
		}
		key := strings.Join(at, ",")
		if seen[key] {
			return nil
		}
		seen[key] = true
		for i, pod := range w.members {
			if at[i] != "" {
				continue
			}
			for _, node := range b.options(w, pod, taken) {
				at[i] = node.Name
				undo := b.bind(onNode(pod, node.Name).Pod)
				rest := from(append(taken, node))
				undo()
				if at[i] = ""; rest != nil {
					return append([]string{pod.Name + "@" + node.Name}, rest...)
				}
			}
		}
		return nil
	}
	return from(nil)
}

// fault says what is wrong with an outcome, if anything is.
func (b *bench) fault(w *world, outcome Outcome) string {
	for _, pod := range w.held {
		defer b.bind(pod)()
	}
	if outcome.Verdict != placement.Placed {
		if plan := b.bruteForce(w); plan != nil {
			return fmt.Sprintf("%v fits, but %s", plan, outcome.Wait.Cause)
		}
		return ""
	}
	if len(outcome.Plan) < w.need {
		return "the plan is too short"
	}
	var taken []*v1.Node
	for _, step := range outcome.Plan {
		pod := onNode(step.Pod, "").Pod
		options := b.options(w, pod, taken)
		i := slices.IndexFunc(options, func(node *v1.Node) bool { return node.Name == step.Pod.Spec.NodeName })
		if i < 0 {
			return fmt.Sprintf("%s is refused on its planned node %s", pod.Name, step.Pod.Spec.NodeName)
		}
		taken = append(taken, options[i])
		defer b.bind(step.Pod)()
	}
	return ""
}

func onNode(pod *v1.Pod, node string) *framework.PodInfo {
	placed := *pod
	placed.Spec.NodeName = node
	info, _ := framework.NewPodInfo(&placed) // The tests' terms all parse.
	return info
}

func cpus(n int) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

func newNode(name string, cpu int) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name}}}
	node.Status.Allocatable = cpus(cpu)
	node.Status.Allocatable[v1.ResourcePods] = resource.MustParse("110")
	return node
}

func newPod(name, app string, cpu int) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Namespace: "default", Labels: map[string]string{"app": app}},
		Spec: v1.PodSpec{
			SchedulerName: v1.DefaultSchedulerName,
			Containers:    []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpus(cpu)}}},
			Affinity:      &v1.Affinity{PodAffinity: &v1.PodAffinity{}, PodAntiAffinity: &v1.PodAntiAffinity{}},
		},
	}
}

func selecting(apps ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: apps}}}
}

func near(pod *v1.Pod, key string, apps ...string) {
	terms := &pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, v1.PodAffinityTerm{TopologyKey: key, LabelSelector: selecting(apps...)})
}

func apart(pod *v1.Pod, key string, apps ...string) {
	terms := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, v1.PodAffinityTerm{TopologyKey: key, LabelSelector: selecting(apps...)})
}

func spread(pod *v1.Pod, key string, apps ...string) {
	pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints,
		v1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: selecting(apps...)})
}

// dice makes a random world, and tells its story for a failure's message.
type dice struct {
	*rand.Rand
	story strings.Builder
}

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d *dice) pick(options ...string) string { return options[d.IntN(len(options))] }

func (d *dice) tell(words ...any) { fmt.Fprintln(&d.story, words...) }

func (d *dice) node(name string, cpu int) *v1.Node {
	node := newNode(name, cpu)
	if !d.oneIn(10) {
		node.Labels[zone] = d.pick("east", "west")
	}
	if d.oneIn(2) {
		node.Labels["disk"] = "fast"
	}
	if d.oneIn(10) {
		node.Spec.Taints = []v1.Taint{{Key: "reserved", Effect: v1.TaintEffectNoSchedule}}
	}
	d.tell("node", node.Labels, "cpu", cpu, "taints", len(node.Spec.Taints))
	return node
}

func (d *dice) rule(pod *v1.Pod, odds int, name string, add func(*v1.Pod, string, ...string)) {
	if d.oneIn(odds) {
		key, apps := d.pick(zone, v1.LabelHostname), strings.Fields(d.pick("a", "b", "a b", "x"))
		add(pod, key, apps...)
		d.tell("  ", name, apps, "by", key)
	}
}

func (d *dice) pod(name, app string, cpu int) *v1.Pod {
	pod := newPod(name, app, cpu)
	d.tell("pod", name, "app", app, "cpu", cpu)
	d.rule(pod, 3, "apart from", apart)
	if d.oneIn(6) {
		ip := d.pick("", "0.0.0.0", "192.0.2.1", "192.0.2.2")
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80, HostIP: ip, Protocol: v1.ProtocolTCP}}
		d.tell("   host port", ip)
	}
	return pod
}

func (d *dice) member(name string) *v1.Pod {
	pod := d.pod(name, d.pick("a", "b"), 1+d.IntN(2))
	d.rule(pod, 3, "near", near)
	d.rule(pod, 12, "near", near)
	d.rule(pod, 4, "spread with", spread)
	if d.oneIn(6) {
		pod.Spec.NodeSelector = map[string]string{"disk": "fast"}
		d.tell("   needs a fast disk")
	}
	if d.oneIn(3) {
		pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		d.tell("   tolerates all")
	}
	return pod
}

func (d *dice) world() *world {
	w := &world{}
	size := 2 + d.IntN(3)
	for i := range 2 + d.IntN(3) {
		w.nodes = append(w.nodes, d.node(fmt.Sprint("n", i), size+d.IntN(2)))
	}
	for i, node := range w.nodes {
		if d.oneIn(2) {
			continue
		}
		pod := d.pod(fmt.Sprint("on-n", i), d.pick("a", "b", "x", "x"), d.IntN(2))
		if pod.Spec.NodeName = node.Name; d.oneIn(4) {
			w.held = append(w.held, pod)
			d.tell("   is only held")
		} else {
			w.running = append(w.running, pod)
		}
	}
	for i := range 1 + d.IntN(3) {
		template, count := d.member(fmt.Sprint("m", i)), min(1+d.IntN(2), 5-len(w.members))
		d.tell("   times", count)
		for j := range count {
			pod := template.DeepCopy()
			pod.Name = fmt.Sprint(template.Name, "-", j)
			pod.UID = types.UID(pod.Name)
			w.members = append(w.members, pod)
		}
	}
	w.need = max(len(w.members)-d.IntN(3)/2, 1)
	w.required, w.preferred = d.pick(zone, "", "", "", ""), d.pick(zone, v1.LabelHostname, "", "", "")
	d.tell("need", w.need, "required", w.required, "preferred", w.preferred)
	return w
}

// lookalikes makes nodes that differ only in the labels and rules of the one pod on each.
func (d *dice) lookalikes() *world {
	w, size := &world{}, 2+d.IntN(3)
	perhaps := func(odds int, pod *v1.Pod, name string, add func(*v1.Pod, string, ...string), app string) {
		if d.oneIn(odds) {
			add(pod, v1.LabelHostname, app)
			d.tell("  ", name, app)
		}
	}
	for i := range 3 {
		node, pod := newNode(fmt.Sprint("n", i), size), newPod(fmt.Sprint("on-n", i), d.pick("x", "y"), 0)
		pod.Spec.NodeName = node.Name
		d.tell("node", node.Name, "cpu", size, "runs app", pod.Labels["app"])
		perhaps(4, pod, "apart from", apart, d.pick("a", "b"))
		w.nodes, w.running = append(w.nodes, node), append(w.running, pod)
	}
	for i := range 2 + d.IntN(3) {
		app, cpu := d.pick("a", "b"), 1+d.IntN(2)
		pod := newPod(fmt.Sprint("m", i), app, cpu)
		d.tell("pod", pod.Name, "app", app, "cpu", cpu)
		perhaps(2, pod, "near", near, d.pick("a", "b"))
		perhaps(2, pod, "apart from", apart, d.pick("x", "x", "b"))
		w.members = append(w.members, pod)
	}
	w.need = len(w.members)
	return w
}

func TestPlannerAgreesWithBruteForceOnTheRealPlugins(t *testing.T) {
	t.Run("mixed clusters", func(t *testing.T) { holdAgainstBruteForce(t, (*dice).world) })
	t.Run("nodes that look alike", func(t *testing.T) { holdAgainstBruteForce(t, (*dice).lookalikes) })
}

func holdAgainstBruteForce(t *testing.T, roll func(*dice) *world) {
	b, verdicts := newBench(t), map[placement.Verdict]int{}
	for seed := range *seeds {
		d := &dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		w := roll(d)
		leave := b.enter(w)
		outcome := b.plan(w, 1<<30)
		verdicts[outcome.Verdict]++
		if fault := b.fault(w, outcome); fault != "" {
			t.Errorf("seed %d: %s\n%s", seed, fault, &d.story)
		}
		leave()
	}
	t.Log(verdicts)
	if min(verdicts[placement.Placed], verdicts[placement.NoFit]) < *seeds/5 || verdicts[placement.GaveUp] > 0 {
		t.Errorf("the verdicts are %v, want many of the first two and none of the third", verdicts)
	}
}

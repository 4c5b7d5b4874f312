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
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

var seeds = flag.Int("seeds", 400, "how many random clusters to compare with the oracle")

const zone = v1.LabelTopologyZone

// harness is a scheduler with the in-tree plugins and no API server. Pods reach
// its snapshot through the cache, as real ones do, and not as trials do.
type harness struct {
	t       testing.TB
	ctx     context.Context
	cache   cache.Cache
	profile *Profile
}

func newHarness(t testing.TB) *harness {
	t.Helper()
	return newHarnessWith(t, nil)
}

func newHarnessWith(t testing.TB, args []config.PluginConfig, options ...scheduler.Option) *harness {
	t.Helper()
	client := fake.NewClientset()
	sched, err := scheduler.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }, options...)
	if err != nil {
		t.Fatal(err)
	}
	return &harness{t, t.Context(), sched.Cache, NewProfile(sched.Profiles[v1.DefaultSchedulerName], args, "Muster")}
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) snapshot() *cache.Snapshot {
	snapshot := h.profile.SnapshotSharedLister().(*cache.Snapshot)
	h.must(h.cache.UpdateSnapshot(klog.Background(), snapshot))
	return snapshot
}

// bind adds a pod that has a node, and returns what removes it.
func (h *harness) bind(pod *v1.Pod) (undo func()) {
	h.must(h.cache.AddPod(klog.Background(), pod))
	return func() { h.must(h.cache.RemovePod(klog.Background(), pod)) }
}

// feasible returns the nodes that a real cycle would accept for a pod.
func (h *harness) feasible(pod *v1.Pod) (nodes []*v1.Node) {
	infos, err := h.snapshot().List()
	h.must(err)
	state := framework.NewCycleState()
	if _, status, _ := h.profile.RunPreFilterPlugins(h.ctx, state, pod); !status.IsSuccess() {
		return nil
	}
	for _, info := range infos {
		if h.profile.RunFilterPlugins(h.ctx, state, pod, info).IsSuccess() {
			nodes = append(nodes, info.Node())
		}
	}
	return nodes
}

// scenario is a cluster, and a gang that needs some of its members to start.
type scenario struct {
	nodes                  []*v1.Node
	running, held, members []*v1.Pod
	need                   int
	required, preferred    string
}

func (h *harness) apply(s *scenario) (cleanUp func()) {
	for _, node := range s.nodes {
		h.cache.AddNode(klog.Background(), node)
	}
	var undos []func()
	for _, pod := range s.running {
		undos = append(undos, h.bind(pod))
	}
	return func() {
		for _, undo := range undos {
			undo()
		}
		for _, node := range s.nodes {
			h.must(h.cache.RemoveNode(klog.Background(), node))
		}
		h.snapshot()
	}
}

func (s *scenario) request(budget int) Request {
	goal := &gang.Goal{Need: s.need, Anchor: gang.Anchor{Topology: gang.Topology{Required: s.required, Preferred: s.preferred}}}
	for _, pod := range s.members {
		goal.Members = append(goal.Members, pod.UID)
	}
	req := Request{Tally: gang.Tally{Goal: goal}, Pending: s.members, Budget: budget}
	for _, pod := range s.held {
		req.Held = append(req.Held, holds.Hold{Pod: onNode(pod, pod.Spec.NodeName), Claim: &contention.HoldTerms{}})
	}
	return req
}

func (h *harness) planner() Planner { return Planner{v1.DefaultSchedulerName: h.profile} }

func (h *harness) plan(s *scenario, budget int) Outcome {
	h.snapshot()
	outcome, err := h.planner().Plan(h.ctx, s.request(budget))
	h.must(err)
	return outcome
}

// options returns the nodes on which a member may start after others have.
func (h *harness) options(s *scenario, pod *v1.Pod, taken []*v1.Node) []*v1.Node {
	return slices.DeleteFunc(h.feasible(pod), func(node *v1.Node) bool {
		value, has := node.Labels[s.required]
		return s.required != "" && (!has || len(taken) > 0 && value != taken[0].Labels[s.required])
	})
}

// bruteForce tries every member on every node in every order, and returns a plan or nil.
func (h *harness) bruteForce(s *scenario) []string {
	seen, at := map[string]bool{}, make([]string, len(s.members))
	var from func(taken []*v1.Node) []string
	from = func(taken []*v1.Node) []string {
		if len(taken) == s.need {
			return []string{}
		}
		key := strings.Join(at, ",")
		if seen[key] {
			return nil
		}
		seen[key] = true
		for i, pod := range s.members {
			if at[i] != "" {
				continue
			}
			for _, node := range h.options(s, pod, taken) {
				at[i] = node.Name
				undo := h.bind(onNode(pod, node.Name).Pod)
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
func (h *harness) fault(s *scenario, outcome Outcome) string {
	for _, pod := range s.held {
		defer h.bind(pod)()
	}
	if outcome.Verdict != placement.Placed {
		if plan := h.bruteForce(s); plan != nil {
			return fmt.Sprintf("%v fits, but %s", plan, outcome.Wait.Cause)
		}
		return ""
	}
	if len(outcome.Plan) < s.need {
		return "the plan is too short"
	}
	var taken []*v1.Node
	for _, step := range outcome.Plan {
		pod := onNode(step.Pod, "").Pod
		options := h.options(s, pod, taken)
		i := slices.IndexFunc(options, func(node *v1.Node) bool { return node.Name == step.Pod.Spec.NodeName })
		if i < 0 {
			return fmt.Sprintf("%s is refused on its planned node %s", pod.Name, step.Pod.Spec.NodeName)
		}
		taken = append(taken, options[i])
		defer h.bind(step.Pod)()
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

// generator makes a random scenario, and describes it for a failure's message.
type generator struct {
	*rand.Rand
	log strings.Builder
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) describe(words ...any) { fmt.Fprintln(&g.log, words...) }

func (g *generator) node(name string, cpu int) *v1.Node {
	node := newNode(name, cpu)
	if !g.oneIn(10) {
		node.Labels[zone] = g.pick("east", "west")
	}
	if g.oneIn(2) {
		node.Labels["disk"] = "fast"
	}
	if g.oneIn(10) {
		node.Spec.Taints = []v1.Taint{{Key: "reserved", Effect: v1.TaintEffectNoSchedule}}
	}
	g.describe("node", node.Labels, "cpu", cpu, "taints", len(node.Spec.Taints))
	return node
}

func (g *generator) rule(pod *v1.Pod, odds int, name string, add func(*v1.Pod, string, ...string)) {
	if g.oneIn(odds) {
		key, apps := g.pick(zone, v1.LabelHostname), strings.Fields(g.pick("a", "b", "a b", "x"))
		add(pod, key, apps...)
		g.describe("  ", name, apps, "by", key)
	}
}

// spread may add any of a constraint's options.
func (g *generator) spread(pod *v1.Pod, key string, apps ...string) {
	spread(pod, key, apps...)
	c := &pod.Spec.TopologySpreadConstraints[len(pod.Spec.TopologySpreadConstraints)-1]
	switch g.IntN(10) {
	case 0:
		c.MaxSkew = 2
	case 1:
		c.MinDomains = new(int32(3))
	case 2:
		c.NodeAffinityPolicy = new(v1.NodeInclusionPolicyIgnore)
	case 3:
		c.NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
	case 4:
		c.MatchLabelKeys = []string{"app"}
	default:
		return
	}
	g.describe("  ", c)
}

func (g *generator) pod(name, app string, cpu int) *v1.Pod {
	pod := newPod(name, app, cpu)
	g.describe("pod", name, "app", app, "cpu", cpu)
	g.rule(pod, 3, "apart from", apart)
	if g.oneIn(6) {
		ip := g.pick("", "0.0.0.0", "192.0.2.1", "192.0.2.2")
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80, HostIP: ip, Protocol: v1.ProtocolTCP}}
		g.describe("   host port", ip)
	}
	return pod
}

func (g *generator) member(name string) *v1.Pod {
	pod := g.pod(name, g.pick("a", "b"), 1+g.IntN(2))
	g.rule(pod, 3, "near", near)
	g.rule(pod, 12, "near", near)
	g.rule(pod, 4, "spread with", g.spread)
	if g.oneIn(6) {
		pod.Spec.NodeSelector = map[string]string{"disk": "fast"}
		g.describe("   needs a fast disk")
	}
	if g.oneIn(3) {
		pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		g.describe("   tolerates all")
	}
	return pod
}

func (g *generator) scenario() *scenario {
	s := &scenario{}
	size := 2 + g.IntN(3)
	for i := range 2 + g.IntN(3) {
		s.nodes = append(s.nodes, g.node(fmt.Sprint("n", i), size+g.IntN(2)))
	}
	for i, node := range s.nodes {
		if g.oneIn(2) {
			continue
		}
		pod := g.pod(fmt.Sprint("on-n", i), g.pick("a", "b", "x", "x"), g.IntN(2))
		if pod.Spec.NodeName = node.Name; g.oneIn(4) {
			s.held = append(s.held, pod)
			g.describe("   is only held")
		} else {
			s.running = append(s.running, pod)
		}
	}
	for i := range 1 + g.IntN(3) {
		template, count := g.member(fmt.Sprint("m", i)), min(1+g.IntN(2), 5-len(s.members))
		g.describe("   times", count)
		for j := range count {
			pod := template.DeepCopy()
			pod.Name = fmt.Sprint(template.Name, "-", j)
			pod.UID = types.UID(pod.Name)
			s.members = append(s.members, pod)
		}
	}
	s.need = max(len(s.members)-g.IntN(3)/2, 1)
	s.required, s.preferred = g.pick(zone, "", "", "", ""), g.pick(zone, v1.LabelHostname, "", "", "")
	g.describe("need", s.need, "required", s.required, "preferred", s.preferred)
	return s
}

// similarNodes makes nodes that differ only in the labels and rules of the one pod on each.
func (g *generator) similarNodes() *scenario {
	s, size := &scenario{}, 2+g.IntN(3)
	maybeAdd := func(odds int, pod *v1.Pod, name string, add func(*v1.Pod, string, ...string), app string) {
		if g.oneIn(odds) {
			add(pod, v1.LabelHostname, app)
			g.describe("  ", name, app)
		}
	}
	for i := range 3 {
		node, pod := newNode(fmt.Sprint("n", i), size), newPod(fmt.Sprint("on-n", i), g.pick("x", "y"), 0)
		pod.Spec.NodeName = node.Name
		g.describe("node", node.Name, "cpu", size, "runs app", pod.Labels["app"])
		maybeAdd(4, pod, "apart from", apart, g.pick("a", "b"))
		s.nodes, s.running = append(s.nodes, node), append(s.running, pod)
	}
	for i := range 2 + g.IntN(3) {
		app, cpu := g.pick("a", "b"), 1+g.IntN(2)
		pod := newPod(fmt.Sprint("m", i), app, cpu)
		g.describe("pod", pod.Name, "app", app, "cpu", cpu)
		maybeAdd(2, pod, "near", near, g.pick("a", "b"))
		maybeAdd(2, pod, "apart from", apart, g.pick("x", "x", "b"))
		s.members = append(s.members, pod)
	}
	s.need = len(s.members)
	return s
}

// spreadGang makes members of two sizes with the same constraint, among pods that it may count.
func (g *generator) spreadGang() *scenario {
	s, template := &scenario{}, newPod("m", "a", 1)
	g.rule(template, 1, "spread with", func(pod *v1.Pod, key string, _ ...string) { g.spread(pod, key, "a") })
	if g.oneIn(4) {
		template.Spec.NodeSelector = map[string]string{"disk": "fast"}
		g.describe("   needs a fast disk")
	}
	for i := range 3 + g.IntN(2) {
		node := g.node(fmt.Sprint("n", i), 1+g.IntN(4))
		s.nodes = append(s.nodes, node)
		for j := range g.IntN(3) {
			pod := newPod(fmt.Sprint("on-n", i, "-", j), g.pick("a", "x"), 0)
			pod.Spec.NodeName, pod.Namespace = node.Name, g.pick("default", "default", "other")
			if g.oneIn(5) {
				pod.DeletionTimestamp = &metav1.Time{}
			}
			g.describe("  runs", pod.Namespace, pod.Labels, "terminating", pod.DeletionTimestamp != nil)
			s.running = append(s.running, pod)
		}
	}
	for i := range 2 + g.IntN(3) {
		pod := newPod(fmt.Sprint("m", i), "a", 1+g.IntN(4)/3)
		pod.Spec.TopologySpreadConstraints, pod.Spec.NodeSelector = template.Spec.TopologySpreadConstraints, template.Spec.NodeSelector
		g.describe("pod", pod.Name, pod.Spec.Containers[0].Resources.Requests.Cpu())
		s.members = append(s.members, pod)
	}
	s.need = len(s.members)
	return s
}

func TestPlannerAgreesWithBruteForceOnTheRealPlugins(t *testing.T) {
	t.Run("mixed clusters", func(t *testing.T) { compareWithBruteForce(t, (*generator).scenario) })
	t.Run("members that spread", func(t *testing.T) { compareWithBruteForce(t, (*generator).spreadGang) })
	t.Run("nodes that look alike", func(t *testing.T) { compareWithBruteForce(t, (*generator).similarNodes) })
}

func compareWithBruteForce(t *testing.T, generate func(*generator) *scenario) {
	h, verdicts := newHarness(t), map[placement.Verdict]int{}
	for seed := range *seeds {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		s := generate(g)
		cleanUp := h.apply(s)
		outcome := h.plan(s, 1<<30)
		verdicts[outcome.Verdict]++
		if fault := h.fault(s, outcome); fault != "" {
			t.Errorf("seed %d: %s\n%s", seed, fault, &g.log)
		}
		cleanUp()
	}
	t.Log(verdicts)
	if min(verdicts[placement.Placed], verdicts[placement.NoFit]) < *seeds/5 || verdicts[placement.GaveUp] > 0 {
		t.Errorf("the verdicts are %v, want many of the first two and none of the third", verdicts)
	}
}

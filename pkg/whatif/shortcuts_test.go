package whatif

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

func newGenerator(seed int) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
}

// One cluster lives through all the seeds, and few kinds of pod ask, so that what is remembered goes out of date.
func TestPreFilterOnRelatedNodesIsTheRealOne(t *testing.T) {
	h, g, logger := newHarness(t), newGenerator(1), klog.Background()
	nodes, running, refused := map[string]*v1.Node{}, map[string][]func(){}, sets.New[string]()
	var kinds []*v1.Pod
	for step := range 10 * *seeds {
		name := fmt.Sprint("n", g.IntN(20))
		node := g.node(name, 100)
		if g.oneIn(30) {
			node.Labels[v1.LabelHostname] = "n0"
		}
		switch old := nodes[name]; {
		case old == nil:
			h.cache.AddNode(logger, node)
			nodes[name] = node
		case g.oneIn(8):
			h.cache.UpdateNode(logger, old, node)
			nodes[name] = node
		case g.oneIn(2):
			for _, undo := range running[name] {
				undo()
			}
			if delete(running, name); g.oneIn(8) {
				h.must(h.cache.RemoveNode(logger, old))
				delete(nodes, name)
			}
		default:
			pod := newPod(fmt.Sprint("running-", step), g.pick("a", "b", "x", "x"), 0)
			g.rule(pod, 8, "apart from", apart)
			pod.Spec.NodeName = name
			running[name] = append(running[name], h.bind(pod))
		}
		if g.log.Reset(); len(kinds) == 0 || g.oneIn(10) {
			kind := g.member("member")
			g.rule(kind, 3, "spread with", g.spread)
			kinds = append(kinds[max(len(kinds)-3, 0):], kind)
		}
		pod := kinds[g.IntN(len(kinds))].DeepCopy()
		pod.Labels["app"] = g.pick("a", "b")

		infos, err := h.snapshot().List()
		h.must(err)
		short, full := framework.NewCycleState(), framework.NewCycleState()
		_, got, _ := h.profile.PreFilter(h.ctx, short, pod)
		if _, want, _ := h.profile.RunPreFilterPlugins(h.ctx, full, pod); !got.Equal(want) {
			t.Fatalf("step %d: PreFilter says %v, want %v", step, got, want)
		}
		for _, info := range infos {
			got, want := h.profile.RunFilterPlugins(h.ctx, short, pod, info), h.profile.RunFilterPlugins(h.ctx, full, pod, info)
			if !got.Equal(want) {
				t.Fatalf("step %d: on %s Filter says %v, want %v, for %v", step, info.Node().Name, got, want, pod.Spec)
			}
			if !want.IsSuccess() {
				refused.Insert(want.Plugin())
			}
		}
	}
	if h.profile.related == nil || !refused.HasAll("InterPodAffinity", "PodTopologySpread") {
		t.Errorf("the short cut was not tried: only %v refused a node", sets.List(refused))
	}
}

func TestScoringOneNodeOfEachClassChoosesTheSameNodes(t *testing.T) {
	h := newHarness(t)
	for seed := range *seeds / 2 {
		g, s := newGenerator(seed), &scenario{}
		for i := range 12 {
			node := g.node(fmt.Sprint("n", i), 8)
			s.nodes = append(s.nodes, node)
			if g.oneIn(3) {
				pod := newPod(fmt.Sprint("on-n", i), g.pick("a", "x"), 1+g.IntN(3))
				pod.Spec.NodeName, s.running = node.Name, append(s.running, pod)
			}
		}
		template := newPod("m", "a", 2)
		g.rule(template, 1, "prefers", func(pod *v1.Pod, key string, apps ...string) {
			switch affinity := pod.Spec.Affinity; g.IntN(3) {
			case 0:
				spread(pod, key, apps...)
				pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = v1.ScheduleAnyway
			case 1:
				preferNear(pod, key, apps...)
			default:
				preferNear(pod, key, apps...)
				affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
				affinity.PodAffinity = nil
			}
		})
		for i := range 2 + g.IntN(10) {
			pod := newPod(fmt.Sprint("m", i), "a", 0)
			pod.Spec, s.members = template.Spec, append(s.members, pod)
		}
		s.need = len(s.members)
		cleanUp := h.apply(s)
		if fast, general := plannedNodes(h.plan(s, 1<<30)), plannedNodes(h.planGenerally(s)); !slices.Equal(fast, general) {
			t.Errorf("seed %d: by classes it takes %v, and otherwise %v\n%s", seed, fast, general, &g.log)
		}
		cleanUp()
	}
}

func TestMemberThatSelectsFewNodesFindsAllThatFit(t *testing.T) {
	h, placed := newHarness(t), 0
	for seed := range *seeds {
		g, pod := newGenerator(seed), newPod("m", "a", 2)
		s, anyName := &scenario{members: []*v1.Pod{pod}, need: 1}, func() string { return fmt.Sprint("n", g.IntN(36)) }
		for i := range 32 {
			s.nodes = append(s.nodes, g.node(fmt.Sprint("n", i), 1+g.IntN(2)))
			if g.oneIn(4) {
				s.nodes[i].Labels[v1.LabelHostname] = anyName()
			}
		}
		var terms []v1.NodeSelectorTerm
		for range g.IntN(3) {
			byName := v1.NodeSelectorRequirement{Key: "metadata.name", Operator: v1.NodeSelectorOpIn, Values: []string{anyName()}}
			byLabel := v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{anyName(), anyName()}}
			if g.oneIn(6) {
				byName.Operator, byLabel.Operator = v1.NodeSelectorOpNotIn, v1.NodeSelectorOpNotIn
			}
			term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{byLabel}}
			if g.oneIn(2) {
				term = v1.NodeSelectorTerm{MatchFields: []v1.NodeSelectorRequirement{byName}}
			}
			terms = append(terms, term)
		}
		if terms == nil || g.oneIn(8) {
			pod.Spec.NodeSelector = map[string]string{v1.LabelHostname: anyName()}
		}
		if terms != nil {
			pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}
		}
		s.required = zone // This keeps the plan off the shortlists.
		cleanUp := h.apply(s)
		outcome := h.plan(s, 1<<30)
		if fault := h.fault(s, outcome); fault != "" {
			t.Errorf("seed %d: %s, for %v", seed, fault, pod.Spec)
		}
		placed += len(outcome.Plan)
		cleanUp()
	}
	if min(placed, *seeds-placed) < *seeds/5 {
		t.Errorf("%d of %d members fit, want many that do and many that do not", placed, *seeds)
	}
}

func TestFreeRoomNeverRulesOutAGangThatFitsOrCouldPreempt(t *testing.T) {
	h, ruledOut := newHarness(t), 0
	for seed := range 2 * *seeds {
		g := newGenerator(seed)
		s := g.scenario()
		for _, pod := range s.running {
			pod.Spec.Priority = new(int32(g.IntN(2)))
		}
		// The need is that of a plan on nodes without room.
		var full scenario
		for _, node := range s.nodes {
			full.nodes = append(full.nodes, newNode(node.Name, 0))
		}
		cleanUp := h.apply(&full)
		need := h.plan(s, 1<<30).Need
		cleanUp()

		cleanUp = h.apply(s)
		table := freeroom.NewTable(func(name string) fwk.NodeInfo {
			node, err := h.cache.GetNode(name)
			h.must(err)
			return node
		})
		for _, node := range s.nodes {
			table.NodeChanged(node.Name)
		}
		query := freeroom.Query{Need: need, Priority: freeroom.EvictsNobody, Held: func(node string) []holds.Hold {
			return slices.DeleteFunc(s.request(0).Held, func(h holds.Hold) bool { return h.Node() != node })
		}}
		mayFit, fits := table.MayFit(query, &freeroom.Refusal{}), h.plan(s, 1<<30).Verdict == placement.Placed
		query.Priority = 1
		mayPreempt := table.MayFit(query, &freeroom.Refusal{})
		cleanUp()

		s.running = slices.DeleteFunc(s.running, func(pod *v1.Pod) bool { return *pod.Spec.Priority < query.Priority })
		cleanUp = h.apply(s)
		preempts := h.plan(s, 1<<30).Verdict == placement.Placed
		cleanUp()
		if fits && !mayFit || preempts && !mayPreempt {
			t.Errorf("seed %d: it fits: %t, and without victims: %t; but the table says %t and %t\n%s", seed, fits, preempts, mayFit, mayPreempt, &g.log)
		}
		if !mayFit {
			ruledOut++
		}
	}
	if ruledOut < *seeds/10 {
		t.Errorf("only %d gangs were ruled out", ruledOut)
	}
}

func TestPlanStopsWithItsContextAndLeavesNothingOnTrial(t *testing.T) {
	h, s := newHarness(t), &scenario{nodes: []*v1.Node{newNode("n", 2)}, members: []*v1.Pod{newPod("m0", "a", 1), newPod("m1", "a", 1)}, need: 2}
	defer h.apply(s)()
	h.snapshot()
	gone := errors.New("the gang is gone")
	ctx, cancel := context.WithCancelCause(h.ctx)
	cancel(gone)
	if outcome, err := h.planner().Plan(ctx, s.request(budget)); !errors.Is(err, gone) || outcome.Plan != nil {
		t.Errorf("the plan is %v with the error %v, want none with the context's cause", plannedNodes(outcome), err)
	}
	if outcome, err := h.planner().Plan(h.ctx, s.request(budget)); err != nil || len(outcome.Plan) != 2 {
		t.Errorf("the next plan is %v with the error %v", plannedNodes(outcome), err)
	}
}

func TestGangThatFitsStartsWhateverItsCycleHasSpent(t *testing.T) {
	h, s := newHarness(t), &scenario{nodes: []*v1.Node{newNode("n", 2)}, members: []*v1.Pod{newPod("m0", "a", 1), newPod("m1", "a", 1)}, need: 2}
	defer h.apply(s)()
	h.snapshot()
	req := s.request(1).ForOneCycle()
	for range 2 {
		if outcome, err := h.planner().Plan(h.ctx, req); err != nil || len(outcome.Plan) != 2 {
			t.Fatalf("the plan is %v with the error %v", plannedNodes(outcome), err)
		}
	}
	dryRun, err := h.planner().DryRun(h.ctx, req)
	h.must(err)
	if _, fits := dryRun.Without(nil); !fits || !dryRun.OverBudget() {
		t.Errorf("in a dry run it fits: %t, over budget: %t; want both", fits, dryRun.OverBudget())
	}
	h.must(dryRun.Close())
}

func TestVictimsOfAGangThatSpreadsAreFoundIfThereAreAny(t *testing.T) {
	h, preempted := newHarness(t), 0
	for seed := range *seeds {
		g := newGenerator(seed)
		s := g.spreadGang()
		cleanUp := h.apply(&scenario{nodes: s.nodes})
		fitsAlone := h.plan(s, 1<<30).Verdict == placement.Placed
		cleanUp()

		for i, node := range s.nodes {
			pod := newPod(fmt.Sprint("filler-", i), g.pick("a", "x", "x"), int(node.Status.Allocatable.Cpu().Value()))
			pod.Spec.NodeName, s.running = node.Name, append(s.running, pod)
		}
		cleanUp = h.apply(s)
		victims := h.preempt(s)
		if len(victims) == 0 && fitsAlone {
			t.Errorf("seed %d: no victims are found, though the gang fits without any pod\n%s", seed, &g.log)
		}
		preempted += min(len(victims), 1)
		cleanUp()
	}
	if preempted < *seeds/5 {
		t.Errorf("only %d gangs have preempted", preempted)
	}
}

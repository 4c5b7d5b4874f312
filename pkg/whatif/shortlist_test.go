package whatif

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/placement"
)

// planGenerally plans as for a profile with a plugin that Muster does not know.
func (h *harness) planGenerally(s *scenario) Outcome {
	h.profile.opaqueScores = true
	defer func() { h.profile.opaqueScores = false }()
	return h.plan(s, 1<<30)
}

func plannedNodes(outcome Outcome) (nodes []string) {
	for _, pod := range outcome.Plan {
		nodes = append(nodes, pod.Pod.Spec.NodeName)
	}
	return nodes
}

// One cluster lives through all the seeds, so that cached results go out of date.
func TestFastAndGeneralPathsAgree(t *testing.T) {
	h, g, logger := newHarness(t), &generator{Rand: rand.New(rand.NewPCG(1, 0))}, klog.Background()
	nodes, running, verdicts := map[string]*v1.Node{}, map[string][]func(){}, map[placement.Verdict]int{}
	churn := func(step int) {
		name := fmt.Sprint("n", g.IntN(40))
		switch old, node := nodes[name], g.node(name, 2+g.IntN(4)); {
		case old == nil:
			h.cache.AddNode(logger, node)
			nodes[name] = node
		case g.oneIn(6):
			h.cache.UpdateNode(logger, old, node)
			nodes[name] = node
		case g.oneIn(4):
			for _, undo := range running[name] {
				undo()
			}
			if delete(running, name); g.oneIn(4) {
				h.must(h.cache.RemoveNode(logger, old))
				delete(nodes, name)
			}
		default:
			pod := newPod(fmt.Sprint("running-", step), g.pick("a", "x"), 1+g.IntN(3))
			if pod.Spec.NodeName = name; g.oneIn(8) {
				apart(pod, v1.LabelHostname, "a")
			}
			running[name] = append(running[name], h.bind(pod))
		}
	}

	for seed := range *seeds {
		for i := range 5 {
			churn(5*seed + i)
		}
		g.log.Reset()
		s, shapes := &scenario{}, 1+g.IntN(4)/3
		for shape := range shapes {
			template := g.pod("member", g.pick("a", "b"), 1+g.IntN(3))
			if g.oneIn(3) {
				template.Spec.NodeSelector = map[string]string{"disk": "fast"}
			}
			for i := range 1 + g.IntN(12)/shapes {
				pod := newPod(fmt.Sprint("m", shape, "-", i), template.Labels["app"], 0)
				pod.Spec = template.Spec
				s.members = append(s.members, pod)
			}
		}
		for i := range g.IntN(3) {
			s.held = append(s.held, newPod(fmt.Sprint("held-", i), "x", 2))
			s.held[i].Spec.NodeName = fmt.Sprint("n", g.IntN(40))
		}
		// With a topology, a plan takes the cache that pods of all sizes share.
		s.need, s.preferred = len(s.members), g.pick(zone, "", "")

		fast, general := h.plan(s, 1<<30), h.planGenerally(s)
		verdicts[fast.Verdict]++
		switch {
		case fast.Verdict != general.Verdict:
			t.Errorf("seed %d: the fast path says %v, the general one %v\n%s", seed, fast.Verdict, general.Verdict, &g.log)
		case fast.Plan == nil && !fast.Refusers.IsSuperset(general.Refusers):
			t.Errorf("seed %d: the gang would wait for events of %v, not to %v", seed, fast.Refusers, general.Refusers)
		case shapes == 1 && fast.Wait != general.Wait:
			t.Errorf("seed %d: the fast path says\n%v\nand the general one\n%v", seed, fast.Wait.Figures, general.Wait.Figures)
		case shapes == 1 && len(requiredTerms(s.members[0])) == 0 && s.members[0].Labels["app"] == "b" && !slices.Equal(plannedNodes(fast), plannedNodes(general)):
			t.Errorf("seed %d: the fast path takes %v, the general one %v\n%s", seed, plannedNodes(fast), plannedNodes(general), &g.log)
		}
	}
	if min(verdicts[placement.Placed], verdicts[placement.NoFit]) < *seeds/5 || len(h.profile.caches) == 0 {
		t.Errorf("the verdicts are %v with %d result caches, want many of both kinds", verdicts, len(h.profile.caches))
	}
}

func TestFrequentPlainPodsAreSuggestedTheBestNodeUnlessTheyAreToSpread(t *testing.T) {
	h := newHarness(t)
	for i, cpu := range []int{2, 8, 4} {
		h.cache.AddNode(klog.Background(), newNode(fmt.Sprint("n", i), cpu))
	}
	h.snapshot()
	suggest := func(pod *v1.Pod) string {
		s := &scenario{members: []*v1.Pod{pod}, need: 1}
		node, err := h.planner().Suggest(h.ctx, pod, func() Request { return s.request(0) })
		h.must(err)
		return node
	}
	plain, spreading := newPod("plain", "a", 1), newPod("spreading", "a", 2)
	spread(spreading, v1.LabelHostname, "a")
	spreading.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = v1.ScheduleAnyway
	attracted := newPod("attracted", "a", 1)
	near(attracted, v1.LabelHostname, "a")
	// With three nodes, each pod earns the refresh of one.
	for seen := 1; seen <= 4; seen++ {
		if node := suggest(plain); (node == "n1") != (seen >= 3) {
			t.Errorf("pod %d with this spec is suggested %q", seen, node)
		}
		if nodes := suggest(spreading) + suggest(attracted); nodes != "" {
			t.Errorf("a pod that depends on others is suggested %q", nodes)
		}
	}
}

func TestPodsThatACachedPluginTellsApartShareNoCache(t *testing.T) {
	for name, change := range map[string]func(*v1.PodSpec){
		"an image volume": func(s *v1.PodSpec) {
			s.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{Image: &v1.ImageVolumeSource{Reference: "model"}}}}
		},
		"mount options": func(s *v1.PodSpec) {
			s.Containers[0].VolumeMounts = []v1.VolumeMount{{BindMountOptions: []string{"noexec"}}}
		},
	} {
		plain, other := newPod("plain", "a", 1), newPod("other", "a", 1)
		if change(&other.Spec); cacheKey(plain) == cacheKey(other) {
			t.Errorf("%s does not change the cache key", name)
		}
	}
}

func TestClaimsDoNotChangeTheCacheKey(t *testing.T) {
	plain, other := newPod("plain", "a", 1), newPod("other", "a", 1)
	other.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	other.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	if cacheKey(plain) != cacheKey(other) {
		t.Error("pods that differ only in their claims have a result cache each")
	}
}

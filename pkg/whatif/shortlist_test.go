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
func (b *bench) planGenerally(w *world) Outcome {
	b.profile.opaqueScores = true
	defer func() { b.profile.opaqueScores = false }()
	return b.plan(w, 1<<30)
}

func sites(outcome Outcome) (nodes []string) {
	for _, pod := range outcome.Plan {
		nodes = append(nodes, pod.Pod.Spec.NodeName)
	}
	return nodes
}

// One cluster lives through all the seeds, so that what the atlases remember goes out of date.
func TestFastAndGeneralPathsAgree(t *testing.T) {
	b, d, logger := newBench(t), &dice{Rand: rand.New(rand.NewPCG(1, 0))}, klog.Background()
	nodes, running, verdicts := map[string]*v1.Node{}, map[string][]func(){}, map[placement.Verdict]int{}
	churn := func(step int) {
		name := fmt.Sprint("n", d.IntN(40))
		switch old, node := nodes[name], d.node(name, 2+d.IntN(4)); {
		case old == nil:
			b.cache.AddNode(logger, node)
			nodes[name] = node
		case d.oneIn(6):
			b.cache.UpdateNode(logger, old, node)
			nodes[name] = node
		case d.oneIn(4):
			for _, undo := range running[name] {
				undo()
			}
			if delete(running, name); d.oneIn(4) {
				b.must(b.cache.RemoveNode(logger, old))
				delete(nodes, name)
			}
		default:
			pod := newPod(fmt.Sprint("running-", step), d.pick("a", "x"), 1+d.IntN(3))
			if pod.Spec.NodeName = name; d.oneIn(8) {
				apart(pod, v1.LabelHostname, "a")
			}
			running[name] = append(running[name], b.bind(pod))
		}
	}

	for seed := range *seeds {
		for i := range 5 {
			churn(5*seed + i)
		}
		d.story.Reset()
		w, shapes := &world{}, 1+d.IntN(4)/3
		for shape := range shapes {
			template := d.pod("member", d.pick("a", "b"), 1+d.IntN(3))
			if d.oneIn(3) {
				template.Spec.NodeSelector = map[string]string{"disk": "fast"}
			}
			for i := range 1 + d.IntN(12)/shapes {
				pod := newPod(fmt.Sprint("m", shape, "-", i), template.Labels["app"], 0)
				pod.Spec = template.Spec
				w.members = append(w.members, pod)
			}
		}
		for i := range d.IntN(3) {
			w.held = append(w.held, newPod(fmt.Sprint("held-", i), "x", 2))
			w.held[i].Spec.NodeName = fmt.Sprint("n", d.IntN(40))
		}
		w.need = len(w.members)

		fast, general := b.plan(w, 1<<30), b.planGenerally(w)
		verdicts[fast.Verdict]++
		switch {
		case fast.Verdict != general.Verdict:
			t.Errorf("seed %d: the fast path says %v, the general one %v\n%s", seed, fast.Verdict, general.Verdict, &d.story)
		case fast.Plan == nil && !fast.Refusers.IsSuperset(general.Refusers):
			t.Errorf("seed %d: the gang would listen to %v, not to %v", seed, fast.Refusers, general.Refusers)
		case shapes == 1 && fast.Wait != general.Wait:
			t.Errorf("seed %d: the fast path says\n%v\nand the general one\n%v", seed, fast.Wait.Figures, general.Wait.Figures)
		case shapes == 1 && len(requiredTerms(w.members[0])) == 0 && w.members[0].Labels["app"] == "b" && !slices.Equal(sites(fast), sites(general)):
			t.Errorf("seed %d: the fast path takes %v, the general one %v\n%s", seed, sites(fast), sites(general), &d.story)
		}
	}
	if min(verdicts[placement.Placed], verdicts[placement.NoFit]) < *seeds/5 || len(b.profile.atlases) == 0 {
		t.Errorf("the verdicts are %v with %d atlases, want many of both kinds", verdicts, len(b.profile.atlases))
	}
}

func TestFrequentPlainPodsAreSuggestedTheBestNodeUnlessTheyAreToSpread(t *testing.T) {
	b := newBench(t)
	for i, cpu := range []int{2, 8, 4} {
		b.cache.AddNode(klog.Background(), newNode(fmt.Sprint("n", i), cpu))
	}
	b.snapshot()
	suggest := func(pod *v1.Pod) string {
		w := &world{members: []*v1.Pod{pod}, need: 1}
		node, err := b.planner().Suggest(b.ctx, pod, func() Request { return w.request(0) })
		b.must(err)
		return node
	}
	plain, spreading := newPod("plain", "a", 1), newPod("spreading", "a", 2)
	spread(spreading, v1.LabelHostname, "a")
	spreading.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = v1.ScheduleAnyway
	drawn := newPod("drawn", "a", 1)
	near(drawn, v1.LabelHostname, "a")
	// With three nodes, each pod earns the charting of one.
	for seen := 1; seen <= 4; seen++ {
		if node := suggest(plain); (node == "n1") != (seen >= 3) {
			t.Errorf("pod %d of its kind is suggested %q", seen, node)
		}
		if nodes := suggest(spreading) + suggest(drawn); nodes != "" {
			t.Errorf("a pod that depends on others is suggested %q", nodes)
		}
	}
}

func TestPodsThatAChartedPluginTellsApartShareNoAtlas(t *testing.T) {
	for name, change := range map[string]func(*v1.PodSpec){
		"an image volume": func(s *v1.PodSpec) {
			s.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{Image: &v1.ImageVolumeSource{Reference: "model"}}}}
		},
		"mount options": func(s *v1.PodSpec) {
			s.Containers[0].VolumeMounts = []v1.VolumeMount{{BindMountOptions: []string{"noexec"}}}
		},
	} {
		plain, other := newPod("plain", "a", 1), newPod("other", "a", 1)
		if change(&other.Spec); kindOf(plain) == kindOf(other) {
			t.Errorf("%s makes no other kind", name)
		}
	}
}

func TestClaimsMakeNoOtherKind(t *testing.T) {
	plain, other := newPod("plain", "a", 1), newPod("other", "a", 1)
	other.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	other.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	if kindOf(plain) != kindOf(other) {
		t.Error("pods that differ only in their claims have an atlas each")
	}
}

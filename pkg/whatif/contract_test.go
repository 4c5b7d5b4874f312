package whatif

// These tests pin what this package assumes of kube-scheduler, so that an upgrade that breaks an assumption fails here.

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/plugins/packing"
)

// customPlugin is a Filter and Score plugin that this package does not know.
type customPlugin struct{}

func (customPlugin) Name() string                         { return "Custom" }
func (customPlugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (customPlugin) Filter(context.Context, fwk.CycleState, *v1.Pod, fwk.NodeInfo) *fwk.Status {
	return nil
}

func (customPlugin) Score(context.Context, fwk.CycleState, *v1.Pod, fwk.NodeInfo) (int64, *fwk.Status) {
	return 0, nil
}

// newDefaultHarness runs kube-scheduler's default profile with accelerator packing, after a change.
func newDefaultHarness(t *testing.T, change func(*config.KubeSchedulerProfile)) *harness {
	t.Helper()
	defaults, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	profile := defaults.Profiles[0]
	profile.Plugins.MultiPoint.Enabled = append(profile.Plugins.MultiPoint.Enabled, config.Plugin{Name: packing.Name, Weight: packing.DefaultWeight})
	if change != nil {
		change(&profile)
	}
	return newHarnessWith(t, profile.PluginConfig, scheduler.WithProfiles(profile), scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{
		packing.Name: packing.New,
		"Custom":     func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return customPlugin{}, nil },
	}))
}

func TestWhichProfilesTakeTheFastPath(t *testing.T) {
	custom := []config.Plugin{{Name: "Custom", Weight: 1}}
	for name, tc := range map[string]struct {
		change  func(*config.KubeSchedulerProfile)
		unknown []string
		fast    bool
	}{
		// If this case fails, add the new default plugin to knownPlugins or cachedScoreNames.
		"the default":       {fast: true},
		"an unknown Filter": {change: func(p *config.KubeSchedulerProfile) { p.Plugins.Filter.Enabled = custom }, unknown: []string{"Custom"}},
		"an unknown Score":  {change: func(p *config.KubeSchedulerProfile) { p.Plugins.Score.Enabled = custom }, unknown: []string{"Custom"}},
		"a hard default spread": {change: func(p *config.KubeSchedulerProfile) {
			for _, c := range p.PluginConfig {
				if args, ok := c.Args.(*config.PodTopologySpreadArgs); ok {
					args.DefaultingType = config.ListDefaulting
					args.DefaultConstraints = []v1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: zone, WhenUnsatisfiable: v1.DoNotSchedule}}
				}
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newDefaultHarness(t, tc.change)
			if got := h.profile.UnknownPlugins(); !slices.Equal(got, tc.unknown) {
				t.Errorf("the unknown plugins are %q, want %q", got, tc.unknown)
			}
			s := &scenario{nodes: []*v1.Node{newNode("n", 1)}, members: []*v1.Pod{newPod("m", "a", 1)}, need: 1}
			h.apply(s)
			if outcome := h.plan(s, budget); outcome.Verdict != placement.Placed {
				t.Errorf("there is no plan: %s", outcome.Wait.Cause)
			}
			if says, did := h.profile.ReusesResults(), len(h.profile.caches) > 0; says != tc.fast || did != tc.fast {
				t.Errorf("ReusesResults is %v, and that results were cached is %v; want %v", says, did, tc.fast)
			}
		})
	}
}

// A score more than rawScores has room for would panic, and a name that no plugin has would cache nothing.
func TestCachedScoresAreExactlyThoseThatRun(t *testing.T) {
	h, pod := newDefaultHarness(t, nil), newPod("m", "a", 1)
	// NodeAffinity skips a pod without a preference.
	pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{
		Weight: 1, Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: zone, Operator: v1.NodeSelectorOpExists}}},
	}}}
	s := &scenario{nodes: []*v1.Node{newNode("n", 1)}, members: []*v1.Pod{pod}, need: 1}
	h.apply(s)
	h.plan(s, budget)

	ran := sets.New[string]()
	for _, result := range h.profile.cacheFor(pod).feasible {
		for _, score := range result.raw {
			ran.Insert(score.Name)
		}
	}
	if !ran.Equal(cachedScores) || ran.Len() != len(rawScores{}) {
		t.Errorf("the scores of %q were cached, want those of %q, with room for %d", sets.List(ran), sets.List(cachedScores), len(rawScores{}))
	}
	if !cachedScores.IsSuperset(usageScores) {
		t.Errorf("%q are not cached", sets.List(usageScores.Difference(cachedScores)))
	}
}

// fill gives every field that it can reach a value other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int32, reflect.Int64:
		v.SetInt(1)
	case reflect.String:
		v.SetString("x")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	}
}

// Pods that differ only in stripped fields share a shape, so no plugin may read one. A kept field
// that differs between members only makes plans slower. Claims count through claims.States instead.
func TestEveryFieldOfASpecIsKeptInOrStrippedFromItsShape(t *testing.T) {
	for _, tc := range []struct {
		// in returns a struct inside a spec, which it adds if need be.
		in             func(*v1.PodSpec) any
		kept, stripped []string
	}{{
		in: func(s *v1.PodSpec) any { return s },
		kept: []string{
			"ActiveDeadlineSeconds", "Affinity", "AutomountServiceAccountToken", "Containers", "DNSConfig", "DNSPolicy",
			"DeprecatedServiceAccount", "EnableServiceLinks", "EphemeralContainers", "EvictionResponders", "HostAliases",
			"HostIPC", "HostNetwork", "HostPID", "HostUsers", "ImagePullSecrets", "InitContainers", "NodeName", "NodeSelector",
			"OS", "Overhead", "PreemptionPolicy", "Priority", "PriorityClassName", "ReadinessGates", "Resources",
			"RestartPolicy", "RuntimeClassName", "SchedulerName", "SchedulingGates", "SchedulingGroup", "SecurityContext",
			"ServiceAccountName", "SetHostnameAsFQDN", "ShareProcessNamespace", "TerminationGracePeriodSeconds",
			"Tolerations", "TopologySpreadConstraints",
		},
		// Volumes are told apart by their source, below; one that has every source is stripped.
		stripped: []string{"Hostname", "HostnameOverride", "ResourceClaims", "Subdomain", "Volumes"},
	}, {
		in: func(s *v1.PodSpec) any {
			s.Containers = make([]v1.Container, 1)
			return &s.Containers[0]
		},
		kept: []string{
			"Image", "ImagePullPolicy", "Lifecycle", "LivenessProbe", "Ports", "ReadinessProbe", "ResizePolicy", "Resources",
			"RestartPolicy", "RestartPolicyRules", "SecurityContext", "StartupProbe", "Stdin", "StdinOnce", "TTY",
			"TerminationMessagePath", "TerminationMessagePolicy", "VolumeDevices", "VolumeMounts", "WorkingDir",
		},
		stripped: []string{"Args", "Command", "Env", "EnvFrom", "Name"},
	}, {
		in: func(s *v1.PodSpec) any {
			s.Containers = []v1.Container{{VolumeMounts: make([]v1.VolumeMount, 1)}}
			return &s.Containers[0].VolumeMounts[0]
		},
		kept:     []string{"BindMountOptions"},
		stripped: []string{"MountPath", "MountPropagation", "Name", "ReadOnly", "RecursiveReadOnly", "SubPath", "SubPathExpr"},
	}} {
		var base v1.PodSpec
		structType := reflect.TypeOf(tc.in(&base)).Elem()
		checkFields(t, structType, tc.kept, tc.stripped, func(field int) bool {
			var spec v1.PodSpec
			fill(reflect.ValueOf(tc.in(&spec)).Elem().Field(field))
			return specKey(spec) != specKey(base)
		})
	}

	kept := []string{
		"AWSElasticBlockStore", "AzureDisk", "AzureFile", "CSI", "CephFS", "Cinder", "EmptyDir", "FC", "FlexVolume", "Flocker",
		"GCEPersistentDisk", "GitRepo", "Glusterfs", "HostPath", "ISCSI", "Image", "NFS", "PhotonPersistentDisk",
		"PortworxVolume", "Quobyte", "RBD", "ScaleIO", "StorageOS", "VsphereVolume",
	}
	stripped := []string{"ConfigMap", "DownwardAPI", "Ephemeral", "PersistentVolumeClaim", "Projected", "Secret"}
	checkFields(t, reflect.TypeFor[v1.VolumeSource](), kept, stripped, func(field int) bool {
		spec := v1.PodSpec{Volumes: make([]v1.Volume, 1)}
		fill(reflect.ValueOf(&spec.Volumes[0].VolumeSource).Elem().Field(field))
		return specKey(spec) != specKey(v1.PodSpec{})
	})
}

func checkFields(t *testing.T, structType reflect.Type, kept, stripped []string, changesKey func(field int) bool) {
	t.Helper()
	listed := sets.New(kept...).Insert(stripped...)
	for i := range structType.NumField() {
		name := structType.Field(i).Name
		if !listed.Has(name) {
			t.Errorf("%s.%s is new: find out whether a plugin reads it, make specKey agree, and list it here", structType, name)
		} else if got, want := changesKey(i), slices.Contains(kept, name); got != want {
			t.Errorf("that %s.%s is kept in a shape is %v, want %v", structType, name, got, want)
		}
		listed.Delete(name)
	}
	if listed.Len() > 0 {
		t.Errorf("%s no longer has %q", structType, sets.List(listed))
	}
}

// The search takes a lack of room in the model as proof, so the model must count as NodeResourcesFit does.
func TestModelCountsResourcesAsFitDoes(t *testing.T) {
	const gpu, hugePages = "example.com/gpu", v1.ResourceHugePagesPrefix + "2Mi"
	asking := func(name v1.ResourceName, amount string) v1.Container {
		return v1.Container{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{name: resource.MustParse(amount)}}}
	}
	type containers = []v1.Container
	sidecar := asking(v1.ResourceCPU, "2")
	sidecar.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	oneCPU := containers{asking(v1.ResourceCPU, "1")}

	for name, tc := range map[string]struct {
		spec v1.PodSpec
		// fit is how many such pods the empty node takes.
		fit int
	}{
		"CPU":                             {v1.PodSpec{Containers: containers{asking(v1.ResourceCPU, "2500m")}}, 4},
		"memory":                          {v1.PodSpec{Containers: containers{asking(v1.ResourceMemory, "4Gi")}}, 3},
		"ephemeral storage":               {v1.PodSpec{Containers: containers{asking(v1.ResourceEphemeralStorage, "20Gi")}}, 5},
		"an extended resource":            {v1.PodSpec{Containers: containers{asking(gpu, "3")}}, 2},
		"huge pages":                      {v1.PodSpec{Containers: containers{asking(hugePages, "256Mi")}}, 4},
		"the number of pods":              {v1.PodSpec{Containers: containers{{}}}, 20},
		"containers add up":               {v1.PodSpec{Containers: slices.Repeat(oneCPU, 2)}, 6},
		"overhead adds":                   {v1.PodSpec{Containers: oneCPU, Overhead: cpus(2)}, 4},
		"a small init container is free":  {v1.PodSpec{Containers: oneCPU, InitContainers: oneCPU}, 12},
		"a large init container counts":   {v1.PodSpec{Containers: oneCPU, InitContainers: containers{asking(v1.ResourceCPU, "4")}}, 3},
		"a sidecar adds":                  {v1.PodSpec{Containers: oneCPU, InitContainers: containers{sidecar}}, 4},
		"and adds to later inits":         {v1.PodSpec{Containers: oneCPU, InitContainers: containers{sidecar, asking(v1.ResourceCPU, "4")}}, 2},
		"pod-level requests replace them": {v1.PodSpec{Containers: oneCPU, Resources: &v1.ResourceRequirements{Requests: cpus(6)}}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			h, node := newHarness(t), newNode("n", 12)
			for name, amount := range map[v1.ResourceName]string{
				v1.ResourceMemory: "12Gi", v1.ResourceEphemeralStorage: "100Gi", gpu: "8", hugePages: "1Gi", v1.ResourcePods: "20",
			} {
				node.Status.Allocatable[name] = resource.MustParse(amount)
			}
			h.apply(&scenario{nodes: []*v1.Node{node}})

			// Fill the node, and compare at each step.
			for bound := 0; bound <= tc.fit; bound++ {
				pod := newPod(fmt.Sprint("m", bound), "a", 0)
				pod.Spec = tc.spec
				pod.Spec.SchedulerName = v1.DefaultSchedulerName
				if fits := len(h.feasible(pod)) > 0; fits != (bound < tc.fit) {
					t.Fatalf("beside %d pods, that the plugins accept another is %v", bound, fits)
				}
				dryRun, err := h.planner().DryRun(h.ctx, (&scenario{members: []*v1.Pod{pod}, need: 1}).request(budget))
				h.must(err)
				demand, free := dryRun.Problem.Shapes[0].Demand, dryRun.Problem.Nodes[0].Free
				if got := placement.Times(demand, free); got != tc.fit-bound {
					t.Errorf("beside %d pods the model has room for %d, want %d", bound, got, tc.fit-bound)
				}
				placed := onNode(pod, node.Name)
				if takes := dryRun.Candidate(0, placed).Takes; !slices.Equal(takes, demand) {
					t.Errorf("as a victim the pod frees %v, but as a member it needs %v", takes, demand)
				}
				h.must(dryRun.Close())
				h.bind(placed.Pod)
			}
		})
	}
}

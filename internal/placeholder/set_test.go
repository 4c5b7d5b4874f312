package placeholder

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

const gpu v1.ResourceName = "nvidia.com/gpu"

func workers(count int, container v1.Container) Set {
	template := &v1.PodTemplateSpec{Spec: v1.PodSpec{Containers: []v1.Container{container}}}
	driver := &v1.Pod{}
	driver.UID = "driver"
	return Set{Expected: gang.Expected{Set: "worker", Count: count, Template: template}, Driver: driver}
}

func limited(amount string) v1.Container {
	return v1.Container{Resources: v1.ResourceRequirements{Limits: v1.ResourceList{gpu: resource.MustParse(amount)}}}
}

func TestPlaceholdersAskForWhatTheAPIServerWouldDefault(t *testing.T) {
	container := limited("8")
	container.Ports = []v1.ContainerPort{{ContainerPort: 80}}
	set := workers(2, container)
	set.Template.Spec.HostNetwork = true
	pods := set.Pods()
	if total := Requests(pods)[gpu]; total.Value() != 16 {
		t.Errorf("two pods with a limit of 8 GPUs ask for %v", &total)
	}
	if spec := pods[0].Spec; spec.Containers[0].Ports[0].HostPort != 80 || !slices.Contains(spec.Tolerations, tolerationFor(gpu)) {
		t.Errorf("the host port or the toleration for GPUs is missing from %+v", spec)
	}
	if set.Template.Spec.Containers[0].Ports[0].HostPort != 0 {
		t.Error("the owner's template was changed")
	}
}

func TestTemplateThatNoPodCouldHaveKeepsNoRoom(t *testing.T) {
	for _, amount := range []string{"-1", "9E"} {
		if set := workers(2, limited(amount)); len(set.Pods()) > 0 {
			t.Errorf("a limit of %s gives placeholders", amount)
		}
	}
}

func TestEachArrivalServesOnePlaceholderAlsoWithoutRequests(t *testing.T) {
	for name, test := range map[string]struct {
		arrivedOn []string
		done      int
		want      []string
	}{
		"none":                 {},
		"on a planned node":    {arrivedOn: []string{"a"}, want: []string{"a"}},
		"on another node":      {arrivedOn: []string{"x"}, want: []string{"c"}},
		"two where one was":    {arrivedOn: []string{"a", "a"}, want: []string{"c", "a"}},
		"one that is finished": {done: 1, want: []string{"c"}},
	} {
		set := workers(3, v1.Container{})
		planned := set.Pods()
		for i, node := range []string{"a", "b", "c"} {
			planned[i].Spec.NodeName = node
		}
		set.Done, set.Arrived = test.done, map[string][]*v1.Pod{}
		for _, node := range test.arrivedOn {
			set.Arrived[node] = append(set.Arrived[node], &v1.Pod{})
		}
		var got []string
		for _, pod := range set.Served(planned) {
			got = append(got, pod.Spec.NodeName)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: room is given up on %q, want %q", name, got, test.want)
		}
	}
}

func TestPodsInTheirDriversDomainFormOnePartWithIt(t *testing.T) {
	set := workers(2, limited("1"))
	set.SameDomain = "rack"
	own := &gang.Goal{Members: []types.UID{"driver", "other"}, Need: 2}
	joined, pods := Join(own, []Set{set})
	root := joined.Parts[0]
	if part := root.Parts[0]; root.Need != 4 || part.Need != 3 || part.Required != "rack" || !slices.Equal(part.Members, []types.UID{"driver", pods[0].UID, pods[1].UID}) {
		t.Errorf("the goal is %+v, with the part %+v", root, part)
	}
	if own.Need != 2 || len(own.Members) != 2 {
		t.Errorf("the gang's own goal was changed to %+v", own)
	}

	set.DriverNode = "n1"
	if joined, _ = Join(nil, []Set{set}); !slices.Equal(joined.Parts[0].Nodes, []string{"n1"}) {
		t.Errorf("once the driver is placed, the goal %+v does not keep to its domain", joined.Parts[0])
	}
}

package ray

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"muster.dev/muster/pkg/sources"
)

// Makers tells what KubeRay makes.
var Makers = sources.Makers{
	version.WithKind("RayCluster").GroupKind(): sources.MakerOf((*cluster).children),
	version.WithKind("RayJob").GroupKind():     clusterIn("rayClusterSpec"),
	version.WithKind("RayService").GroupKind(): clusterIn("rayClusterConfig"),
}

func (c *cluster) children() (children sources.Children, _ error) {
	add := func(group string, count, hosts int, template sources.PodTemplate) {
		children.Pods = append(children.Pods, sources.PodSet{Prefix: c.Name + "-" + group, Count: count, Template: template, Adjust: func(i int, pod *v1.Pod) {
			if pod.Labels[groupKey], pod.Labels["ray.io/cluster"] = group, c.Name; hosts > 1 {
				pod.Labels[replicaKey] = fmt.Sprintf("%s-%d", group, i/hosts)
			}
		}})
	}
	add(headGroup, 1, 1, c.Spec.Head.Template)
	for _, g := range c.Spec.Groups {
		if !g.Suspend {
			add(g.Name, g.size(), int(g.hosts()), g.Template)
		}
	}
	return children, nil
}

// clusterIn is the Maker of a kind that has the spec of its RayCluster in a field.
func clusterIn(field string) sources.Maker {
	return func(owner *unstructured.Unstructured) (sources.Children, error) {
		spec, found, err := unstructured.NestedMap(owner.Object, "spec", field)
		if err != nil || !found {
			return sources.Children{}, cmp.Or(err, sources.ErrUnknownPods)
		}
		cluster := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		cluster.SetGroupVersionKind(owner.GroupVersionKind().GroupVersion().WithKind("RayCluster"))
		cluster.SetName(owner.GetName())
		return sources.Children{Objects: []*unstructured.Unstructured{cluster}}, nil
	}
}

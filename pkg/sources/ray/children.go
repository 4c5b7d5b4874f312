package ray

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"muster.dev/muster/pkg/sources"
)

// Makers tells what KubeRay makes.
var Makers = sources.Makers{
	version.WithKind("RayCluster").GroupKind(): sources.MakerOf((*cluster).children),
	version.WithKind("RayJob").GroupKind():     clusterOfJob,
}

func (c *cluster) children() (children sources.Children, _ error) {
	add := func(group string, count int, template sources.PodTemplate) {
		children.Pods = append(children.Pods, sources.PodSet{Prefix: c.Name + "-" + group, Count: count, Template: template, Adjust: func(_ int, pod *v1.Pod) {
			pod.Labels[groupKey], pod.Labels["ray.io/cluster"] = group, c.Name
		}})
	}
	add(headGroup, 1, c.Spec.Head.Template)
	for _, g := range c.Spec.Groups {
		if !g.Suspend {
			add(g.Name, g.size(), g.Template)
		}
	}
	return children, nil
}

func clusterOfJob(job *unstructured.Unstructured) (sources.Children, error) {
	spec, found, err := unstructured.NestedMap(job.Object, "spec", "rayClusterSpec")
	if err != nil || !found {
		return sources.Children{}, cmp.Or(err, sources.ErrUnknownPods)
	}
	cluster := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	cluster.SetGroupVersionKind(job.GroupVersionKind().GroupVersion().WithKind("RayCluster"))
	cluster.SetName(job.GetName())
	return sources.Children{Objects: []*unstructured.Unstructured{cluster}}, nil
}

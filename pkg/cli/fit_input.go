package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/cli/manifest"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/status"
)

// openWithManifest returns the cluster as if it had the manifest's objects, and the pods that Muster would have to place.
func (c *fitCommand) openWithManifest(ctx context.Context) (*snapshot.Cluster, []*v1.Pod, error) {
	namespace, explicit, err := c.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, nil, err
	}
	var metadata metadataCheck
	infos, err := resource.NewBuilder(c.kube).Unstructured().Schema(&metadata).
		NamespaceParam(namespace).DefaultNamespace().
		FilenameParam(explicit, &c.files).Flatten().
		Do().Infos()
	if err := cmp.Or(metadata.err, err); err != nil {
		return nil, nil, err
	}
	if len(infos) == 0 {
		return nil, nil, errors.New("the manifest has no objects")
	}
	client, clientErr := c.client()
	mapper, mapperErr := c.kube.ToRESTMapper()
	if err := errors.Join(clientErr, mapperErr); err != nil {
		return nil, nil, err
	}
	var objects []*unstructured.Unstructured
	for _, info := range infos {
		if err := checkKind(mapper, info); err != nil {
			return nil, nil, err
		}
		objects = append(objects, info.Object.(*unstructured.Unstructured))
	}
	expansion, err := manifest.Expand(ctx, client, objects)
	if err != nil {
		return nil, nil, err
	}
	for _, note := range expansion.Notes {
		c.notef("%s", note)
	}

	overlay := map[schema.GroupVersionResource][]*unstructured.Unstructured{}
	for _, object := range expansion.Objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, nil, err
		}
		overlay[mapping.Resource] = append(overlay[mapping.Resource], object)
	}
	cluster, err := c.open(ctx, readonly.Options{Namespace: namespace, Imagined: overlay})
	if err != nil {
		return nil, nil, err
	}
	pods, err := c.forMuster(cluster, expansion.Pods)
	return cluster, pods, err
}

func (c *fitCommand) forMuster(cluster *snapshot.Cluster, pods []*v1.Pod) ([]*v1.Pod, error) {
	if len(pods) == 0 {
		return nil, errors.New("the manifest makes no pods")
	}
	others := sets.New[string]()
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool {
		other := !cluster.Ours(pod) || pod.Spec.NodeName != ""
		if other {
			others.Insert(snapshot.Mention(gang.ID{Ref: status.EventTarget(pod)}, pod.Namespace))
		}
		return other
	})
	names := gang.Abridge(sets.List(others))
	remedy := fmt.Sprintf(`"schedulerName: %s" and no nodeName`, strings.Join(sets.List(cluster.Rules.SchedulerNames), " or "))
	if len(pods) == 0 {
		return nil, fmt.Errorf("no pod of %s is for Muster, which takes those with %s", names, remedy)
	}
	if len(others) > 0 {
		c.notef("%s is left out: Muster takes only pods with %s", names, remedy)
	}
	return pods, nil
}

// remainingPods returns the pods that exist, less those that the manifest would replace.
func (c *fitCommand) remainingPods(cluster *snapshot.Cluster, newPods []*v1.Pod) []*v1.Pod {
	names, told := sets.New[string](), sets.New[gang.Ref]()
	for _, pod := range newPods {
		if len(pod.OwnerReferences) == 0 {
			names.Insert(pod.Namespace + "/" + pod.Name)
		}
	}
	return slices.DeleteFunc(cluster.Pods(), func(pod *v1.Pod) bool {
		old := sources.PodRef(pod)
		replaced := names.Has(pod.Namespace + "/" + pod.Name)
		for _, owner := range cluster.Controllers(pod) {
			if cluster.Lens.Replaced(owner.UID) {
				old, replaced = owner, true
			}
		}
		if replaced && !told.Has(old) {
			told.Insert(old)
			c.notef("%s exists; this is for once it has been deleted", snapshot.Mention(gang.ID{Ref: old}, old.Namespace))
		}
		return replaced
	})
}

package snapshot

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// Find returns the gangs of a name in a namespace, or in all if that is empty. If there is none, it returns
// the gangs of the pods that have the name or that have a controller of that name. An empty kind matches any.
func (s *GangSet) Find(namespace, kind, name string) (found []*Gang) {
	is := func(ref gang.Ref) bool {
		return ref.Name == name && (namespace == "" || ref.Namespace == namespace) && (kind == "" || strings.EqualFold(kind, sourceOf(gang.ID{Ref: ref})))
	}
	for _, g := range s.Gangs {
		short := g.Ref
		short.Name = g.ShortName()
		if is(g.Ref) || is(short) {
			found = append(found, g)
		}
	}
	if len(found) > 0 {
		return found
	}
	for _, pod := range s.Pods {
		if is(sources.PodRef(pod)) || slices.ContainsFunc(s.cluster.Controllers(pod), is) {
			if g := s.Of(pod); g.Plain || !slices.Contains(found, g) {
				found = append(found, g)
			}
		}
	}
	return found
}

// Controllers returns a pod's controller, if it has one, and then those above it.
func (c *Cluster) Controllers(pod *v1.Pod) (refs []gang.Ref) {
	const maxDepth = 5 // It also ends a cycle.
	apps, jobs := c.Informers.Apps().V1(), c.Informers.Batch().V1().Jobs()
	for ref := sources.ControllerOf(pod); ref.UID != "" && len(refs) < maxDepth; {
		refs = append(refs, ref)
		var owner metav1.Object
		var err error
		switch ref.Kind {
		case "ReplicaSet":
			owner, err = apps.ReplicaSets().Lister().ReplicaSets(ref.Namespace).Get(ref.Name)
		case "StatefulSet":
			owner, err = apps.StatefulSets().Lister().StatefulSets(ref.Namespace).Get(ref.Name)
		case "Job":
			owner, err = jobs.Lister().Jobs(ref.Namespace).Get(ref.Name)
		case "Pod":
			owner, err = c.Informers.Core().V1().Pods().Lister().Pods(ref.Namespace).Get(ref.Name)
		}
		if owner == nil || err != nil || owner.GetUID() != ref.UID {
			break
		}
		ref = sources.ControllerOf(owner)
	}
	return refs
}

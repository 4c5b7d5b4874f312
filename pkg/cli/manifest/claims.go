package manifest

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// createResourceClaims makes the claims that pods get from templates.
func (e *expander) createResourceClaims() error {
	// A claim that exists stays as it is, with its devices.
	for _, claim := range objectsOf[*resourcev1.ResourceClaim](e) {
		if _, err := e.client.ResourceV1().ResourceClaims(claim.Namespace).Get(e.ctx, claim.Name, metav1.GetOptions{}); err == nil {
			e.builtin = slices.DeleteFunc(e.builtin, func(o object) bool { return o == claim })
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	templates := map[cache.ObjectName]*resourcev1.ResourceClaimTemplate{}
	for _, template := range objectsOf[*resourcev1.ResourceClaimTemplate](e) {
		templates[cache.MetaObjectToName(template)] = template
	}
	for _, pod := range e.Pods {
		for _, asked := range pod.Spec.ResourceClaims {
			if asked.ResourceClaimTemplateName == nil {
				continue
			}
			key := cache.NewObjectName(pod.Namespace, *asked.ResourceClaimTemplateName)
			if templates[key] == nil {
				template, err := e.client.ResourceV1().ResourceClaimTemplates(key.Namespace).Get(e.ctx, key.Name, metav1.GetOptions{})
				if err != nil {
					return fmt.Errorf("pod %s: %w", pod.Name, err)
				}
				templates[key] = template
			}
			template := templates[key].Spec.DeepCopy()
			claim := &resourcev1.ResourceClaim{ObjectMeta: childOf(pod, pod.Name+"-"+asked.Name, template.ObjectMeta), Spec: template.Spec}
			pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, v1.PodResourceClaimStatus{Name: asked.Name, ResourceClaimName: &claim.Name})
			if err := e.create(claim); err != nil {
				return err
			}
		}
	}
	return nil
}

// resolveVolumeClaims keeps the new PVCs that wait for their first consumer. Other new ones are taken off their pods.
func (e *expander) resolveVolumeClaims() error {
	if err := e.makeEphemeralClaims(); err != nil {
		return err
	}
	claims := objectsOf[*v1.PersistentVolumeClaim](e)
	if len(claims) == 0 {
		return nil
	}
	classes, err := e.storageClasses()
	if err != nil {
		return err
	}
	existing, err := e.existingVolumeClaims(claims)
	if err != nil {
		return err
	}
	immediate := sets.New[cache.ObjectName]()
	for _, claim := range claims {
		name := volumehelpers.GetPersistentVolumeClaimClass(claim)
		wantsDefault := name == "" && claim.Spec.StorageClassName == nil
		i := slices.IndexFunc(classes, func(c *storagev1.StorageClass) bool {
			return c.Name == name || wantsDefault && c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		})
		key := cache.MetaObjectToName(claim)
		switch {
		case existing.Has(key):
		case i >= 0 && claim.Spec.VolumeName == "" && ptr.Deref(classes[i].VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
			claim.Spec.StorageClassName, claim.Status.Phase = &classes[i].Name, v1.ClaimPending
		default:
			immediate.Insert(key)
		}
	}
	e.builtin = slices.DeleteFunc(e.builtin, func(o object) bool {
		_, isClaim := o.(*v1.PersistentVolumeClaim)
		return isClaim && existing.Has(cache.MetaObjectToName(o))
	})
	for _, pod := range e.Pods {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume v1.Volume) bool {
			name := ephemeral.VolumeClaimName(pod, &volume)
			if volume.PersistentVolumeClaim != nil {
				name = volume.PersistentVolumeClaim.ClaimName
			}
			return immediate.Has(cache.NewObjectName(pod.Namespace, name))
		})
	}
	if len(immediate) > 0 {
		e.notef("new volume claims that do not wait for their first consumer are taken to be bound, and usable on any node")
	}
	return nil
}

func (e *expander) makeEphemeralClaims() error {
	for _, pod := range e.Pods {
		for _, volume := range pod.Spec.Volumes {
			if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
				continue
			}
			template := volume.Ephemeral.VolumeClaimTemplate
			meta := childOf(pod, ephemeral.VolumeClaimName(pod, &volume), template.ObjectMeta)
			if err := e.create(&v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: template.Spec}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *expander) storageClasses() ([]*storagev1.StorageClass, error) {
	live, err := e.client.StorageV1().StorageClasses().List(e.ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	// Of several defaults, the newest applies.
	slices.SortFunc(live.Items, func(a, b storagev1.StorageClass) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	classes := objectsOf[*storagev1.StorageClass](e)
	for i := range live.Items {
		classes = append(classes, &live.Items[i])
	}
	return classes, nil
}

// existingVolumeClaims returns the PVCs that outlast their pods, in the namespaces of the given ones.
func (e *expander) existingVolumeClaims(claims []*v1.PersistentVolumeClaim) (sets.Set[cache.ObjectName], error) {
	existing, read := sets.New[cache.ObjectName](), sets.New[string]()
	for _, claim := range claims {
		if read.Has(claim.Namespace) {
			continue
		}
		read.Insert(claim.Namespace)
		live, err := e.client.CoreV1().PersistentVolumeClaims(claim.Namespace).List(e.ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range live.Items {
			if owner := metav1.GetControllerOfNoCopy(&live.Items[i]); owner == nil || owner.Kind != "Pod" {
				existing.Insert(cache.MetaObjectToName(&live.Items[i]))
			}
		}
	}
	return existing, nil
}

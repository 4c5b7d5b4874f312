package diagnose

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"muster.dev/muster/pkg/apicall"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	// remembered is how many owners are known to have been looked at, and backlog how many pods may wait for that.
	remembered = 10_000
	backlog    = 1000

	ownersPerSecond = 5
	ownersBurst     = 20
	ownerTimeout    = 15 * time.Second
)

// OwnersConfig is what Owners needs.
type OwnersConfig struct {
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	Ungrouped func(*v1.Pod) (sources.Ungrouped, bool)
	// Advise records an Event about an owner, unless that has one.
	Advise func(ctx context.Context, owner gang.Ref, advice string) error
}

// Owners tells the owner of pods that are placed one by one, if it seems to have asked for a gang.
type Owners struct {
	OwnersConfig
	pods    chan placedPod
	limiter flowcontrol.RateLimiter
	// handled has the UIDs of the owners that have been looked at.
	handled *lru.Cache

	mu sync.Mutex
	// placed counts up to two pods for the UID of each controller.
	placed *lru.Cache
}

type placedPod struct {
	*v1.Pod
	// second is set if its controller has had another placed.
	second bool
}

// NewOwners returns an Owners, which reads nothing before Run.
func NewOwners(config OwnersConfig) *Owners {
	return &Owners{
		OwnersConfig: config, pods: make(chan placedPod, backlog), handled: lru.New(remembered), placed: lru.New(remembered),
		limiter: flowcontrol.NewTokenBucketRateLimiter(ownersPerSecond, ownersBurst),
	}
}

// Placed takes a pod that has been bound without a gang. It never blocks.
func (o *Owners) Placed(pod *v1.Pod) {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	cached, _ := o.placed.Get(controller.UID)
	if count, _ := cached.(int); count < 2 {
		select {
		case o.pods <- placedPod{pod, count > 0}:
			o.placed.Add(controller.UID, count+1)
		default: // The controller's next pod gets another chance.
		}
	}
}

// Run works until the context ends.
func (o *Owners) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case pod := <-o.pods:
			if u, ok := o.Ungrouped(pod.Pod); ok && (pod.second || u.Forbidden.Empty()) && o.isNew(u.Owner.UID) {
				if err := o.advise(ctx, u); err != nil {
					klog.FromContext(ctx).V(2).Info("Could not tell whether an owner has asked for a gang", "kind", u.Owner.Kind, "owner", klog.KRef(u.Owner.Namespace, u.Owner.Name), "err", err)
				}
			}
		}
	}
}

func (o *Owners) isNew(owner types.UID) bool {
	_, seen := o.handled.Get(owner)
	o.handled.Add(owner, nil)
	return !seen
}

func (o *Owners) advise(ctx context.Context, u sources.Ungrouped) error {
	ctx, cancel := context.WithTimeout(ctx, ownerTimeout)
	defer cancel()
	var owner *unstructured.Unstructured
	if version, readable := versionOf(u.Owner); u.Unknown && readable {
		err := o.request(ctx, func() (err error) {
			owner, err = o.read(ctx, version, u.Owner)
			return err
		})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	advice := u.Advice(owner)
	if advice == "" {
		return nil
	}
	return o.request(ctx, func() error { return o.Advise(ctx, u.Owner, advice) })
}

func (o *Owners) request(ctx context.Context, do func() error) error {
	if err := o.limiter.Wait(ctx); err != nil {
		return err
	}
	return apicall.Retry(ctx, apicall.Briefly, apicall.Transient, do)
}

// versionOf returns false for an owner that is not to be read. Whoever creates a pod may name any
// object as its owner, such as a Secret, and any text as the version that goes into a URL.
func versionOf(owner gang.Ref) (schema.GroupVersion, bool) {
	version, err := schema.ParseGroupVersion(owner.APIVersion)
	if err != nil || len(validation.IsDNS1123Label(version.Version)) > 0 || len(validation.IsDNS1123Subdomain(owner.Name)) > 0 {
		return version, false
	}
	if version.Group == "" {
		return version, owner.Kind == "ReplicationController"
	}
	return version, len(validation.IsDNS1123Subdomain(version.Group)) == 0
}

// read returns nil for an owner that Muster may not read. It asks first, so that the audit log has no forbidden request.
func (o *Owners) read(ctx context.Context, version schema.GroupVersion, owner gang.Ref) (*unstructured.Unstructured, error) {
	served, err := o.Client.Discovery().ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == owner.Kind && r.Namespaced && !strings.Contains(r.Name, "/")
	})
	if i < 0 {
		return nil, nil
	}
	resource := version.WithResource(served.APIResources[i].Name)
	review, err := o.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "get", Group: resource.Group, Version: resource.Version, Resource: resource.Resource, Namespace: owner.Namespace, Name: owner.Name,
		}},
	}, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return nil, err
	}
	object, err := o.Dynamic.Resource(resource).Namespace(owner.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil || object.GetUID() != owner.UID {
		return nil, err
	}
	return object, nil
}

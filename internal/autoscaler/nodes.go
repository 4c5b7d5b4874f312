package autoscaler

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/pkg/gang"
)

const (
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// annotationKept lists the annotations that Muster has added to a node, so that any leader can remove those and no others.
	annotationKept = "muster.dev/kept"

	// takeOverDelay lets a new leader plan the waiting gangs before it lets go of the nodes that were kept for them.
	takeOverDelay = 5 * time.Second
	nodeWorkers   = 4
)

var keepAnnotations = []string{doNotDisrupt, scaleDownDisabled}

// Nodes annotates those that are kept for gangs, so that the autoscaler does not remove them. It is safe for concurrent use.
type Nodes struct {
	client   kubernetes.Interface
	informer coreinformers.NodeInformer
	queue    workqueue.TypedRateLimitingInterface[string]

	mu     sync.Mutex
	byGang map[gang.ID][]string
	// keepers counts the gangs that keep each node.
	keepers map[string]int
	// running is set from Run until ReleaseAll.
	running bool
}

// NewNodes returns Nodes that keep none.
func NewNodes(client kubernetes.Interface, informer coreinformers.NodeInformer) *Nodes {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, time.Minute)
	return &Nodes{client: client, informer: informer, queue: workqueue.NewTypedRateLimitingQueue(backoff), byGang: map[gang.ID][]string{}, keepers: map[string]int{}}
}

// Keep replaces the nodes that are kept for a gang. It does not block.
func (n *Nodes) Keep(id gang.ID, nodes []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, node := range nodes {
		if n.keepers[node]++; n.keepers[node] == 1 {
			n.queue.Add(node)
		}
	}
	for _, node := range n.byGang[id] {
		if n.keepers[node]--; n.keepers[node] == 0 {
			delete(n.keepers, node)
			n.queue.Add(node)
		}
	}
	if n.byGang[id] = nodes; len(nodes) == 0 {
		delete(n.byGang, id)
	}
}

// Run is for the leader. It starts workers that end with the context.
func (n *Nodes) Run(ctx context.Context) error {
	n.mu.Lock()
	n.running = true
	n.mu.Unlock()
	context.AfterFunc(ctx, n.queue.ShutDown)
	for range nodeWorkers {
		go func() {
			for n.work(ctx) {
			}
		}()
	}
	check := func(obj any, delay time.Duration) {
		if node := obj.(*v1.Node); len(n.changesTo(node)) > 0 {
			n.queue.AddAfter(node.Name, delay)
		}
	}
	_, err := n.informer.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { check(obj, takeOverDelay) },
		UpdateFunc: func(_, obj any) { check(obj, 0) },
	})
	return err
}

func (n *Nodes) work(ctx context.Context) bool {
	name, shutdown := n.queue.Get()
	if shutdown {
		return false
	}
	defer n.queue.Done(name)
	node, err := n.informer.Lister().Get(name)
	if err == nil {
		err = n.patch(ctx, node)
	}
	switch {
	case err == nil || apierrors.IsNotFound(err):
		n.queue.Forget(name)
		return true
	case !apierrors.IsConflict(err):
		utilruntime.HandleErrorWithContext(ctx, err, "Could not annotate a node for the autoscaler", "node", name)
	}
	n.queue.AddRateLimited(name)
	return true
}

// ReleaseAll is for a scheduler that stops. Without a successor, its annotations would keep the nodes rented for good.
func (n *Nodes) ReleaseAll(ctx context.Context) {
	n.mu.Lock()
	wasRunning := n.running
	n.running = false
	n.mu.Unlock()
	if !wasRunning {
		return
	}
	nodes, _ := n.informer.Lister().List(labels.Everything()) // A lister does not fail.
	if err := inParallel(ctx, nodes, n.patch); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Could not let go of the nodes that were kept for gangs")
	}
}

// changesTo returns the annotations that a node lacks, and with nil values those that it must lose.
func (n *Nodes) changesTo(node *v1.Node) map[string]*string {
	n.mu.Lock()
	keep := n.running && n.keepers[node.Name] > 0
	n.mu.Unlock()
	marker, marked := node.Annotations[annotationKept]
	changes := map[string]*string{}
	var added []string
	for _, key := range keepAnnotations {
		_, has := node.Annotations[key]
		switch isOurs := slices.Contains(strings.Split(marker, ","), key); {
		case keep && !has:
			changes[key], added = new("true"), append(added, key)
		case keep && isOurs:
			added = append(added, key)
		case isOurs:
			changes[key] = nil
		}
	}
	if keep && len(changes) > 0 {
		changes[annotationKept] = new(strings.Join(added, ","))
	} else if !keep && marked {
		changes[annotationKept] = nil
	}
	return changes
}

func (n *Nodes) patch(ctx context.Context, node *v1.Node) error {
	var patch struct {
		Metadata struct {
			// ResourceVersion keeps Muster from taking an annotation for its own that someone has just added.
			ResourceVersion string             `json:"resourceVersion,omitempty"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	if patch.Metadata.Annotations = n.changesTo(node); len(patch.Metadata.Annotations) == 0 {
		return nil
	}
	if patch.Metadata.Annotations[annotationKept] != nil {
		patch.Metadata.ResourceVersion = node.ResourceVersion
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = n.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}

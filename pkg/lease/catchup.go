package lease

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
)

const (
	pageSize   = 5000
	listRetry  = time.Second
	cacheRetry = 10 * time.Millisecond
)

// CatchUp returns once the scheduler's store of pods shows the previous leader's
// last binding or eviction. It fails only when the context ends.
//
// It waits for the version of the newest pod, not for that of the list: a watch on
// which nothing happens learns of the latter only from a bookmark, once a minute.
func CatchUp(ctx context.Context, client metadata.Interface, pods cache.Store, schedulerName string) error {
	var newest string
	err := wait.PollUntilContextCancel(ctx, listRetry, true, func(ctx context.Context) (bool, error) {
		var err error
		if newest, err = newestVersion(ctx, client, schedulerName); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not list pods to take over from the last leader")
		}
		return err == nil, nil
	})
	caughtUp := func(context.Context) (bool, error) { return !before(pods.LastStoreSyncResourceVersion(), newest), nil }
	if done, _ := caughtUp(ctx); done || err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Waiting for the watch of pods to catch up", "resourceVersion", newest)
	return wait.PollUntilContextCancel(ctx, cacheRetry, false, caughtUp)
}

// newestVersion looks only at pods that the scheduler's watch selects.
func newestVersion(ctx context.Context, client metadata.Interface, schedulerName string) (newest string, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(v1.SchemeGroupVersion.WithResource("pods")).List(ctx, options)
	})
	selector := fmt.Sprintf("spec.schedulerName=%s,status.phase!=%s,status.phase!=%s", schedulerName, v1.PodSucceeded, v1.PodFailed)
	err = pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector, Limit: pageSize}, func(pod runtime.Object) error {
		if version := pod.(metav1.Object).GetResourceVersion(); newest == "" || before(newest, version) {
			newest = version
		}
		return nil
	})
	return newest, err
}

// before is false for versions that have no order, such as an empty one.
func before(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

package main

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"muster.dev/muster/test/cluster"
)

// templates are frozen clusters that hold one load, by its pods' scheduler name.
// Creating a load can take longer than placing it, so every trial starts on a copy.
type templates map[string]agingCluster

type agingCluster struct {
	*cluster.Cluster
	created time.Time
}

// maxTemplateAge keeps the runs of a load alike. After five minutes, a gang that waits would begin to look for a reservation.
const maxTemplateAge = 3 * time.Minute

func (s templates) get(ctx context.Context, l load, schedulerName string) (*cluster.Cluster, error) {
	if old, exists := s[schedulerName]; exists {
		if l.Kind == burst || time.Since(old.created) < maxTemplateAge {
			return old.Cluster, nil
		}
		old.Stop()
		delete(s, schedulerName)
	}
	created := time.Now()
	template, client, err := startCluster(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := createLoad(ctx, client, l, schedulerName); err != nil {
		template.Stop()
		return nil, fmt.Errorf("creating the load: %w", err)
	}
	template.Freeze()
	s[schedulerName] = agingCluster{template, created}
	return template, nil
}

func createLoad(ctx context.Context, client kubernetes.Interface, l load, schedulerName string) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if _, err := client.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{}); err != nil {
		return err
	}
	classes := []*schedulingv1.PriorityClass{
		{ObjectMeta: metav1.ObjectMeta{Name: highPriority}, Value: 1000},
		{ObjectMeta: metav1.ObjectMeta{Name: urgentPriority}, Value: 2000},
	}
	if err := createEach(ctx, classes, client.SchedulingV1().PriorityClasses().Create); err != nil {
		return err
	}
	if l.Shape == allDevices {
		if err := createDeviceClass(ctx, client); err != nil {
			return err
		}
	}
	o := l.objects(schedulerName)
	if l.Kind == stall {
		o.groups = nil // They come once the scheduler runs.
	}
	return create(ctx, client, o)
}

func (s templates) remove() {
	for _, template := range s {
		template.Stop()
	}
}

// startCluster starts a copy of a template, or with nil an empty cluster.
func startCluster(ctx context.Context, template *cluster.Cluster) (*cluster.Cluster, kubernetes.Interface, error) {
	c, err := cluster.Start(ctx, cluster.Options{
		NativeGroups:      true,
		NoControllers:     true,
		UnreadySchedulers: true,
		CopyOf:            template,
		Progress:          os.Stderr,
	})
	if err != nil {
		return nil, nil, err
	}
	client, err := newClient(c.Config)
	if err != nil {
		c.Stop()
		return nil, nil, err
	}
	return c, client, nil
}

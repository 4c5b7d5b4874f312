package main

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"muster.dev/muster/test/cluster"
)

// stages are frozen clusters that hold one load, by its pods' scheduler name.
// Creating a load can take longer than placing it, so every trial starts on a copy.
type stages map[string]*cluster.Cluster

func (s stages) get(ctx context.Context, l load, schedulerName string) (*cluster.Cluster, error) {
	if stage := s[schedulerName]; stage != nil {
		return stage, nil
	}
	stage, client, err := startCluster(ctx, nil)
	if err != nil {
		return nil, err
	}
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if _, err = client.CoreV1().Namespaces().Create(ctx, home, metav1.CreateOptions{}); err == nil {
		err = create(ctx, client, l.objects(schedulerName))
	}
	if err != nil {
		stage.Stop()
		return nil, fmt.Errorf("creating the load: %w", err)
	}
	stage.Freeze()
	s[schedulerName] = stage
	return stage, nil
}

func (s stages) remove() {
	for _, stage := range s {
		stage.Stop()
	}
}

// startCluster starts a copy of a stage, or with nil an empty cluster.
func startCluster(ctx context.Context, stage *cluster.Cluster) (*cluster.Cluster, kubernetes.Interface, error) {
	c, err := cluster.Start(ctx, cluster.Options{
		NativeGroups:      true,
		NoControllers:     true,
		UnreadySchedulers: true,
		CopyOf:            stage,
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

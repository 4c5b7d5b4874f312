package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/promise"
)

// churn is the faults that come from the cluster's objects.
func (g *generator) churn() []action {
	return []action{
		{"deleted members", 12, g.onRandomWorkload(g.deleteMember)},
		{"deleted groups", 2, g.onRandomWorkload(g.deleteGroup)},
		{"rejections by a kubelet", 4, func(context.Context, *rand.Rand) error { g.kubelet.rejectNext.Store(true); return nil }},
		{"replaced nodes", 4, g.replaceNode},
		{"cordoned nodes", 2, g.patchNode(`{"spec":{"unschedulable":true}}`)},
		{"tainted nodes", 2, g.patchNode(`{"spec":{"taints":[{"key":"node.kubernetes.io/not-ready","effect":"NoSchedule"}]}}`)},
		{"restored nodes", 16, g.patchNode(`{"spec":{"unschedulable":null,"taints":null}}`)},
		{"deleted namespaces", 1, g.replaceNamespace},
		{"reinstalled CRDs", 1, g.reinstallCRD},
	}
}

func (g *generator) deleteMember(ctx context.Context, of *workload, rng *rand.Rand) error {
	members := g.podsOf(ctx, of)
	if len(members) == 0 {
		return nil
	}
	name := pick(rng, members).Name
	g.actionLog.note("delete pod", "%s", name)
	return applyWithRetry(ctx, func() error { return g.Client.CoreV1().Pods(of.namespace).Delete(ctx, name, metav1.DeleteOptions{}) })
}

func (g *generator) deleteGroup(ctx context.Context, of *workload, _ *rand.Rand) error {
	if of.group.Empty() {
		return nil
	}
	g.checker.Excuse(of.Gang)
	return g.deleteAll(ctx, of, of.group)
}

func (g *generator) addNode(ctx context.Context) error {
	g.serial++
	node := cluster.Node(fmt.Sprint("node-", g.serial), v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(nodeCPUs, resource.DecimalSI)})
	node.Labels[rackLabel] = fmt.Sprint(g.serial % racks)
	promise.MarkDevices(&node.ObjectMeta, nodeDevices)
	g.nodes = append(g.nodes, node.Name)
	return errors.Join(applyWithRetry(ctx, func() error {
		_, err := g.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	}), applyWithRetry(ctx, func() error {
		_, err := g.Client.ResourceV1().ResourceSlices().Create(ctx, cluster.ResourceSlice(deviceDriver, node.Name, nodeDevices), metav1.CreateOptions{})
		return err
	}))
}

func (g *generator) replaceNode(ctx context.Context, rng *rand.Rand) error {
	name := removeRandom(rng, &g.nodes)
	g.actionLog.note("delete node", "%s", name)
	return errors.Join(
		applyWithRetry(ctx, func() error { return g.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}) }),
		applyWithRetry(ctx, func() error { return g.Client.ResourceV1().ResourceSlices().Delete(ctx, name, metav1.DeleteOptions{}) }),
		g.addNode(ctx),
	)
}

func (g *generator) patchNode(patch string) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, rng *rand.Rand) error {
		name := pick(rng, g.nodes)
		g.actionLog.note("patch node", "%s %s", name, patch)
		return applyWithRetry(ctx, func() error {
			_, err := g.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			return err
		})
	}
}

func (g *generator) addNamespace(ctx context.Context) error {
	g.serial++
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("tenant-", g.serial)}}
	g.namespaces = append(g.namespaces, namespace.Name)
	return applyWithRetry(ctx, func() error {
		_, err := g.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		return err
	})
}

func (g *generator) replaceNamespace(ctx context.Context, rng *rand.Rand) error {
	name := removeRandom(rng, &g.namespaces)
	g.actionLog.note("delete namespace", "%s", name)
	g.workloads = slices.DeleteFunc(g.workloads, func(target *workload) bool {
		if target.namespace == name {
			g.checker.Excuse(target.Gang)
		}
		return target.namespace == name
	})
	return errors.Join(applyWithRetry(ctx, func() error { return g.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}) }), g.addNamespace(ctx))
}

// reinstallCRD deletes Volcano's CRD, and with it the groups of some workloads, and installs it again.
func (g *generator) reinstallCRD(ctx context.Context, _ *rand.Rand) error {
	for _, orphan := range g.workloads {
		if orphan.group == volcanoGroups {
			g.checker.Excuse(orphan.Gang)
		}
	}
	return eventually(ctx, func() error {
		if _, err := g.Kubectl(ctx, "", "delete", "crd", volcanoGroups.GroupResource().String(), "--ignore-not-found"); err != nil {
			return err
		}
		return g.Install(ctx, cluster.Volcano)
	})
}

func removeRandom(rng *rand.Rand, names *[]string) string {
	i := rng.IntN(len(*names))
	name := (*names)[i]
	*names = slices.Delete(*names, i, i+1)
	return name
}

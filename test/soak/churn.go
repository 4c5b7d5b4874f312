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
)

// churn is the faults that come from the cluster's objects.
func (w *world) churn() []act {
	return []act{
		{"deleted members", 12, w.toSome(w.deleteMember)},
		{"deleted groups", 2, w.toSome(w.deleteGroup)},
		{"rejections by a kubelet", 4, func(context.Context, *rand.Rand) error { w.kubelet.spiteful.Store(true); return nil }},
		{"replaced nodes", 4, w.replaceNode},
		{"cordoned nodes", 2, w.patchNode(`{"spec":{"unschedulable":true}}`)},
		{"tainted nodes", 2, w.patchNode(`{"spec":{"taints":[{"key":"node.kubernetes.io/not-ready","effect":"NoSchedule"}]}}`)},
		{"restored nodes", 16, w.patchNode(`{"spec":{"unschedulable":null,"taints":null}}`)},
		{"deleted namespaces", 1, w.replaceNamespace},
		{"reinstalled CRDs", 1, w.reinstallCRD},
	}
}

func (w *world) deleteMember(ctx context.Context, of *workload, dice *rand.Rand) error {
	members := w.podsOf(ctx, of)
	if len(members) == 0 {
		return nil
	}
	name := pick(dice, members).Name
	w.diary.note("delete pod", "%s", name)
	return insist(ctx, func() error { return w.Client.CoreV1().Pods(of.namespace).Delete(ctx, name, metav1.DeleteOptions{}) })
}

func (w *world) deleteGroup(ctx context.Context, of *workload, _ *rand.Rand) error {
	if of.group.Empty() {
		return nil
	}
	w.checker.Excuse(of.Gang)
	return w.deleteAll(ctx, of, of.group)
}

func (w *world) addNode(ctx context.Context) error {
	w.serial++
	node := cluster.Node(fmt.Sprint("node-", w.serial), v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(nodeCPUs, resource.DecimalSI)})
	node.Labels[rackLabel] = fmt.Sprint(w.serial % racks)
	w.nodes = append(w.nodes, node.Name)
	return insist(ctx, func() error {
		_, err := w.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	})
}

func (w *world) replaceNode(ctx context.Context, dice *rand.Rand) error {
	name := takeOut(dice, &w.nodes)
	w.diary.note("delete node", "%s", name)
	return errors.Join(insist(ctx, func() error { return w.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}) }), w.addNode(ctx))
}

func (w *world) patchNode(patch string) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, dice *rand.Rand) error {
		name := pick(dice, w.nodes)
		w.diary.note("patch node", "%s %s", name, patch)
		return insist(ctx, func() error {
			_, err := w.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			return err
		})
	}
}

func (w *world) addNamespace(ctx context.Context) error {
	w.serial++
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("tenant-", w.serial)}}
	w.namespaces = append(w.namespaces, namespace.Name)
	return insist(ctx, func() error {
		_, err := w.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		return err
	})
}

func (w *world) replaceNamespace(ctx context.Context, dice *rand.Rand) error {
	name := takeOut(dice, &w.namespaces)
	w.diary.note("delete namespace", "%s", name)
	w.workloads = slices.DeleteFunc(w.workloads, func(doomed *workload) bool {
		if doomed.namespace == name {
			w.checker.Excuse(doomed.Gang)
		}
		return doomed.namespace == name
	})
	return errors.Join(insist(ctx, func() error { return w.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}) }), w.addNamespace(ctx))
}

// reinstallCRD costs the workloads of that kind their groups.
func (w *world) reinstallCRD(ctx context.Context, _ *rand.Rand) error {
	for _, orphan := range w.workloads {
		if orphan.group == volcanoGroups {
			w.checker.Excuse(orphan.Gang)
		}
	}
	return eventually(ctx, func() error {
		if _, err := w.Kubectl(ctx, "", "delete", "crd", volcanoGroups.GroupResource().String(), "--ignore-not-found"); err != nil {
			return err
		}
		return w.Install(ctx, cluster.Volcano)
	})
}

func takeOut(dice *rand.Rand, names *[]string) string {
	i := dice.IntN(len(*names))
	name := (*names)[i]
	*names = slices.Delete(*names, i, i+1)
	return name
}

package wiring

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// commands are the verbs of a scenario. Nodes have one CPU, and pods ask for one,
// unless they say otherwise. Only cycle, bind and run schedule anything.
var commands = map[string]func(*harness, *command){
	// node NAME... [cpu=N]
	"node": (*harness).addNodes,
	// cordon NODE, uncordon NODE, label NODE
	"cordon":   updateNode(func(n *v1.Node) { n.Spec.Unschedulable = true }),
	"uncordon": updateNode(func(n *v1.Node) { n.Spec.Unschedulable = false }),
	"label":    updateNode(func(n *v1.Node) { n.Labels = map[string]string{"labelled": "true"} }),

	// pod NAME [on=NODE] [POD OPTIONS] makes a pod without a gang. The pod options are
	// cpu=N, priority=N, runtime=DURATION, preempts=never, restart=always and owner=KIND.
	"pod": (*harness).addPod,
	// gang NAME size=N [min=N] [on=NODE,...] [disruption=all] [total-cpu=N] [POD OPTIONS] makes
	// the pods NAME-0, NAME-1 and so on. The minimum defaults to the size. total-cpu is minResources.
	"gang": (*harness).addGang,
	// group NAME of=GANG min-groups=N size=N [min=N] [POD OPTIONS] makes one group of a composite gang.
	"group": (*harness).addGroup,
	// add GANG|GROUP [count=N] [on=NODE,...] makes the next members.
	"add": func(h *harness, c *command) { h.addMembers(h.workload(c), c.number("count", 1), c.list("on")) },
	// set-min GANG min=N edits the gang's object.
	"set-min": (*harness).setMin,
	// budget GANG|POD allowed=N sets a PodDisruptionBudget.
	"budget": (*harness).setBudget,
	// delete POD... removes pods at once. An evicted pod is terminating until it is deleted.
	"delete": eachPod(func(h *harness, pod *v1.Pod) { h.api.remove(pod.Name) }),
	// finish POD... lets pods succeed.
	"finish": eachPod(func(h *harness, pod *v1.Pod) {
		h.api.update(pod.Name, func(pod *v1.Pod) { pod.Status.Phase = v1.PodSucceeded })
	}),

	// stall-prebind POD..., fail-binding POD... and refuse-eviction POD... last until clear-fault POD...
	"stall-prebind":   setFault(stalledPreBind),
	"fail-binding":    setFault(failingBinding),
	"refuse-eviction": setFault(refusedEviction),
	"clear-fault":     setFault(noFault),
	// reject POD... has a plugin fail pods that are assumed on their nodes.
	"reject": eachPod(func(h *harness, pod *v1.Pod) { h.queue.stopBinding(pod.UID, "a plugin rejected it") }),

	// cycle [plan-error=TEXT] [deleting=POD] runs one scheduling cycle, and prints the pod's role
	// in it. The options make its plan fail, or delete a pod just after the snapshot is taken.
	"cycle": func(h *harness, c *command) {
		options := cycleOptions{planError: c.text("plan-error"), deleting: c.text("deleting")}
		h.printf("cycle: %s", cmp.Or(h.cycle(options), "the queue is empty"))
	},
	// bind takes the assumed pods as far as they can go.
	"bind": func(h *harness, _ *command) { h.pass(0, h.bindNext) },
	// run [DURATION] schedules and binds until nothing is left to do, and goes on for the duration.
	"run": func(h *harness, c *command) {
		h.pass(c.duration(strings.Join(c.names, "")), h.bindNext, func() bool { return h.cycle(cycleOptions{}) != "" })
	},
	// advance DURATION lets time pass while nothing is scheduled or bound.
	"advance": func(h *harness, c *command) { h.pass(c.duration(c.name())) },
	// close calls Coordinator.Close.
	"close": func(h *harness, _ *command) { h.printf("gangs still binding: %d", h.coordinator.Close()) },

	// report GANG prints Coordinator.Report, and states prints Coordinator.Conditions.
	"report": (*harness).printReport,
	"states": (*harness).printStates,

	// would-preempt GANG|POD and would-reserve GANG ask the Arbiter about all the pending pods.
	"would-preempt": func(h *harness, c *command) { h.printRoom(h.arbiter.WouldPreempt(h.ctx, h.claimant(c))) },
	"would-reserve": func(h *harness, c *command) { h.printRoom(h.arbiter.WouldReserve(h.ctx, h.claimant(c))) },
	// suspend POD, resume POD and withdraw POD call the Arbiter for a pod without a gang.
	"suspend": eachPod(func(h *harness, pod *v1.Pod) { h.arbiter.Suspend(sources.PodID(pod)) }),
	"resume":  eachPod(func(h *harness, pod *v1.Pod) { h.arbiter.Resume(sources.PodID(pod)) }),
	"withdraw": eachPod(func(h *harness, pod *v1.Pod) {
		h.printf("room was freed: %t", h.withdraw(sources.PodID(pod)))
	}),
}

func eachPod(do func(*harness, *v1.Pod)) func(*harness, *command) {
	return func(h *harness, c *command) {
		for _, name := range c.names {
			if h.watched[name] == nil {
				c.fatalf("there is no pod %s", name)
			}
			do(h, h.watched[name])
		}
	}
}

func setFault(f fault) func(*harness, *command) {
	return eachPod(func(h *harness, pod *v1.Pod) { h.api.setFault(pod.Name, f) })
}

func (h *harness) addNodes(c *command) {
	room := cpus(c.number("cpu", 1))
	room[v1.ResourcePods] = cpus(100)[v1.ResourceCPU]
	for _, name := range c.names {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Allocatable: room}}
		h.cache.AddNode(klog.Background(), node)
		h.clusterEvent(fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}, nil, node)
	}
}

func updateNode(change func(*v1.Node)) func(*harness, *command) {
	return func(h *harness, c *command) {
		info, err := h.cache.GetNode(c.name())
		h.must(err)
		old, node := info.Node(), info.Node().DeepCopy()
		change(node)
		h.cache.UpdateNode(klog.Background(), old, node)
		for _, event := range framework.NodeSchedulingPropertiesChange(node, old) {
			h.clusterEvent(event, old, node)
		}
	}
}

func (h *harness) addPod(c *command) {
	w := newWorkload(c)
	h.workloads.Store(w.name, w)
	h.api.create(w.newPod(w.name, c.text("on")))
}

func (h *harness) addGang(c *command) {
	w, size := newWorkload(c), c.number("size", 0)
	d := w.declare(w.name)
	d.Min = gang.Minimum(c.number("min", size))
	d.DeclareInseparable(c.text("disruption") == "all")
	if total := c.number("total-cpu", 0); total > 0 {
		d.Room = cpus(total)
	}
	h.addMembers(w, size, c.list("on"))
}

func (h *harness) addGroup(c *command) {
	w, size := newWorkload(c), c.number("size", 0)
	d := w.declare(c.text("of"))
	d.MinParts = c.number("min-groups", 0)
	group := gang.Ref{Kind: "PodGroup", Namespace: namespace, Name: w.name, UID: uid(w.name)}
	d.Parts = []gang.Part{{Kind: group.Kind, Name: w.name, Min: gang.Minimum(c.number("min", size)), Basis: gang.Basis{Ref: group}}}
	h.addMembers(w, size, nil)
}

// addMembers binds the first members to the given nodes.
func (h *harness) addMembers(w workload, count int, nodes []string) {
	nodes, first := append(nodes, make([]string, count)...), w.made
	w.made += count
	h.workloads.Store(w.name, w)
	for i := range count {
		h.api.create(w.newPod(fmt.Sprint(w.name, "-", first+i), nodes[i]))
	}
}

func (h *harness) setMin(c *command) {
	w := h.workload(c)
	w.resolution.Declaration.Min = gang.Minimum(c.number("min", 0))
	h.workloads.Store(w.name, w)
	h.coordinator.ObjectChanged(w.resolution.Dependencies[0])
}

func (h *harness) setBudget(c *command) {
	name := h.workload(c).name
	h.must(h.budgets.Add(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{workloadLabel: name}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(c.number("allowed", 0))},
	}))
}

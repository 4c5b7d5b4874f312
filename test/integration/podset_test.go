package integration

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// podSet is a set of pods that a test made together, bare or through a Job.
type podSet struct {
	*fixture
	name    string
	options []podOption
	made    int
}

// add creates more bare pods like the first ones.
func (p *podSet) add(count int, options ...podOption) {
	p.t.Helper()
	for range count {
		t := template(p.name, slices.Concat(p.options, options))
		t.Name = fmt.Sprintf("%s-%d", p.name, p.made)
		p.made++
		_, err := p.Client.CoreV1().Pods(p.namespace).Create(p.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{})
		p.must(err)
	}
}

// list returns the pods that have neither finished nor been deleted, sorted by name.
func (p *podSet) list() (bound, pending []v1.Pod) {
	p.t.Helper()
	pods, err := p.Client.CoreV1().Pods(p.namespace).List(p.ctx, metav1.ListOptions{LabelSelector: setLabel + "=" + p.name})
	p.must(err)
	for _, pod := range pods.Items {
		switch {
		case podutil.IsPodTerminal(&pod) || pod.DeletionTimestamp != nil:
		case pod.Spec.NodeName != "":
			bound = append(bound, pod)
		default:
			pending = append(pending, pod)
		}
	}
	return bound, pending
}

// runs waits until exactly that many pods are bound.
func (p *podSet) runs(count int) {
	p.t.Helper()
	p.eventually(func() error {
		if bound, pending := p.list(); len(bound) != count {
			return fmt.Errorf("%s has %d pods bound, want %d; pending: %q", p.name, len(bound), count, conditions(pending))
		}
		return nil
	})
}

// runsAheadOf is like runs, but fails as soon as a pod of the other set is bound.
func (p *podSet) runsAheadOf(count int, other *podSet) {
	p.t.Helper()
	p.eventually(func() error {
		bound, pending := p.list()
		if taken := other.perNode(); len(taken) > 0 {
			p.t.Fatalf("%s runs on %v, and %s has %d of %d pods bound; pending: %q", other.name, taken, p.name, len(bound), count, conditions(pending))
		}
		if len(bound) != count {
			return fmt.Errorf("%s has %d pods bound, want %d; pending: %q", p.name, len(bound), count, conditions(pending))
		}
		return nil
	})
}

// waits waits until that many pods are pending, each with the reason and the
// phrases, and checks that none is bound.
func (p *podSet) waits(count int, reason string, phrases ...string) {
	p.t.Helper()
	p.waitsPartlyBound(0, count, reason, phrases...)
}

// waitsPartlyBound is like waits, but expects wantBound pods to be bound.
func (p *podSet) waitsPartlyBound(wantBound, count int, reason string, phrases ...string) {
	p.t.Helper()
	phrases = append([]string{"False " + reason + ": "}, phrases...)
	p.eventually(func() error {
		bound, pending := p.list()
		if len(bound) > wantBound {
			p.t.Fatalf("%s has %d pods bound, want %d", p.name, len(bound), wantBound)
		}
		pending = slices.DeleteFunc(pending, func(pod v1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 })
		said := conditions(pending)
		if len(bound) < wantBound || len(said) != count || slices.ContainsFunc(said, func(text string) bool { return !contains(text, phrases) }) {
			return fmt.Errorf("%s: want %d pods bound and %d that say %q; have %d bound and %q", p.name, wantBound, count, phrases, len(bound), said)
		}
		if slices.ContainsFunc(pending, func(pod v1.Pod) bool { return pod.Status.NominatedNodeName != "" }) {
			return fmt.Errorf("%s has a pod with a nominated node", p.name)
		}
		return nil
	})
}

func conditions(pods []v1.Pod) []string {
	said := make([]string, len(pods))
	for i := range pods {
		if _, c := podutil.GetPodCondition(&pods[i].Status, v1.PodScheduled); c != nil {
			said[i] = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
		}
	}
	return said
}

// perNode counts the bound pods on each node.
func (p *podSet) perNode() map[string]int {
	p.t.Helper()
	counts := map[string]int{}
	bound, _ := p.list()
	for _, pod := range bound {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

// runsOn waits until the pods are bound to exactly these nodes, one for each mention.
func (p *podSet) runsOn(nodes ...string) {
	p.t.Helper()
	p.runs(len(nodes))
	want := map[string]int{}
	for _, node := range nodes {
		want[node]++
	}
	if got := p.perNode(); !maps.Equal(got, want) {
		p.t.Fatalf("%s runs on %v, want %v", p.name, got, want)
	}
}

// end gives the first count bound pods a terminal phase, as their kubelet would.
func (p *podSet) end(count int, phase v1.PodPhase) {
	p.t.Helper()
	bound, _ := p.list()
	for _, pod := range bound[:count] {
		p.update(pod.Name, "status", func(pod *v1.Pod) {
			pod.Status.Phase = phase
			pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "main", Image: "busybox", State: v1.ContainerState{
				Terminated: &v1.ContainerStateTerminated{FinishedAt: metav1.Now()},
			}}}
		})
	}
}

func (f *fixture) update(name, subresource string, change func(*v1.Pod)) {
	f.t.Helper()
	pods := f.Client.CoreV1().Pods(f.namespace)
	f.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := pods.Get(f.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if change(pod); subresource == "status" {
			_, err = pods.UpdateStatus(f.ctx, pod, metav1.UpdateOptions{})
		} else {
			_, err = pods.Update(f.ctx, pod, metav1.UpdateOptions{})
		}
		return err
	}))
}

// terminate starts the deletion of a bound pod, which only remove completes.
func (f *fixture) terminate(pod string) {
	f.t.Helper()
	f.must(f.Client.CoreV1().Pods(f.namespace).Delete(f.ctx, pod, metav1.DeleteOptions{}))
}

func (f *fixture) remove(pods ...string) {
	f.t.Helper()
	for _, pod := range pods {
		f.must(f.Client.CoreV1().Pods(f.namespace).Delete(f.ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	}
}

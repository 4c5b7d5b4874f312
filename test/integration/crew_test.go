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

// crew is a set of pods that a story made together, bare or through a Job.
type crew struct {
	*story
	name    string
	options []podOption
	made    int
}

// add creates more bare pods like the first ones.
func (c *crew) add(count int, options ...podOption) {
	c.t.Helper()
	for range count {
		t := template(c.name, slices.Concat(c.options, options))
		t.Name = fmt.Sprintf("%s-%d", c.name, c.made)
		c.made++
		_, err := c.Client.CoreV1().Pods(c.namespace).Create(c.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{})
		c.must(err)
	}
}

// census returns the pods that have not ended and are not ending, by name.
func (c *crew) census() (bound, pending []v1.Pod) {
	c.t.Helper()
	pods, err := c.Client.CoreV1().Pods(c.namespace).List(c.ctx, metav1.ListOptions{LabelSelector: crewLabel + "=" + c.name})
	c.must(err)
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
func (c *crew) runs(count int) {
	c.t.Helper()
	c.eventually(func() error {
		if bound, pending := c.census(); len(bound) != count {
			return fmt.Errorf("%s has %d pods bound, want %d; pending: %q", c.name, len(bound), count, conditions(pending))
		}
		return nil
	})
}

// waits waits until that many pods are pending, each with the reason and the
// phrases, and checks that none is bound.
func (c *crew) waits(count int, reason string, phrases ...string) {
	c.t.Helper()
	c.waitsBeside(0, count, reason, phrases...)
}

// waitsBeside is waits for a crew of which some pods are bound.
func (c *crew) waitsBeside(wantBound, count int, reason string, phrases ...string) {
	c.t.Helper()
	phrases = append([]string{"False " + reason + ": "}, phrases...)
	c.eventually(func() error {
		bound, pending := c.census()
		if len(bound) > wantBound {
			c.t.Fatalf("%s has %d pods bound, want %d", c.name, len(bound), wantBound)
		}
		pending = slices.DeleteFunc(pending, func(pod v1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 })
		said := conditions(pending)
		if len(bound) < wantBound || len(said) != count || slices.ContainsFunc(said, func(text string) bool { return !contains(text, phrases) }) {
			return fmt.Errorf("%s: want %d pods bound and %d that say %q; have %d bound and %q", c.name, wantBound, count, phrases, len(bound), said)
		}
		if slices.ContainsFunc(pending, func(pod v1.Pod) bool { return pod.Status.NominatedNodeName != "" }) {
			return fmt.Errorf("%s has a pod with a nominated node", c.name)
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
func (c *crew) perNode() map[string]int {
	c.t.Helper()
	counts := map[string]int{}
	bound, _ := c.census()
	for _, pod := range bound {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

// runsOn waits until the pods are bound to exactly these nodes, one for each mention.
func (c *crew) runsOn(nodes ...string) {
	c.t.Helper()
	c.runs(len(nodes))
	want := map[string]int{}
	for _, node := range nodes {
		want[node]++
	}
	if got := c.perNode(); !maps.Equal(got, want) {
		c.t.Fatalf("%s runs on %v, want %v", c.name, got, want)
	}
}

// end plays the kubelet for the first bound pods.
func (c *crew) end(count int, phase v1.PodPhase) {
	c.t.Helper()
	bound, _ := c.census()
	for _, pod := range bound[:count] {
		c.update(pod.Name, "status", func(pod *v1.Pod) {
			pod.Status.Phase = phase
			pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "main", Image: "busybox", State: v1.ContainerState{
				Terminated: &v1.ContainerStateTerminated{FinishedAt: metav1.Now()},
			}}}
		})
	}
}

func (s *story) update(name, subresource string, change func(*v1.Pod)) {
	s.t.Helper()
	pods := s.Client.CoreV1().Pods(s.namespace)
	s.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := pods.Get(s.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if change(pod); subresource == "status" {
			_, err = pods.UpdateStatus(s.ctx, pod, metav1.UpdateOptions{})
		} else {
			_, err = pods.Update(s.ctx, pod, metav1.UpdateOptions{})
		}
		return err
	}))
}

// terminate starts the deletion of a bound pod, which only remove completes.
func (s *story) terminate(pod string) {
	s.t.Helper()
	s.must(s.Client.CoreV1().Pods(s.namespace).Delete(s.ctx, pod, metav1.DeleteOptions{}))
}

func (s *story) remove(pods ...string) {
	s.t.Helper()
	for _, pod := range pods {
		s.must(s.Client.CoreV1().Pods(s.namespace).Delete(s.ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	}
}

package wiring

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/whatif"
)

// queueTime passes before each cycle. On a real clock, none begins at the very instant of the timer that has called for it.
const queueTime = time.Millisecond

// cycleOptions are what happens during a cycle. Empty fields do nothing.
type cycleOptions struct{ planError, deleting string }

// cycle runs the scheduling cycle of the first pod in the queue, and describes it. It returns "" if there is none.
func (h *harness) cycle(options cycleOptions) string {
	if len(h.queue.pods(active)) == 0 {
		return ""
	}
	time.Sleep(queueTime)
	synctest.Wait()
	pod := h.queue.pop()
	h.coordinator.InCycle(true)
	defer h.coordinator.InCycle(false)
	nodes := h.snapshot()
	if options.deleting != "" {
		h.api.remove(options.deleting)
		h.deliverWatchEvents()
	}

	text, turn := pod.Name+" ", h.coordinator.Begin(pod)
	switch {
	case turn.Role != coordinator.Scout:
	case options.planError != "":
		text += "fails to plan and "
		turn = h.coordinator.Planned(pod, turn, whatif.Outcome{}, 0, errors.New(options.planError))
	default:
		outcome := h.plan(turn)
		if outcome.Plan == nil {
			text += "finds no plan and "
		} else {
			text += fmt.Sprintf("plans (%s) and ", placements(outcome.Plan))
		}
		turn = h.coordinator.Planned(pod, turn, outcome, 0, nil)
	}
	switch turn.Role {
	case coordinator.Idle:
		h.park(pod)
		return text + "leaves the queue"
	case coordinator.Pinned:
		h.scheduleMember(pod, turn.Seat, nodes)
		return text + "is pinned to " + turn.Seat.Node()
	case coordinator.Surplus:
		h.scheduleAlone(pod, turn, nodes)
		return text + "is a surplus member"
	case coordinator.Plain:
		h.scheduleAlone(pod, turn, nodes)
		return text + "is a plain pod"
	}
	h.t.Fatalf("pod %s has the role %d", pod.Name, turn.Role)
	return ""
}

// plan asks the Arbiter for room if a gang's minimum has none.
func (h *harness) plan(turn coordinator.Turn) whatif.Outcome {
	outcome, err := h.planner.Plan(h.ctx, turn.Request)
	h.must(err)
	if outcome.Plan != nil || h.arbiter == nil {
		return outcome
	}
	if outcome.Wait.Reason != gang.NoRoom || turn.Request.Tally.HasMinimum {
		h.withdraw(turn.Gang)
		return outcome
	}
	ruling, err := h.arbiter.Contest(h.ctx, arbiter.Claimant{Seeker: turn.Seeker, Request: turn.Request})
	h.must(err)
	if outcome.Wait = outcome.Wait.Noting(ruling.Note); ruling.Preempting {
		outcome.Wait = gang.Wait{Reason: gang.Preempting, Cause: ruling.Note}
	}
	return outcome
}

func (h *harness) park(pod *v1.Pod) {
	h.queue.move(pod.UID, gated)
	h.coordinator.Parked(pod)
}

func (h *harness) preFilter(pod *v1.Pod) fwk.CycleState {
	state := framework.NewCycleState()
	_, status, _ := h.profile.RunPreFilterPlugins(h.ctx, state, pod)
	h.must(status.AsError())
	return state
}

// scheduleMember takes a planned member from Filter to Permit.
func (h *harness) scheduleMember(pod *v1.Pod, seat *launch.Seat, nodes []fwk.NodeInfo) {
	node := nodes[slices.IndexFunc(nodes, func(n fwk.NodeInfo) bool { return n.Node().Name == seat.Node() })]
	seat.State = h.preFilter(pod)
	if status := h.profile.RunFilterPlugins(h.ctx, seat.State, pod, node); !status.IsSuccess() {
		h.park(pod)
		h.coordinator.Returned(h.coordinator.Seat(pod), status.Message())
		return
	}
	h.assume(pod, seat.Node(), &binding{seat: seat, stop: seat.Launch.Aborted(), promise: seat.Launch.Promise})
	if last := h.coordinator.Reserved(seat); !last {
		return
	}
	h.recheck(seat)
	if err := h.coordinator.Enter(seat, launch.Preparing); err != nil {
		h.queue.stopBinding(pod.UID, err.Error())
		return
	}
	for _, member := range seat.Launch.Seats {
		h.queue.move(member.Pod.Pod.UID, pastPermit)
	}
}

// recheck aborts an attempt if a member no longer fits its node.
func (h *harness) recheck(last *launch.Seat) {
	for _, seat := range last.Launch.Seats {
		if status := h.profile.StillFits(h.ctx, h.cache, seat.State, seat.Pod.Pod); !status.IsSuccess() {
			h.coordinator.Abort(last, fmt.Errorf("node %s changed after it was planned: %s", seat.Node(), status.Message()))
			return
		}
	}
}

// scheduleAlone gives a plain pod or a surplus member the first node on which it fits beside the holds.
func (h *harness) scheduleAlone(pod *v1.Pod, turn coordinator.Turn, nodes []fwk.NodeInfo) {
	state := h.preFilter(pod)
	i := slices.IndexFunc(nodes, func(node fwk.NodeInfo) bool {
		return h.profile.RunFilterPlugins(h.ctx, state, pod, node).IsSuccess() &&
			h.profile.FitsBeside(h.ctx, state, pod, node, h.holds.On(node.Node().Name, turn.Seeker)).IsSuccess()
	})
	if i < 0 {
		h.postFilter(pod, turn)
		return
	}
	node, b := nodes[i].Node().Name, &binding{surplus: turn.Role == coordinator.Surplus, stop: h.ctx}
	switch {
	case b.surplus:
		b.stop = h.coordinator.Depart(pod)
	case h.arbiter != nil:
		h.arbiter.Suspend(turn.Gang)
	default:
		h.coordinator.Assumed(turn.Gang, node)
	}
	if h.holds.Backfills(node, turn.Seeker) {
		b.promise = turn.Ends
	}
	h.assume(pod, node, b)
	h.queue.move(pod.UID, pastPermit)
}

// postFilter preempts for a plain pod, and writes the condition that kube-scheduler would.
func (h *harness) postFilter(pod *v1.Pod, turn coordinator.Turn) {
	message := "no node fits"
	if turn.Role == coordinator.Plain {
		p := h.preempt(pod, turn.Seeker)
		if p.Node != "" {
			message += "; preempting on " + p.Node
		}
		if p.Note != "" {
			message += "; " + p.Note
		}
	}
	h.api.update(pod.Name, func(pod *v1.Pod) {
		setCondition(pod, v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, Message: message})
	})
	h.queue.move(pod.UID, unschedulable)
	h.coordinator.Arrive(pod, "")
}

func (h *harness) preempt(pod *v1.Pod, seeker contention.Seeker) coordinator.Preemption {
	if h.arbiter == nil {
		p, err := h.coordinator.Preempt(h.ctx, seeker, h.request(seeker, pod))
		h.must(err)
		return p
	}
	ruling, err := h.arbiter.Contest(h.ctx, arbiter.Claimant{Seeker: seeker, Plain: true, Request: h.request(seeker, pod)})
	h.must(err)
	return coordinator.Preemption{Node: ruling.Node, Note: ruling.Note}
}

// request asks for room for all the given pods.
func (h *harness) request(seeker contention.Seeker, pods ...*v1.Pod) whatif.Request {
	goal := &gang.Goal{Need: len(pods)}
	for _, pod := range pods {
		goal.Members = append(goal.Members, pod.UID)
	}
	return whatif.Request{Tally: gang.Tally{Goal: goal, Need: len(pods)}, Pending: pods, Held: h.holds.Barring(seeker), Budget: h.args.SearchBudget}
}

// claimant describes the pending pods of a workload outside any cycle, as kubectl muster does.
func (h *harness) claimant(c *command) arbiter.Claimant {
	h.snapshot()
	w := h.workload(c)
	var pods []*v1.Pod
	for _, name := range slices.Sorted(maps.Keys(h.watched)) {
		if pod := h.watched[name]; pod.Labels[workloadLabel] == w.name && pod.Spec.NodeName == "" {
			pods = append(pods, pod)
		}
	}
	if len(pods) == 0 {
		c.fatalf("%s has no pending pod", w.name)
	}
	seeker := contention.Seeker{Gang: gangID(w.name), Rank: gang.Rank{Priority: *pods[0].Spec.Priority, Created: pods[0].CreationTimestamp.Time, Seen: time.Now()}}
	if !w.resolution.Member {
		seeker.Gang = sources.PodID(pods[0])
	}
	return arbiter.Claimant{Seeker: seeker, Plain: !w.resolution.Member, Request: h.request(seeker, pods...)}
}

func (h *harness) assume(pod *v1.Pod, node string, b *binding) {
	b.pod = pod.DeepCopy()
	b.pod.Spec.NodeName = node
	h.must(h.cache.AddPod(klog.Background(), b.pod))
	h.queue.move(pod.UID, atPermit)
	h.startBinding(b)
}

package wiring

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/standin"
)

// output is what the step in progress has printed, and what earlier steps have shown.
type output struct {
	lines []string
	// places and waits are by the name of the pod.
	places   map[string]place
	waits    map[string]string
	hadHolds bool
}

// place is how a pod is on a node. It is zero for a pending one.
type place struct{ how, node string }

func (h *harness) printf(format string, args ...any) {
	h.output.lines = append(h.output.lines, fmt.Sprintf(format, args...))
}

// waited matches the one figure in an Event that depends on the instant of a timer.
var waited = regexp.MustCompile(`has waited \w+`)

// changes returns the output of a step. After what its commands have printed come:
//
//   - deletions, evictions and Events, sorted;
//   - the pods that are assumed, bound or pending again, and were not before the step;
//   - the PodScheduled conditions of pending pods that differ from before the step;
//   - all holds in the ledger, changed or not, or "no holds" if the last has ended.
//
// States that come and go within a step are not shown.
func (h *harness) changes() string {
	for _, line := range h.api.takeLog() {
		h.printf("%s", waited.ReplaceAllString(line, "has waited (...)"))
	}
	h.printPlaces()
	h.printWaits()
	h.printHolds()
	lines := h.output.lines
	h.output.lines = nil
	return strings.Join(lines, "\n")
}

// printGroups prints one line for each key, in order.
func (h *harness) printGroups(format string, groups map[string][]string) {
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		h.printf(format, key, sorted(groups[key]))
	}
}

func sorted(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ", ")
}

func (h *harness) printPlaces() {
	places := map[string]place{}
	for _, b := range h.bindings {
		places[b.pod.Name] = place{"assumed", b.pod.Spec.NodeName}
	}
	changed := map[string][]string{}
	for name, pod := range h.watched {
		switch {
		case pod.Spec.NodeName == "":
		case evict.PromisedEnd(pod).IsZero():
			places[name] = place{"bound", pod.Spec.NodeName}
		default:
			places[name] = place{"bound as backfill", pod.Spec.NodeName}
		}
		switch p := places[name]; p {
		case h.output.places[name]:
		case place{}:
			changed["pending again"] = append(changed["pending again"], name)
		default:
			changed[p.how] = append(changed[p.how], name+" on "+p.node)
		}
	}
	h.output.places = places
	h.printGroups("%s: %s", changed)
}

func (h *harness) printWaits() {
	waits, changed := map[string]string{}, map[string][]string{}
	for name, pod := range h.watched {
		if _, c := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); c != nil && c.Status == v1.ConditionFalse {
			wait := c.Reason + ": " + c.Message
			if waits[name] = wait; wait != h.output.waits[name] {
				changed[wait] = append(changed[wait], name)
			}
		}
	}
	h.output.waits = waits
	h.printGroups("condition of %[2]s: %[1]s", changed)
}

func (h *harness) printHolds() {
	nodes := map[string][]string{}
	for _, hold := range slices.Concat(h.holds.ByNode()...) {
		key := fmt.Sprintf("%s (%s)", hold.Gang.Name, hold.Purpose)
		nodes[key] = append(nodes[key], hold.Node())
	}
	h.printGroups("held for %s: %s", nodes)
	if len(nodes) == 0 && h.output.hadHolds {
		h.printf("no holds")
	}
	h.output.hadHolds = len(nodes) > 0
}

func (h *harness) printReport(c *command) {
	report, exists := h.coordinator.Report(gangID(c.name()))
	if !exists {
		h.printf("report: the gang is unknown")
		return
	}
	if report.Wait.IsZero() {
		h.printf("report: no wait")
	} else {
		message := report.Wait.GangMessage(report.Declaration)
		h.printf("report: %s: %s", report.Wait.Reason, message)
		if arbiter.SaysReserved(message) {
			h.printf("report: the message tells of a reservation")
		}
	}
	groups := map[string][]string{}
	for _, group := range report.Groups {
		key := "below its minimum"
		if group.HasMinimum {
			key = "has its minimum"
		}
		groups[key] = append(groups[key], group.Name)
	}
	h.printGroups("report: %s: %s", groups)
}

func (h *harness) printStates(*command) {
	counts := map[string]int{}
	for condition, count := range h.coordinator.Conditions() {
		counts[strings.TrimSuffix(fmt.Sprintf("%s/%s", condition.State, condition.Reason), "/")] += count
	}
	var states []string
	for state, count := range counts {
		if count > 0 {
			states = append(states, fmt.Sprintf("%s=%d", state, count))
		}
	}
	h.printf("states: %s", cmp.Or(sorted(states), "none"))
}

func (h *harness) printRoom(room arbiter.Room, err error) {
	h.must(err)
	if room.Plan == nil {
		h.printf("room: none")
		return
	}
	h.printf("room: %s", placements(room.Plan))
	groups := map[string][]string{}
	for key, pods := range map[string][]*v1.Pod{"leaving": room.Leaving, "victims": room.Victims} {
		for _, pod := range pods {
			groups[key] = append(groups[key], pod.Name)
		}
	}
	h.printGroups("room: %s: %s", groups)
	if room.Awaited > 0 {
		h.printf("room: pods that have yet to end: %d", room.Awaited)
	}
}

func placements(plan []*framework.PodInfo) string {
	var items []string
	for _, planned := range plan {
		name := planned.Pod.Name
		if standin.Is(planned.Pod) {
			name = "executor"
		}
		items = append(items, name+" on "+planned.Pod.Spec.NodeName)
	}
	return sorted(items)
}

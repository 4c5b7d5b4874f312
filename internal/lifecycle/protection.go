package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

// Three settings protect pods that a gang could otherwise evict: preemption.delay, preemption.minRuntime
// and strict disruption budgets. The first two end at a time, which the search for victims returns.

// beginProtections is called before each search. A budget that changes during the search counts too.
func (m *Machine) beginProtections(g *gangState) {
	g.room.sparedNote = ""
	if delay := m.args.Preemption.Delay; delay > 0 && g.room.delayUntil.IsZero() {
		g.room.delayUntil = m.now.Add(delay)
	}
	m.awaitBudgets(g, m.args.Preemption.DisruptionBudgets == config.BudgetsStrict && m.searchRequest(g).Evicts())
}

func (m *Machine) awaitBudgets(g *gangState, awaits bool) {
	switch {
	case awaits && !g.room.awaitsBudgets:
		m.awaitingBudgets = append(m.awaitingBudgets, g)
	case !awaits && g.room.awaitsBudgets:
		m.awaitingBudgets = without(m.awaitingBudgets, g)
	}
	g.room.awaitsBudgets = awaits
}

func (BudgetsChanged) apply(m *Machine) {
	for _, g := range m.awaitingBudgets {
		m.touch(g)
		m.recheckRoom(g)
	}
}

func (m *Machine) noteSpared(g *gangState, spared preemption.Spared) {
	m.awaitBudgets(g, len(spared.Budgets) > 0)
	var reasons []string
	if spared.Delayed {
		reasons = append(reasons, fmt.Sprintf("it first waits %s for room to come by itself", m.args.Preemption.Delay))
	}
	if len(spared.Young) > 0 {
		reasons = append(reasons, fmt.Sprintf("%s is protected for %s after its start, until %s",
			named(spared.Young, g.id.Namespace, "", "work"), m.args.Preemption.MinRuntime, spared.Until.UTC().Format(time.RFC3339)))
	}
	if len(spared.Budgets) > 0 {
		reasons = append(reasons, "that would break "+named(spared.Budgets, g.id.Namespace, "PodDisruptionBudget ", "a PodDisruptionBudget"))
	}
	if reasons != nil {
		g.room.sparedNote = "it could preempt, but " + strings.Join(reasons, ", and ")
	}
}

// named names the first of some things that a reader in a namespace may know of, or else says only what they are.
func named(ids []gang.ID, namespace, prefix, unnamed string) string {
	if i := slices.IndexFunc(ids, func(id gang.ID) bool { return id.Namespace == namespace }); i >= 0 {
		return prefix + ids[i].String()
	}
	return unnamed + " in another namespace"
}

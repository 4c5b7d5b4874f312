package contention

import (
	"cmp"
	"slices"
)

// cost is what it takes to clear some pods. An earlier measure outweighs all later ones.
type cost [measures]int64

const (
	// violations counts the pods that go beyond a disruption budget.
	violations = iota
	// lostWeight and evictedWeight count as the next two do, each pod by how far it is above the lowest tier.
	lostWeight
	evictedWeight
	// lost counts all pods of the gangs that fall below their minimum.
	lost
	evicted
	// work is in seconds of thousandths of one member's room.
	work
	measures
)

func (c cost) minus(other cost) cost {
	add(c[:], other[:], -1)
	return c
}

func (c cost) compare(other cost) int { return slices.Compare(c[:], other[:]) }

// price is a cost for each unit of what it buys.
type price struct {
	cost
	gain float64
}

func (p price) compare(other price) int {
	for i := range p.cost {
		if order := cmp.Compare(float64(p.cost[i])*other.gain, float64(other.cost[i])*p.gain); order != 0 {
			return order
		}
	}
	return 0
}

// toll is what some pods, of one gang at most, put on a bill. It is zero for a pod that is leaving.
type toll struct {
	// fixed is the part that does not depend on who else goes.
	fixed cost
	// tier is the highest among the pods, and gangTier in their gang.
	tier, gangTier   int
	gang             *Gang
	budgets, margins []draw
}

type draw struct {
	*Allowance
	pods int
}

func newToll(o *Candidate, tier, gangTier int, seconds int64) toll {
	t := toll{tier: tier, gangTier: gangTier, gang: o.Gang}
	t.fixed[evictedWeight], t.fixed[evicted], t.fixed[work] = int64(tier-1), 1, seconds
	if o.Gang == nil {
		t.fixed[lostWeight], t.fixed[lost] = int64(tier-1), 1
	}
	for _, a := range o.Budgets {
		t.budgets = append(t.budgets, draw{a, 1})
	}
	for _, a := range o.Margins {
		t.margins = append(t.margins, draw{a, 1})
	}
	return t
}

func (t *toll) add(other toll) {
	add(t.fixed[:], other.fixed[:], 1)
	t.tier, t.gangTier, t.gang = max(t.tier, other.tier), other.gangTier, other.gang
	t.budgets, t.margins = merge(t.budgets, other.budgets), merge(t.margins, other.margins)
}

func merge(draws, more []draw) []draw {
	for _, d := range more {
		if i := slices.IndexFunc(draws, func(e draw) bool { return e.Allowance == d.Allowance }); i >= 0 {
			draws[i].pods += d.pods
		} else {
			draws = append(draws, d)
		}
	}
	return draws
}

// bill adds up the cost of pods as they are chosen and spared.
type bill struct {
	cost
	drawn map[*Allowance]int
	// breaches counts the reasons for which a gang is lost.
	breaches map[*Gang]int
}

// charge adds a toll to the bill, or with a sign of -1 takes it off.
func (b *bill) charge(t toll, sign int) {
	add(b.cost[:], t.fixed[:], sign)
	b.cost[violations] += int64(b.draw(t.budgets, sign))
	if g := t.gang; g != nil {
		before := b.breaches[g]
		b.breaches[g] += b.draw(t.margins, sign)
		if g.Inseparable {
			b.breaches[g] += sign
		}
		gone := g.Size * (min(b.breaches[g], 1) - min(before, 1))
		b.cost[lostWeight] += int64((t.gangTier - 1) * gone)
		b.cost[lost] += int64(gone)
	}
}

// extra returns what a toll would add to the bill.
func (b *bill) extra(t toll) cost {
	before := b.cost
	b.charge(t, 1)
	defer b.charge(t, -1)
	return b.minus(before)
}

// draw returns the change in the number of pods that go beyond the allowances.
func (b *bill) draw(draws []draw, sign int) (change int) {
	for _, d := range draws {
		before := b.drawn[d.Allowance]
		after := before + sign*d.pods
		b.drawn[d.Allowance] = after
		change += max(after-d.Left, 0) - max(before-d.Left, 0)
	}
	return change
}

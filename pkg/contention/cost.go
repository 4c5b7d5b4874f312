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
	// weight adds up how far the pods are above the lowest tier.
	weight
	// lost counts all pods of the gangs that fall below their minimum.
	lost
	evicted
	// work is in seconds of thousandths of one member's room.
	work
	measures
)

func (c cost) minus(other cost) cost {
	for i := range c {
		c[i] -= other[i]
	}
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

// bill adds up the cost of pods as they are chosen and spared.
type bill struct {
	cost
	drawn map[*Allowance]int
	// breaches counts the reasons for which a gang is lost.
	breaches map[*Gang]int
}

// charge adds a pod to the bill, or with a sign of -1 takes it off.
func (b *bill) charge(p *pod, sign int) {
	if p.Leaving {
		return
	}
	b.cost[violations] += int64(b.draw(p.Budgets, sign))
	gone := sign
	if g := p.Gang; g != nil {
		before := b.breaches[g]
		if b.breaches[g] += b.draw(p.Margins, sign); g.Inseparable {
			b.breaches[g] += sign
		}
		gone = g.Size * (min(b.breaches[g], 1) - min(before, 1))
	}
	b.cost[weight] += int64((p.tier - 1) * (gone + sign))
	b.cost[lost] += int64(gone)
	b.cost[evicted] += int64(sign)
	b.cost[work] += int64(sign) * p.work
}

// draw returns the change in the number of pods that go beyond the allowances.
func (b *bill) draw(allowances []*Allowance, sign int) (change int) {
	for _, a := range allowances {
		before := b.drawn[a]
		b.drawn[a] += sign
		change += max(b.drawn[a]-a.Left, 0) - max(before-a.Left, 0)
	}
	return change
}

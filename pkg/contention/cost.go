package contention

import (
	"cmp"
	"slices"
)

// cost is the harm of evicting some pods, by criterion. An earlier criterion outweighs all later ones.
type cost [criteria]int64

const (
	// violations counts the evictions that exceed a disruption budget.
	violations = iota
	// lostWeight and evictedWeight count the same pods as lost and evicted, but each pod counts its tier
	// (see numberTiers) minus one. The lowest tier counts nothing, so higher ones are spared first.
	lostWeight
	evictedWeight
	// lost counts all pods of the gangs that fall below their minimum, and evicted the victims themselves.
	lost
	evicted
	// work is the victims' running time in seconds, times their size. A pod as large as the largest member
	// of the preemptor has the size 1000.
	work
	criteria
)

func (c cost) minus(other cost) cost {
	add(c[:], other[:], -1)
	return c
}

func (c cost) compare(other cost) int { return slices.Compare(c[:], other[:]) }

// costPerGain is a cost divided by the room that it gains. It is kept as a fraction.
type costPerGain struct {
	cost
	gain float64
}

func (p costPerGain) compare(other costPerGain) int {
	for i := range p.cost {
		if order := cmp.Compare(float64(p.cost[i])*other.gain, float64(other.cost[i])*p.gain); order != 0 {
			return order
		}
	}
	return 0
}

// victimCost is what is needed to work out the cost of some pods, of one gang at most. It is zero for
// a pod that is terminating already.
type victimCost struct {
	// fixed is the part that does not depend on which other pods are evicted.
	fixed cost
	// tier is the highest among the pods, and gangTier the highest in their gang.
	tier, gangTier   int
	gang             *Gang
	budgets, margins []allowanceUse
}

// allowanceUse is how many pods count against an allowance.
type allowanceUse struct {
	*Allowance
	pods int
}

func newVictimCost(c *Candidate, tier, gangTier int, seconds int64) victimCost {
	v := victimCost{tier: tier, gangTier: gangTier, gang: c.Gang}
	v.fixed[evictedWeight], v.fixed[evicted], v.fixed[work] = int64(tier-1), 1, seconds
	if c.Gang == nil {
		v.fixed[lostWeight], v.fixed[lost] = int64(tier-1), 1
	}
	for _, a := range c.Budgets {
		v.budgets = append(v.budgets, allowanceUse{a, 1})
	}
	for _, a := range c.Margins {
		v.margins = append(v.margins, allowanceUse{a, 1})
	}
	return v
}

func (v *victimCost) add(other victimCost) {
	add(v.fixed[:], other.fixed[:], 1)
	v.tier, v.gangTier, v.gang = max(v.tier, other.tier), other.gangTier, other.gang
	v.budgets, v.margins = merge(v.budgets, other.budgets), merge(v.margins, other.margins)
}

func merge(uses, more []allowanceUse) []allowanceUse {
	for _, u := range more {
		if i := slices.IndexFunc(uses, func(other allowanceUse) bool { return other.Allowance == u.Allowance }); i >= 0 {
			uses[i].pods += u.pods
		} else {
			uses = append(uses, u)
		}
	}
	return uses
}

// totalCost is the cost of the pods that are chosen at present.
type totalCost struct {
	cost
	used map[*Allowance]int
	// lossCauses counts, for each gang, the chosen pods beyond its margins, and the chosen groups if it is
	// inseparable. The gang is lost while the count is above zero.
	lossCauses map[*Gang]int
}

func newTotalCost() totalCost {
	return totalCost{used: map[*Allowance]int{}, lossCauses: map[*Gang]int{}}
}

// charge adds some pods to the total, or with a sign of -1 takes them off.
func (tc *totalCost) charge(v victimCost, sign int) {
	add(tc.cost[:], v.fixed[:], sign)
	tc.cost[violations] += int64(tc.use(v.budgets, sign))
	if g := v.gang; g != nil {
		before := tc.lossCauses[g]
		tc.lossCauses[g] += tc.use(v.margins, sign)
		if g.Inseparable {
			tc.lossCauses[g] += sign
		}
		gone := g.Size * (min(tc.lossCauses[g], 1) - min(before, 1))
		tc.cost[lostWeight] += int64((v.gangTier - 1) * gone)
		tc.cost[lost] += int64(gone)
	}
}

// addedBy returns how much some pods would add to the total.
func (tc *totalCost) addedBy(v victimCost) cost {
	before := tc.cost
	tc.charge(v, 1)
	defer tc.charge(v, -1)
	return tc.minus(before)
}

// use counts pods against their allowances, and returns the change in the number that exceed them.
func (tc *totalCost) use(uses []allowanceUse, sign int) (change int) {
	for _, u := range uses {
		before := tc.used[u.Allowance]
		after := before + sign*u.pods
		tc.used[u.Allowance] = after
		change += max(after-u.Left, 0) - max(before-u.Left, 0)
	}
	return change
}

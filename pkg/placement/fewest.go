package placement

import (
	"cmp"
	"math"
	"slices"
)

// The fewest domains are those that are fewest on the widest level, among these on the next, and so on.
// The largest blocks need not have the largest racks, so this is a knapsack problem over the tree.

// option is a choice of domains, with the members that they hold, up to the number that is asked for.
type option struct {
	members int
	// cost counts the domains of all levels. One of a wider level outweighs any number of narrower ones.
	cost float64
	// branch is the last that was chosen, and rest has the others. Both are nil if none was.
	branch *branch
	rest   *option
}

// maxSwaps is how many of the chosen domains, the smallest first, are swapped for tighter ones.
const maxSwaps = 4

// fewest yields narrowings to the fewest domains of a level and those below it. Capacities are only
// bounds, so where those domains are too few it goes on with more, and last with all.
func (c *compaction) fewest(in scope, level int, yield func(scope) bool) bool {
	branches, total := c.branches(in.narrowed, level), 0
	for _, b := range branches {
		total += b.capacity
	}
	for members := c.wanted; members < total && len(branches) > 1; {
		var nodes []int
		capacity := 0
		for _, b := range c.cheapest(branches, level, members) {
			nodes, capacity = append(nodes, b.nodes...), capacity+b.capacity
		}
		if capacity == total {
			break
		}
		slices.Sort(nodes)
		if !c.tryWithin(in, nodes, level+1, yield) {
			return false
		}
		members = max(capacity+1, members+members/8)
	}
	if level+1 < len(c.levels) {
		return c.fewest(in, level+1, yield)
	}
	return yield(in)
}

// cheapest returns the fewest branches of a level that hold some members, and of such choices a tight one.
func (c *compaction) cheapest(branches []*branch, level, members int) (chosen []*branch) {
	k := knapsack{compaction: c, members: members, best: make([]option, members+1)}
	k.measure(branches, level)
	options := k.combine(branches, level)
	lowest := options[len(options)-1]
	isChosen := map[*branch]bool{}
	for o := &lowest; o.branch != nil; o = o.rest {
		chosen, isChosen[o.branch] = append(chosen, o.branch), true
	}
	slices.SortStableFunc(chosen, func(a, b *branch) int { return cmp.Compare(a.capacity, b.capacity) })
	for i := range min(len(chosen), maxSwaps) {
		others := k.combine(slices.Concat(chosen[:i], chosen[i+1:]), level)
		isTighter := tighter(members - others[len(others)-1].members)
		isChosen[chosen[i]] = false
		for _, b := range branches {
			if !isChosen[b] && isTighter(b, chosen[i]) < 0 && k.costWith(others, b) <= lowest.cost {
				chosen[i] = b
			}
		}
		isChosen[chosen[i]] = true
	}
	// Domains that the gang is in already add nothing to its span.
	for _, b := range branches {
		if c.homes[level][b.id] && !isChosen[b] {
			chosen = append(chosen, b)
		}
	}
	return chosen
}

// knapsack keeps lists of options in which each holds more members than the one before, at a higher cost.
type knapsack struct {
	*compaction
	members int
	// best is scratch space, with an option for each number of members.
	best []option
}

// measure gives branches their options.
func (k knapsack) measure(branches []*branch, level int) {
	for _, b := range branches {
		b.options = []option{{members: min(b.capacity, k.members)}}
		if level+1 < len(k.levels) {
			children := k.branches(b.nodes, level+1)
			k.measure(children, level+1)
			b.options = slices.DeleteFunc(slices.Clone(k.combine(children, level+1)), func(o option) bool { return o.members == 0 })
		}
		if !k.homes[level][b.id] {
			cost := math.Pow(float64(len(k.Nodes)+1), float64(len(k.levels)-1-level))
			for i := range b.options {
				b.options[i].cost += cost
			}
		}
	}
}

// combine returns the options of some branches together.
func (k knapsack) combine(branches []*branch, level int) []option {
	branches = slices.SortedStableFunc(slices.Values(branches), func(a, b *branch) int {
		return cmp.Or(trueFirst(k.homes[level][a.id], k.homes[level][b.id]), cmp.Compare(b.capacity, a.capacity))
	})
	options := make([]option, 1, len(branches)+1)
	for _, b := range branches {
		switch last := &options[len(options)-1]; {
		case level+1 < len(k.levels):
			options = k.add(options, b)
		case last.members < k.members: // On the last level the largest are the best.
			options = append(options, k.extend(last, b, b.options[0]))
		}
	}
	return options
}

func (k knapsack) extend(rest *option, b *branch, o option) option {
	return option{members: min(rest.members+o.members, k.members), cost: rest.cost + o.cost, branch: b, rest: rest}
}

// add returns the options with one more branch to choose.
func (k knapsack) add(options []option, b *branch) (merged []option) {
	best := k.best[:min(options[len(options)-1].members+b.capacity, k.members)+1]
	for i := range best {
		best[i].cost = math.Inf(1)
	}
	for _, o := range options {
		best[o.members] = o
	}
	for i := range options {
		for _, o := range b.options {
			if members := min(options[i].members+o.members, k.members); options[i].cost+o.cost < best[members].cost {
				best[members] = k.extend(&options[i], b, o)
			}
		}
	}
	k.greedyPart(func() { k.own += (len(best) + len(options)*len(b.options)) / 16 })
	lowest := math.Inf(1)
	for _, o := range slices.Backward(best) {
		if o.cost < lowest {
			merged, lowest = append(merged, o), o.cost
		}
	}
	slices.Reverse(merged)
	return merged
}

// costWith returns the lowest cost at which some options and one more branch hold all the members.
func (k knapsack) costWith(options []option, b *branch) float64 {
	lowest := math.Inf(1)
	for _, o := range b.options {
		i, _ := slices.BinarySearchFunc(options, k.members-o.members, func(o option, members int) int { return cmp.Compare(o.members, members) })
		if i < len(options) {
			lowest = min(lowest, options[i].cost+o.cost)
		}
	}
	return lowest
}

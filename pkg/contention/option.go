package contention

import (
	"cmp"
	"encoding/binary"
	"slices"

	"muster.dev/muster/pkg/placement"
)

// nodeOption is a cheap way to make room for one more member on a node.
type nodeOption struct {
	node   int
	groups []*victimGroup
	costPerGain
}

// optionFinder finds the options of nodes, from the groups of one grouping.
type optionFinder struct {
	*search
	grouping *grouping
	limits
	// gains caches the results of gain until a group is chosen. Without it, a large gang would be measured
	// again for each of its nodes.
	gains map[string]int
}

func (f optionFinder) cheapestOn(node int) (nodeOption, bool) {
	for _, class := range f.classes {
		if f.lacking(class, f.scope) == 0 || !class.eligible[node] {
			continue
		}
		o, before, free := nodeOption{node: node}, f.cost, slices.Clone(f.free[node])
		wanted := placement.Times(class.demand, free) + 1
		for placement.Times(class.demand, free) < wanted {
			next, ok := f.mostUseful(node, class.demand, wanted, free)
			if !ok {
				break
			}
			next.chosen, o.groups = true, append(o.groups, next.victimGroup)
			f.charge(next.victimCost, 1)
			add(free, next.takes, 1)
		}
		o.cost = f.minus(before)
		for _, g := range o.groups {
			g.chosen = false
			f.charge(g.victimCost, -1)
		}
		if placement.Times(class.demand, free) >= wanted {
			o.gain = float64(f.gain(o.groups))
			return o, true
		}
	}
	return nodeOption{}, false
}

// mostUseful returns the group that, for its cost, frees the most of what the node lacks for the wanted members.
func (f optionFinder) mostUseful(node int, demand []int64, wanted int, free []int64) (best nodeUsage, ok bool) {
	var lowest costPerGain
	for _, g := range f.grouping.onNode[node] {
		if g.chosen || g.tier > f.tier {
			continue
		}
		var p costPerGain
		for q, amount := range demand {
			if deficit := int64(wanted)*amount - free[q]; amount > 0 && deficit > 0 {
				p.gain += float64(min(g.takes[q], deficit)) / float64(deficit)
			}
		}
		if p.gain == 0 {
			continue
		}
		p.cost = f.addedBy(g.victimCost)
		allowed := f.breakBudgets || p.cost[violations] == 0
		if allowed && (!ok || p.compare(lowest) < 0) {
			best, lowest, ok = g, p, true
		}
	}
	return best, ok
}

// gain returns how much of the shortfall the groups make up, on all their nodes.
func (f optionFinder) gain(groups []*victimGroup) int {
	slices.SortFunc(groups, func(a, b *victimGroup) int { return cmp.Compare(a.id, b.id) })
	var key []byte
	for _, g := range groups {
		key = binary.AppendUvarint(key, uint64(g.id))
	}
	gain, known := f.gains[string(key)]
	if !known {
		before := f.shortfall()
		f.choose(groups...)
		gain = before - f.shortfall()
		f.spare(groups...)
		f.gains[string(key)] = gain
	}
	return gain
}

// optionHeap has the lowest cost per gain on top.
type optionHeap []nodeOption

func (h optionHeap) Len() int      { return len(h) }
func (h optionHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h optionHeap) Less(i, j int) bool {
	return cmp.Or(h[i].compare(h[j].costPerGain), cmp.Compare(h[i].node, h[j].node)) < 0
}
func (h *optionHeap) Push(x any) { *h = append(*h, x.(nodeOption)) }
func (h *optionHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

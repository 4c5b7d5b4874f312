package placement

import (
	"fmt"
	"slices"
)

// The functions here take the rest of the search as a continuation, and try
// their next option if it fails. Whatever they report, they undo their own
// choices; only the trial of a plan that was found stays.

// choose decides where in the scope a group goes, and which of its parts.
func (s *search) choose(g *Group, scope []int, rest func() bool) bool {
	// The domains of the outermost topology are swept: each gets the fast path, whatever the budget.
	sweep := s.choices == 0 && g.Required != nil && !s.preferring
	if g.Required != nil || g.Preferred != nil && s.preferring {
		s.choices++
		defer func() { s.choices-- }()
	}
	option, tried := -1, false
	for nodes := range s.scopes(g, scope) {
		option++
		switch {
		case !sweep:
			if tried && !s.mayBacktrack() {
				return false
			}
		case option < s.Resume.domains:
			continue
		case tried && s.forgiven > s.total:
			// Other pods get their turn before the sweep goes on.
			s.rest = Cursor{domains: option, gaveUp: s.gaveUp}
			return false
		default:
			s.firstTry = true
		}
		tried = true
		if s.partsMayFit(g, nodes) && s.chooseIn(g, nodes, rest) {
			return true
		}
	}
	return false
}

func (s *search) chooseIn(g *Group, scope []int, rest func() bool) bool {
	first := len(s.tasks)
	s.tasks = append(s.tasks, s.newTasks(g.Lots, scope)...)
	defer func() { s.tasks = s.tasks[:first] }()
	return s.chooseParts(g.Parts, g.NeedParts, scope, func() bool {
		return s.require(quota{tasks: slices.Clone(s.tasks[first:]), need: g.Least()}, rest)
	})
}

func (s *search) chooseParts(parts []*Group, need int, scope []int, rest func() bool) bool {
	if len(parts) > max(need, 0) {
		s.choices++
		defer func() { s.choices-- }()
	}
	if need <= 0 && rest() {
		return true
	}
	// A part that is not needed for itself may still have the members that others are drawn to.
	if need <= 0 && !s.drawn {
		return false
	}
	for i := 0; i < len(parts) && len(parts)-i >= need; i++ {
		if (i > 0 || need <= 0) && !s.mayBacktrack() {
			break
		}
		if s.choose(parts[i], scope, func() bool { return s.chooseParts(parts[i+1:], need-1, scope, rest) }) {
			return true
		}
	}
	return false
}

// require adds a quota, and goes on if the model can still meet them all.
func (s *search) require(q quota, rest func() bool) bool {
	s.quotas = append(s.quotas, q)
	before := s.packed
	defer func() {
		s.quotas = s.quotas[:len(s.quotas)-1]
		s.setPacked(before)
	}()

	// Most often the new members fit around the earlier ones.
	if len(before) > 0 {
		done := map[*task]int{}
		for _, b := range before {
			done[b.task] += b.count
		}
		var more []batch
		var ok bool
		s.fast(func() { more, ok = s.newPacking([]quota{q}, s.spare, done).quick() })
		if ok {
			s.setPacked(slices.Concat(before, more))
			return rest()
		}
	}
	return s.repack() && rest()
}

// repack meets all quotas in the model, from scratch.
func (s *search) repack() bool {
	s.setPacked(nil)
	var p *packing
	var packed []batch
	var ok bool
	s.fast(func() {
		p = s.newPacking(s.quotas, s.spare, nil)
		packed, ok = p.quick()
	})
	if !ok {
		packed, ok = p.thorough()
	}
	s.setPacked(packed)
	return ok
}

// setPacked brings the spare room up to date. Most often the old and the new packing begin alike.
func (s *search) setPacked(packed []batch) {
	same := 0
	for same < min(len(packed), len(s.packed)) && packed[same] == s.packed[same] {
		same++
	}
	for _, b := range s.packed[same:] {
		take(s.spare[b.node], s.Shapes[b.task.Shape].Demand, -b.count)
	}
	for _, b := range packed[same:] {
		take(s.spare[b.node], s.Shapes[b.task.Shape].Demand, b.count)
	}
	s.packed = packed
}

// partsMayFit counts how many equal parts each domain can hold. It spares the
// search from trying every way to put nine replicas into eight racks.
func (s *search) partsMayFit(g *Group, scope []int) bool {
	possible := 0
	left := map[string]int{}
	s.fast(func() {
		for _, part := range g.Parts {
			need := part.Least()
			if part.Required == nil || need == 0 || len(scope) == 0 {
				possible++
				continue
			}
			var shapes []int
			for _, lot := range part.AllLots() {
				shapes = append(shapes, lot.Shape)
			}
			slices.Sort(shapes)
			shapes = slices.Compact(shapes)
			// Topologies of the same label share their Domains, so the address tells the label.
			kind := fmt.Sprint(&part.Required.Domains[0], shapes, need)
			if _, counted := left[kind]; !counted {
				left[kind] = s.copies(shapes, need, part.Required, scope)
			}
			if left[kind] > 0 {
				left[kind]--
				possible++
			}
		}
	})
	return possible >= g.NeedParts
}

// copies bounds how many groups of a size, made of some shapes, fit into one domain each.
func (s *search) copies(shapes []int, size int, t *Topology, scope []int) int {
	slots := map[int]int{}
	for _, node := range scope {
		for _, shape := range shapes {
			slots[t.Domains[node]] += s.slots(shape, node, s.free)
		}
	}
	s.own += len(scope) * len(shapes)
	delete(slots, NoDomain)
	copies := 0
	for _, n := range slots {
		copies += n / size
	}
	return copies
}
